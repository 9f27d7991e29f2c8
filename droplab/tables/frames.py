"""Make one tidy DataFrame of any source: unique names, and numbers wherever cells spell them."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from droplab.arguments import from_polars
from droplab.progress import track
from droplab.tables.cells import CONTINENTAL, as_numbers
from droplab.tables.files import rows_of
from droplab.tables.layout import columns_of

PACKED = np.dtypes.StringDType()  # a quarter of the memory of Python's strings


class Record(TypedDict):
    """What reading has found out. It travels in the frame's attrs."""

    notes: list[str]  # what was left out
    signs: list[str]  # of the convention for decimal marks
    recoded: dict[str, str]  # how a column's text became numbers


def read(source: Any) -> pd.DataFrame:
    """Read a path or an open file (CSV, other delimited text or a workbook) into a DataFrame.

    The index holds each row's line in the file. A column with a faulty cell stays text, and is
    refused only if it is used. ``Problem.from_table`` treats the result as it would the file.

    >>> import io
    >>> read(io.StringIO("dose;effect\\n1,5;3\\n2,25;5\\n")).dose.to_dict()
    {2: 1.5, 3: 2.25}
    """
    frame, record = tidy(source)
    frame.attrs["droplab"] = record
    return frame


def tidy(source: Any) -> tuple[pd.DataFrame, Record]:
    """`read`, with the record apart, since pandas copies attrs at every step."""
    record = Record(notes=[], signs=[], recoded={})
    if isinstance(source := from_polars(source), pd.DataFrame):
        frame = source.copy(deep=False)
        record, frame.attrs = deepcopy(source.attrs.get("droplab", record)), {}
        columns = (_cells(column) for _, column in frame.items())
        return _frame(list(frame.columns), frame.index, columns, record), record
    rows, separator = rows_of(source, record["notes"])
    names, lines, cells = columns_of(rows, separator, record["notes"])
    record["signs"] += [CONTINENTAL] * (separator == ";")
    frame = _frame(names, pd.Index(lines, name="line"), cells, record)
    blank = [name for name in frame if name.startswith("Unnamed: ") and frame[name].isna().all()]
    frame = frame.drop(columns=blank)
    if _ends_in_sums(frame):
        record["notes"].append(f"Left out line {lines[-1]}, the sum of those above.")
        frame = frame.iloc[:-1]
    return frame, record


def _cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "mMc":
        return column.array
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object, na_value="").tolist()


def _frame(
    labels: list[Any], index: pd.Index, columns: Iterable[Any], record: Record
) -> pd.DataFrame:
    names, signs, data = _names(labels, record["notes"]), set(record["signs"]), {}

    def convert(name: str, cells: Any, known: set[str] | None) -> Any:
        reading = as_numbers(cells, known) if isinstance(cells, list) and cells else None
        if reading is None or reading.fault:
            return cells
        signs.update(reading.signs)
        if reading.note:
            record["recoded"][name] = reading.note
        return reading.values

    for name, column in zip(track(names, "reading columns"), columns, strict=True):
        cells = convert(name, column, None)
        text = isinstance(cells, list) and all(isinstance(cell, str) for cell in cells)
        data[name] = np.array(cells, PACKED) if text else cells
    for name, cells in data.items():  # again, now that the other columns have shown their marks
        packed = isinstance(cells, np.ndarray) and cells.dtype == PACKED
        cells = convert(name, cells.tolist() if packed else cells, signs)
        data[name] = pd.Series(cells, dtype=object) if isinstance(cells, list) else cells
    record["signs"] = sorted(signs)
    return pd.DataFrame(data, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)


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
    sums = [c for c in ends if np.isclose(np.nansum(c[:-1]), c[-1], 1e-6, 0)]
    telling = len([c for c in sums if c[-1] != 0 and np.count_nonzero(c[:-1]) > 3])
    return telling >= 2 and len(sums) >= len(ends) - 1  # one column may be a label
