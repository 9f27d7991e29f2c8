"""Progress bars that appear only once a computation turns out to be slow."""

import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
DELAY_SECONDS = 2.0
_wanted: ContextVar[bool] = ContextVar("progress", default=True)


@contextmanager
def reporting(progress: bool) -> Iterator[None]:
    """Silence every bar inside the block if `progress` is false."""
    token = _wanted.set(bool(progress) and _wanted.get())
    try:
        yield
    finally:
        _wanted.reset(token)


class Progress:
    """A tqdm bar, made late: tqdm's own `delay` would build a notebook widget on every call."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif self._done == self._total:
            return  # too late for a bar to be of use
        elif _wanted.get() and time.monotonic() - self._started > DELAY_SECONDS:
            from tqdm.auto import tqdm

            label = f"droplab: {self._label}"  # by which the server knows not to save the bar
            self._bar = tqdm(desc=label, total=self._total, initial=self._done, leave=False)


def track(items: Iterable[T], label: str) -> Iterator[T]:
    with Progress(label, len(items) if isinstance(items, Sized) else None) as progress:
        for item in items:
            yield item
            progress.advance()
