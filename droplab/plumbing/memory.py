"""Refuse a request that cannot fit, before any work is done."""

from pathlib import Path

import psutil

# Where Linux states a container's limit: cgroup v2, then v1.
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
ALWAYS_FITS = 1e7  #: bytes; explorers ask on every move, and looking up the limit takes time


def memory_limit() -> int:
    """Bytes that this process may use: the machine's, or its container's if that is less."""
    stated = (path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in stated if text.isdigit())])


def require_memory(size: float, what: str, remedy: str) -> None:
    if size < ALWAYS_FITS:
        return
    limit = memory_limit()
    if size > limit:
        raise ValueError(
            f"{what} needs {size / 1e9:,.1f} GB, and the memory here is {limit / 1e9:,.1f} GB. "
            f"{remedy}"
        )
