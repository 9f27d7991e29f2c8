"""Turn a table into a centred design and response."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import Array, numbers


@dataclass(frozen=True)
class Table:
    X: Array
    y: Array
    features: tuple[str, ...]
    target: str
    x_offset: Array
    x_scale: Array
    y_offset: float
    notes: tuple[str, ...]


def read(source: Any) -> pd.DataFrame:
    return source if isinstance(source, pd.DataFrame) else pd.read_csv(source)


def numeric_columns(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes("number"))


def load(
    source: Any,
    target: str,
    *,
    features: Sequence[str] | None = None,
    standardize: bool = True,
    missing: str = "raise",
) -> Table:
    frame = read(source)
    names = [name for name in frame if name != target] if features is None else list(features)
    X, y = numbers("X", frame[names]), numbers("y", frame[target])
    x_offset, y_offset = _centre(X), float(_centre(y))
    scale = X.std(axis=0) if standardize else np.ones(len(names))
    return Table(X / scale, y, tuple(names), target, x_offset, scale, y_offset, ())


def _centre(values: Array) -> Array:
    values -= (mean := values.mean(axis=0))
    values -= (rest := values.mean(axis=0))
    return mean + rest
