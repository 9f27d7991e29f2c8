"""What the book needs from the Jupyter server, on the reader's machine and on Binder."""

UPLOAD_LIMIT_MB = 50
"""The largest upload, in millions of bytes."""
