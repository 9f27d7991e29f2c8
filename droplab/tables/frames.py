"""Make one tidy DataFrame of any source: unique names, and numbers wherever cells spell them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from numbers import Real
from typing import IO, TypeAlias

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import as_list, choose
from droplab.plumbing.matching import from_polars
from droplab.tables import cells, delimited, files
from droplab.tables.columns import as_levels, find, kept_as_levels, matching, words_of
from droplab.tables.header import find_layout
from droplab.tables.record import Record
from droplab.tables.rows import observations
from droplab.tables.totals import summaries

Source: TypeAlias = files.File | pd.DataFrame


def read(
    source: Source,
    *,
    header: bool | int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    na: Sequence[str | float] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    totals: str | None = None,
    levels: Sequence[str] | None = None,
    groups: str | None = None,
) -> pd.DataFrame:
    """Read a path or an open file (CSV, other delimited text or a workbook) into a DataFrame.

    The index holds each row's line in the file. A column with a faulty cell stays text, and is
    refused only if it is used. The column `groups` holds levels, as 1.1 and 1.10 are two labels.
    ``Problem.from_table`` treats the result as it would the file, with the same options.

    >>> import io
    >>> read(io.StringIO("dose;effect\\n1,5;3\\n2,25;5\\n")).dose.to_dict()
    {2: 1.5, 3: 2.25}
    """
    source = from_polars(source)
    frame, record = detach(source) if isinstance(source, pd.DataFrame) else (None, Record())
    if decimal is not None:
        record.decimal = choose("decimal", decimal, {".": ".", ",": ","})
    if totals is not None:
        record.totals = choose("totals", totals, {"keep": "keep", "drop": "drop"})
    if na is not None:
        record.na = _na(na)
    if frame is None:
        data = files.contents(source)
        if (book := files.workbook(data)) is not None:
            data, sep = files.as_csv(book, sheet, record), ","
        elif sheet is not None:
            raise ValueError(f"The file is text, so it has no sheet {sheet!r}. Choose no sheet.")
        text = files.decoded(data, encoding, record)
        del data
        frame = _from_text(text, header, sep, as_list(levels) + as_list(groups), record)
    elif any(option is not None for option in (header, sheet, sep, encoding)):
        raise ValueError("header, sheet, sep and encoding are for files, not for a DataFrame.")
    frame = frame.set_axis(unique_names(frame.columns, record), axis=1)
    labels = [name for wanted in as_list(groups) for name in matching(wanted, frame.columns)]
    named = [find("levels=", name, frame.columns, record) for name in as_list(levels)]
    record.levels = [name for name in dict.fromkeys(record.levels + named) if name in frame]
    for name in labels + named:
        frame[name] = as_levels(words_of(frame[name], record))
    frame = _with_numbers(frame, record)
    record.summaries = _summaries(frame, record) if totals or len(frame) > record.judged else []
    if record.summaries:  # their labels may have been in the way of numbers
        frame = _with_numbers(frame.iloc[np.delete(range(len(frame)), record.summaries)], record)
    record.judged = len(frame)
    frame.attrs["droplab"] = vars(record)
    return frame


def _summaries(frame: pd.DataFrame, record: Record) -> list[int]:
    proved, doubtful, mentions = ([], [], []) if record.totals == "keep" else summaries(frame)
    keep = 'To fit every row, pass totals="keep".'
    if doubtful and not record.totals:
        raise ValueError(
            f"The label {cells.place(frame.index, *doubtful)} suggests a total or a mean, "
            f'but the numbers do not prove it. {keep} To leave such rows out, pass totals="drop".'
        )
    if rows := sorted(proved + doubtful) or (mentions if record.totals == "drop" else []):
        where = cells.place(frame.index, *rows).partition(" ")[2]
        record.notes.append(f"Left out {where}: a total, mean or the like of other rows. {keep}")
    return rows


def notes(frame: pd.DataFrame) -> list[str]:
    """What `read` left out of the file or assumed about it, in sentences."""
    return (record := detach(frame)[1]).notes + record.asides


def detach(frame: pd.DataFrame) -> tuple[pd.DataFrame, Record]:
    """The frame and its record apart, since pandas copies attrs at every step."""
    bare = frame.copy(deep=False)
    bare.attrs = {}
    return bare, Record(**deepcopy(frame.attrs.get("droplab", {})))


def _from_text(
    text: IO[str], header: bool | int | None, sep: str | None, labels: list[str], record: Record
) -> pd.DataFrame:
    header = header.item() if isinstance(header, np.generic) else header
    if not (header is None or isinstance(header, bool) or (type(header) is int and header > 0)):
        raise ValueError(f"header={header!r} is wrong; pass True, False or a line counted from 1.")
    if sep not in (None, *map(chr, range(128))) or sep in ('"', "\r", "\n"):
        raise ValueError(f"sep={sep!r} is not allowed; pass one character, or ' ' for any blanks.")
    top = delimited.top_lines(text, header or 1)
    sep = sep or delimited.choose_separator(top)
    layout = find_layout(delimited.top_rows(top, header or 1, sep), header, record)
    names = unique_names(layout.header.cells, record)
    verbatim = [name for label in labels for name in matching(label, names)]
    grid, fields = delimited.parse(text, sep, layout, names, verbatim, record)
    table = observations(grid, fields, layout, type(header) is int, record)
    used = [j for j, name in enumerate(layout.header.cells) if name or table[j].notna().any()]
    return table.set_axis(names, axis=1).iloc[:, used]


def _with_numbers(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    columns = {name: plain(column, record) for name, column in frame.items()}
    text = [n for n, c in columns.items() if c.dtype == object and cells.holds_numbers(c, record)]
    for name in text:
        cells.observe([*cells.sample(columns[name], record), *columns[name][:200]], record)
    for name in text:
        with suppress(ValueError):  # it is raised again if the column is used
            columns[name] = plain(cells.as_numbers(columns[name], record), record)
    return pd.DataFrame(columns, frame.index, copy=False)


def plain(column: pd.Series, record: Record) -> pd.Series:
    """Numbers in their own precision, less those in `na`; levels; dates; or else objects."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        words = cells.gap_words(record, ()) - kept_as_levels(column, record)
        gaps = [c for c in column.cat.categories if str(c) in words]
        return column.cat.remove_categories(gaps)
    if column.dtype.kind in "biuf":
        dtype = np.asarray(column).dtype
        column = column.astype(dtype if dtype.kind in "iuf" else float)
        for code in record.na or ():
            column = column.mask(column == cells.value_of(code, str(column.name), record))
        return column
    if column.dtype == object:  # pandas cannot count lists among the cells
        hashable = [cell if isinstance(cell, Hashable) else str(cell) for cell in column]
        return pd.Series(hashable, column.index, object, column.name)
    return column if column.dtype.kind in "Mc" else column.astype(object)


def unique_names(labels: Iterable[object], record: Record) -> list[str]:
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in labels)
    names = [str(label).strip() or f"Unnamed: {j}" for j, label in enumerate(whole)]
    taken = set(names)
    for name in [name for name, count in Counter(names).items() if count > 1]:
        free = (new for k in range(1, 2 * len(names)) if (new := f"{name} ({k})") not in taken)
        names = [next(free) if other == name else other for other in names]
        record.notes.append(f"Several columns are named {name!r}, so each got a number.")
    return names


def _na(na: Sequence[str | float]) -> list[str | float]:
    values = as_list(na)
    if isinstance(na, dict | bool) or not all(isinstance(value, str | Real) for value in values):
        raise TypeError(f"na={na!r} is not allowed; pass a list of words and numbers.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]
