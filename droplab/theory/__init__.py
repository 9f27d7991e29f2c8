"""Exact results on plain arrays. Nothing here draws a mask."""
