"""Make one tidy DataFrame of any source: unique names, and numbers wherever cells spell them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from droplab.tables.cells import CONTINENTAL, as_numbers
from droplab.tables.files import rows_of
from droplab.tables.layout import columns_of


def read(source: Any) -> pd.DataFrame:
    """Read a path or an open file (CSV, other delimited text or a workbook) into a DataFrame.

    The index holds each row's line in the file. A column with a faulty cell stays text, and is
    refused only if it is used. ``Problem.from_table`` treats the result as it would the file.

    >>> import io
    >>> read(io.StringIO("dose;effect\\n1,5;3\\n2,25;5\\n")).dose.to_dict()
    {2: 1.5, 3: 2.25}
    """
    if isinstance(source, pd.DataFrame):
        known = source.attrs.get("droplab", {})
        columns = (_cells(column) for _, column in source.items())
        return _tidy(list(source.columns), source.index, columns, **known)
    notes: list[str] = []
    rows, separator = rows_of(source, notes)
    names, lines, cells = columns_of(rows, separator is not None, notes)
    signs = [CONTINENTAL] * (separator == ";")
    frame = _tidy(names, pd.Index(lines, name="line"), cells, notes, signs)
    blank = [name for name in frame if name.startswith("Unnamed: ") and frame[name].isna().all()]
    frame = frame.drop(columns=blank)
    if _ends_in_sums(frame):
        frame.attrs["droplab"]["notes"] += [f"Left out line {lines[-1]}, the sum of those above."]
        frame = frame.iloc[:-1]
    return frame


def _cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "mMc":
        return column.array
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object, na_value="").tolist()


def _tidy(
    labels: list[Any],
    index: pd.Index,
    columns: Iterable[Any],
    notes: Iterable[str] = (),
    signs: Iterable[str] = (),
    recoded: dict[str, str] | None = None,
) -> pd.DataFrame:
    notes, signs, recoded = list(notes), set(signs), dict(recoded or {})
    names, data = _names(labels, notes), {}

    def convert(name: str, cells: Any, known: set[str] | None) -> Any:
        reading = as_numbers(cells, known) if isinstance(cells, list) and cells else None
        if reading is None or reading.fault:
            return cells
        signs.update(reading.signs)
        if reading.note:
            recoded[name] = reading.note
        return reading.values

    for name, cells in zip(names, columns, strict=True):
        data[name] = convert(name, cells, None)
    for name in names:  # again, now that the other columns have shown their decimal mark
        cells = convert(name, data[name], signs)
        data[name] = pd.Series(cells, dtype=object if isinstance(cells, list) else None, copy=False)
    frame = pd.DataFrame(data, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)
    frame.attrs["droplab"] = {"notes": notes, "signs": sorted(signs), "recoded": recoded}
    return frame


def _names(labels: list[Any], notes: list[str]) -> list[str]:
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in labels)
    names = [str(label).strip() or f"Unnamed: {j}" for j, label in enumerate(whole)]
    taken = set(names)
    for name in [name for name, count in Counter(names).items() if count > 1]:
        free = (new for k in range(1, 2 * len(names)) if (new := f"{name} ({k})") not in taken)
        names = [next(free) if other == name else other for other in names]
        notes.append(f"Several columns are named {name!r}, so each got a number in brackets.")
    return names


def _ends_in_sums(frame: pd.DataFrame) -> bool:
    """Whether the last row is a total that no label announces."""
    columns = [frame[name].to_numpy() for name in frame if frame[name].dtype == float]
    ends = [column for column in columns if np.isfinite(column[-1])]
    sums = (c for c in ends if c[-1] != 0 and np.isclose(np.nansum(c[:-1]), c[-1], 1e-6, 0))
    return len(frame) > 4 and sum(1 for _ in sums) >= max(2, len(ends) - 1)
