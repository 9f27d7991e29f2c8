"""What every layer uses: checks of input, limits on memory, progress bars and random streams."""
