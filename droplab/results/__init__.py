"""The public functions: check the arguments, compute on plain arrays, attach labels."""
