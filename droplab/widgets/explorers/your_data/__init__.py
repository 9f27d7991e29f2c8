"""The explorer that reads a table and advises on it."""
