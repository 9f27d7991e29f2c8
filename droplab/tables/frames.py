"""Make one tidy DataFrame of any source: unique names, and numbers wherever cells spell them."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from numbers import Real
from typing import IO, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import as_list, choose
from droplab.plumbing.matching import from_polars
from droplab.tables import delimited, files, numeric, top, workbooks
from droplab.tables.columns import plain
from droplab.tables.header import HeaderOption, find_layout, is_line
from droplab.tables.levels import as_levels, words_of
from droplab.tables.messages import place, rows_named
from droplab.tables.names import find, matching, unique_names
from droplab.tables.record import Record
from droplab.tables.rows import observations
from droplab.tables.totals import summaries

Source: TypeAlias = files.File | pd.DataFrame

FIRST_CELLS_OBSERVED = 200  # beside a sample, which leaves out the words for gaps
#: pandas splits quickly only on one ASCII character.
ALLOWED_SEPARATORS = tuple(chr(code) for code in range(128) if chr(code) not in '"\r\n')


class _FileOptions(NamedTuple):
    header: HeaderOption
    sheet: str | None
    sep: str | None
    encoding: str | None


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
    file_options = _FileOptions(header, sheet, sep, encoding)
    if isinstance(source, pd.DataFrame):
        frame, record = detach(source)
        _record_options(record, decimal, totals, na)
        if any(option is not None for option in file_options):
            raise ValueError("header, sheet, sep and encoding are for files, not for a DataFrame.")
    else:
        record = Record()
        _record_options(record, decimal, totals, na)
        frame = _from_file(source, file_options, as_list(levels) + as_list(groups), record)

    frame = frame.set_axis(unique_names(frame.columns, record), axis=1)
    _make_levels(frame, as_list(levels), as_list(groups), record)
    frame = _with_numbers(frame, record)
    record.summaries = []
    if totals or len(frame) > record.judged:
        frame = _without_summaries(frame, record)
    record.judged = len(frame)
    frame.attrs["droplab"] = vars(record)
    return frame


def notes(frame: pd.DataFrame) -> list[str]:
    """What `read` left out of the file or assumed about it, in sentences."""
    _, record = detach(frame)
    return record.notes + record.asides


def detach(frame: pd.DataFrame) -> tuple[pd.DataFrame, Record]:
    """The frame and its record apart, since pandas copies attrs at every step."""
    bare = frame.copy(deep=False)
    bare.attrs = {}
    return bare, Record(**deepcopy(frame.attrs.get("droplab", {})))


def _record_options(
    record: Record, decimal: str | None, totals: str | None, na: Sequence[str | float] | None
) -> None:
    """None keeps the choice of an earlier reading."""
    if decimal is not None:
        record.decimal = choose("decimal", decimal, {".": ".", ",": ","})
    if totals is not None:
        record.totals = choose("totals", totals, {"keep": "keep", "drop": "drop"})
    if na is not None:
        values = as_list(na)
        if isinstance(na, dict | bool) or not all(isinstance(x, str | Real) for x in values):
            raise TypeError(f"na={na!r} is not allowed; pass a list of words and numbers.")
        record.na = [x.item() if isinstance(x, np.generic) else x for x in values]


def _from_file(
    source: files.File, options: _FileOptions, verbatim: list[str], record: Record
) -> pd.DataFrame:
    data = files.contents(source)
    book = workbooks.opened(data)
    sep = options.sep
    if book is not None:
        data = workbooks.as_csv(book, options.sheet, record)
        sep = ","
    elif options.sheet is not None:
        raise ValueError(
            f"The file is text, so it has no sheet {options.sheet!r}. Choose no sheet."
        )
    text = files.as_stream(data, options.encoding, record)
    del data, book  # each at least as large as the file
    return _from_text(text, _checked_header(options.header), _checked_sep(sep), verbatim, record)


def _checked_header(header: HeaderOption) -> HeaderOption:
    if isinstance(header, np.generic):
        header = header.item()
    if header is None or isinstance(header, bool) or (is_line(header) and header > 0):
        return header
    raise ValueError(f"header={header!r} is wrong; pass True, False or a line counted from 1.")


def _checked_sep(sep: str | None) -> str | None:
    if sep is None or sep in ALLOWED_SEPARATORS:
        return sep
    raise ValueError(f"sep={sep!r} is not allowed; pass one character, or ' ' for any blanks.")


def _from_text(
    text: IO[str], header: HeaderOption, sep: str | None, verbatim: list[str], record: Record
) -> pd.DataFrame:
    """The table's observations under its names. The `verbatim` columns stay text."""
    first_line = header if header and is_line(header) else 1
    lines = top.top_lines(text, first_line)
    sep = sep or top.choose_separator(lines)
    layout = find_layout(top.top_rows(lines, first_line, sep), header, record)
    names = unique_names(layout.header.cells, record)
    verbatim = [name for wanted in verbatim for name in matching(wanted, names)]
    grid = delimited.parse(text, sep, layout, names, verbatim, record)
    table = observations(grid, layout, alone=is_line(header), record=record)
    # A separator at the end of each line makes a column with neither a name nor a value.
    real = [j for j, name in enumerate(layout.header.cells) if name or table[j].notna().any()]
    return table.set_axis(names, axis=1).iloc[:, real]


def _make_levels(frame: pd.DataFrame, levels: list[str], groups: list[str], record: Record) -> None:
    """Turn the columns that these options name into levels, in place."""
    # A wrong name for the groups is refused at the fit, which has the other columns' roles too.
    of_groups = [name for wanted in groups for name in matching(wanted, frame.columns)]
    of_levels = [find("levels=", wanted, frame.columns, record) for wanted in levels]
    record.levels = [name for name in dict.fromkeys(record.levels + of_levels) if name in frame]
    for name in of_groups + of_levels:
        frame[name] = as_levels(words_of(frame[name], record))


def _with_numbers(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    columns = {name: plain(column, record) for name, column in frame.items()}
    spelt = [
        column
        for column in columns.values()
        if column.dtype == object and numeric.holds_numbers(column, record)
    ]
    for column in spelt:  # all of them first, as one column can settle another's decimal mark
        first_cells = column.iloc[:FIRST_CELLS_OBSERVED]
        numeric.observe([*numeric.sample(column, record), *first_cells], record)
    for column in spelt:
        with suppress(ValueError):  # it is raised again if the column is used
            columns[column.name] = plain(numeric.as_numbers(column, record), record)
    return pd.DataFrame(columns, frame.index, copy=False)


def _without_summaries(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    if record.totals == "keep":
        return frame
    found = summaries(frame)
    keep = 'To fit every row, pass totals="keep".'
    if found.doubtful and record.totals != "drop":
        raise ValueError(
            f"The label {place(frame.index, found.doubtful)} suggests a total or a mean, "
            f'but the numbers do not prove it. {keep} To leave such rows out, pass totals="drop".'
        )
    rows = sorted(found.proved + found.doubtful)
    if not rows and record.totals == "drop":
        rows = found.mentions
    if not rows:
        return frame
    record.summaries = rows
    record.notes.append(
        f"Left out {rows_named(frame.index, rows)}: a total, mean or the like of other rows. {keep}"
    )
    # Their labels may have kept a column from being read as numbers.
    return _with_numbers(frame.iloc[np.delete(np.arange(len(frame)), rows)], record)
