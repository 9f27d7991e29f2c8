"""Make one tidy DataFrame of any source: unique names, and numbers wherever cells spell them."""

import re
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import choose, from_polars
from droplab.progress import track
from droplab.tables.cells import CONTINENTAL, MISSING, NO_NUMBER, as_numbers, gap_numbers, gap_words
from droplab.tables.files import RECODE, rows_of
from droplab.tables.layout import columns_of
from droplab.tables.record import Record, listed

PACKED = np.dtypes.StringDType()  # a quarter of the memory of Python's strings
DURATION = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?")  # as pandas writes one
# UTF-8 that was once read as Windows-1252; and, in the latter, what other alphabets turn into.
GARBLED_BEFORE = re.compile("\ufffd|[ÂÃÐÑ][\x80-\xbfŸœ–€‚„“”‘’]|â€")
GARBLED_NOW = re.compile(r"[^\0-\x7f]{3}|[ƒ‚†‡ˆ‹›¤¦¨¬¯¸]|[a-z][¹³¿¾±¶][a-z]")


def read(
    source: Any,
    *,
    header: bool | int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    na: Any = None,
) -> pd.DataFrame:
    """Read a path or an open file (CSV, other delimited text or a workbook) into a DataFrame.

    The index holds each row's line in the file. A column with a faulty cell stays text, and is
    refused only if it is used. ``Problem.from_table`` treats the result as it would the file, and
    needs the options, which are its own, no second time.

    >>> import io
    >>> read(io.StringIO("dose;effect\\n1,5;3\\n2,25;5\\n")).dose.to_dict()
    {2: 1.5, 3: 2.25}
    """
    frame, record = tidy(source, header, sheet, decimal, na)
    frame.attrs["droplab"] = vars(record)
    return frame


def tidy(
    source: Any, header: Any = None, sheet: Any = None, decimal: Any = None, na: Any = None
) -> tuple[pd.DataFrame, Record]:
    """`read`, with the record apart, since pandas copies attrs at every step."""
    is_frame = isinstance(source := from_polars(source), pd.DataFrame)
    record = Record(**deepcopy(source.attrs.get("droplab", {}))) if is_frame else Record()
    header, record.faults = _header(header), {}
    if decimal is not None:
        record.decimal = choose("decimal", decimal, {".": ".", ",": ","})
    if na is not None:
        record.na = _na(na)
    if is_frame:
        if header is not None or sheet is not None:
            raise ValueError("header and sheet are for files; with a DataFrame, leave them out.")
        frame = source.copy(deep=False)
        frame.attrs = {}
        columns = (_cells(column, record) for _, column in frame.items())
        return _frame(list(frame.columns), frame.index, columns, record), record
    rows, separator = rows_of(source, sheet, header - 1 if type(header) is int else 0, record)
    names, lines, cells = columns_of(rows, separator, header, record)
    record.signs += [CONTINENTAL] * (separator == ";")
    frame = _frame(names, pd.Index(lines, name="line"), cells, record)
    blank = [name for name in frame if name.startswith("Unnamed: ") and frame[name].isna().all()]
    frame = frame.drop(columns=blank)
    patterns = [GARBLED_BEFORE] + [GARBLED_NOW] * ("1252" in record.encoding)
    if garbled := [name for name in frame if any(p.search(name) for p in patterns)]:
        record.notes.append(f"The file's encoding may have garbled {listed(garbled)}. {RECODE}")
    if _ends_in_sums(frame):
        record.notes.append(f"Left out line {lines[-1]}, the sum of those above.")
        frame = frame.iloc[:-1]
    return frame, record


def _header(header: Any) -> bool | int | None:
    header = header.item() if isinstance(header, np.generic) else header
    if header is None or isinstance(header, bool) or (isinstance(header, int) and header > 0):
        return header
    raise ValueError(
        f"header={header!r} is not allowed; pass True, False, or its line, counted from 1."
    )


def _na(na: Any) -> list[Any]:
    values = list(na) if pd.api.types.is_list_like(na) else [na]
    if isinstance(na, dict | bool) or not all(isinstance(value, str | Real) for value in values):
        raise TypeError(f"na={na!r} is not allowed; pass a list of words and numbers.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _cells(column: pd.Series, record: Record) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        gaps = [c for c in column.cat.categories if str(c) in gap_words(record, set())]
        return column.cat.remove_categories(gaps).array
    if column.dtype.kind in "mMc":
        return column.array
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object, na_value="").tolist()


def _frame(
    labels: list[Any], index: pd.Index, columns: Iterable[Any], record: Record
) -> pd.DataFrame:
    names, data = _names(labels, record.notes), {}
    for name, column in zip(track(names, "reading columns"), columns, strict=True):
        cells = _converted(name, column, record, last=False)
        text = isinstance(cells, list) and all(isinstance(cell, str) for cell in cells)
        data[name] = np.array(cells, PACKED) if text else cells
    for name, cells in data.items():  # again, now that the other columns have shown their marks
        packed = isinstance(cells, np.ndarray) and cells.dtype == PACKED
        cells = _converted(name, cells.tolist() if packed else cells, record, last=True)
        if record.na and isinstance(cells, np.ndarray) and cells.dtype == float:
            cells = np.where(np.isin(cells, gap_numbers(record)), np.nan, cells)
        data[name] = pd.Series(cells, dtype=object) if isinstance(cells, list) else cells
    return pd.DataFrame(data, index=pd.RangeIndex(len(index)), copy=False).set_axis(index)


def _converted(name: str, cells: Any, record: Record, last: bool) -> Any:
    """The cells as floats if they all spell numbers or durations, and else as they are."""
    reading = as_numbers(cells, record, last) if isinstance(cells, list) and cells else None
    if reading:
        unread = {str(cells[i]).strip() for i in np.flatnonzero(np.isnan(reading.values))}
        gaps = {word for word in unread if word.lower() in NO_NUMBER}
    else:
        gaps = MISSING.intersection(map(str, cells)) if isinstance(cells, list) else set()
    record.gaps = sorted({*record.gaps, *gaps} - {""})
    if reading is None:
        if (days := _days(cells, record)) is None:
            return cells
        record.recoded[name] = "durations as numbers of days"
        return days
    if reading.fault:
        record.faults |= {name: reading.fault} if last else {}
        return cells
    record.signs = sorted({*record.signs, *reading.signs})
    record.recoded |= {name: reading.note} if reading.note else {}
    return reading.values


def _days(cells: Any, record: Record) -> Any:
    if isinstance(cells, list):
        gaps = gap_words(record) | {"NaT"}
        spans = [cell for cell in cells if str(cell) not in gaps]
        if not spans or not all(
            isinstance(c, timedelta) or DURATION.fullmatch(str(c)) for c in spans
        ):
            return None
        # "7 days" and "14 days" over and over are the levels of an experiment.
        if 2 * len(set(spans)) <= len(spans) and not any(":" in str(cell) for cell in spans):
            return None
        cells = pd.to_timedelta([None if str(cell) in gaps else cell for cell in cells])
    return np.asarray(cells / pd.Timedelta(days=1)) if cells.dtype.kind == "m" else None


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
