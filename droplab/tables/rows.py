"""Tell the observations below a header from remarks, repeats of it and a second table.

Gaps alone never end a table. That takes a row which cannot be an observation.
"""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Flags
from droplab.tables.cells import gap_words, is_number, is_word
from droplab.tables.delimited import Grid
from droplab.tables.header import Layout
from droplab.tables.lines import Row, note_left_out
from droplab.tables.record import Record
from droplab.tables.runs import YEAR
from droplab.tables.totals import is_label

FOOTNOTE = re.compile(r"^#+( |$)|:( |$)")  # "# end" or "Source: the lab", but not 10:30
SUMMARY_TITLE = re.compile("summary|statistics", re.IGNORECASE)
MOST_ROWS_NOTED = 1000  # below the table; the note quotes only the first


def observations(grid: Grid, layout: Layout, alone: bool, record: Record) -> pd.DataFrame:
    """The rows of `grid` that belong to the table. A second table is refused, unless `alone`."""
    body = _Body(grid, layout, record)
    end = body.end_of_table()
    repeats = [k for k in sorted(body.repeats) if k < end]
    table = body.cells.iloc[:end]
    if repeats:
        table = table.iloc[np.delete(np.arange(end), repeats)]
    _require_even(table, grid.fields, layout.header)
    note_left_out([body.odd[k] for k in repeats], "as a repeat of the header.", record)

    rest = _as_rows(body.cells.iloc[end : end + MOST_ROWS_NOTED])
    if not body.has_data_below(end):
        note_left_out(rest, "below the table.", record)
    elif alone:
        record.notes.append(f"Left out a second table, from line {rest[0].line} on.")
    else:
        _refuse_second_table(rest[0], layout.header, body.longest_header_from(end))
    return table.iloc[:, : len(layout.header.cells)]


class _Body:
    """All the rows below a header. Each goes by its position k, and only odd ones are looked at."""

    def __init__(self, grid: Grid, layout: Layout, record: Record) -> None:
        self.header = layout.header
        self.number_columns = list(layout.numeric)
        self.gap_words = gap_words(record, usual=())
        width = max(len(self.header.cells), grid.cells.shape[1])
        self.cells = grid.cells.reindex(columns=range(width))
        self.is_short = grid.fields.to_numpy() < _fields_needed(self.header)
        self.follows_empty_row = _follows_empty_row(self.cells.index)
        self.has_numbers = _has_numbers(self.cells, self.number_columns)
        self._words_by_column: dict[int, set[str]] = {}

        # A row with numbers is still no observation if it is a header, or a title such as 2021.
        starts_like_header = self.cells[0] == self.header.cells[0]
        positions = np.flatnonzero(~self.has_numbers | self.follows_empty_row | starts_like_header)
        rows = dict(zip(positions.tolist(), _as_rows(self.cells.iloc[positions]), strict=True))
        self.repeats = {k for k, row in rows.items() if row.filled == self.header.filled}
        years = {k for k, row in rows.items() if self._holds_only_years(row)}
        self.headers_of_years = {k for k in years if len(rows[k].filled) > 1}
        titles_of_years = {k for k in years if self.is_short[k]}
        self.has_numbers[list(self.repeats | self.headers_of_years | titles_of_years)] = False

        #: The rows without numbers, and those that hold only a year, which may be a title.
        self.odd = {k: row for k, row in rows.items() if not self.has_numbers[k] or k in years}
        self.last_with_numbers = np.flatnonzero(self.has_numbers).max(initial=0)

    def end_of_table(self) -> int:
        """The position of the first row that is no part of the table."""
        end = next(filter(self._ends_table, self.odd), len(self.cells))
        while end - 1 > self.last_with_numbers and self._is_lone_remark(end - 1):
            end -= 1
        return end

    def has_data_below(self, end: int) -> bool:
        """Whether any later row has numbers, and is not labelled as a total or a mean."""
        first_cells = self.cells[0].iloc[end + 1 :][self.has_numbers[end + 1 :]]
        return not all(is_label(str(cell)) for cell in first_cells)

    def longest_header_from(self, end: int) -> Row | None:
        """The header of the longest table among the later rows."""
        breaks = [k for k in self.odd if k >= end and (k in self.repeats or self._is_foreign(k))]
        rows_below = {
            k: following - k - 1
            for k, following in pairwise([*breaks, len(self.cells)])
            if len(self.odd[k].filled) > 1
        }
        if not any(rows_below.values()):
            return None
        return self.odd[max(reversed(rows_below), key=lambda k: rows_below[k])]

    def _ends_table(self, k: int) -> bool:
        row = self.odd[k]
        if k in self.repeats:  # as on each page of a printout
            return False
        is_title = k > 0 and len(row.filled) == 1 and self._is_header(k + 1)
        if is_title or (self.follows_empty_row[k] and self._is_foreign(k)):
            return True
        if k <= self.last_with_numbers:
            return False
        # A last row with every cell filled is an observation with a faulty cell, and no remark.
        is_full = len(row.filled) == len(self.header.cells)
        return bool(FOOTNOTE.search(row.cells[0])) or (not is_full and self._is_foreign(k))

    def _is_foreign(self, k: int) -> bool:
        """Whether emptying cells of an observation could not have made this row."""
        row = self.odd[k]
        is_lone = len(row.filled) == 1
        if k in self.headers_of_years or _is_comment(row.cells[0]):
            return True
        if self.is_short[k]:
            return is_lone or any(map(is_word, row.cells))
        if is_lone and SUMMARY_TITLE.match(row.filled[0]):
            return self._is_new_word(row, row.cells.index(row.filled[0]))
        return any(self._is_new_word(row, j) for j in self.number_columns)

    def _is_header(self, k: int) -> bool:
        if k in self.repeats or k in self.headers_of_years:
            return True
        if k not in self.odd or not self._is_foreign(k):
            return False
        cells = self.odd[k].filled
        return len(cells) > 1 and len(set(cells)) == len(cells) and all(map(is_word, cells))

    def _is_lone_remark(self, k: int) -> bool:
        """Whether a row holds only a new word, at the table's left edge."""
        row = self.odd[k]
        if len(row.filled) != 1 or len(self.header.cells) == 1:
            return False
        first_named = next((j for j, name in enumerate(self.header.cells) if name), 0)
        return any(self._is_new_word(row, j) for j in range(first_named + 1))

    def _is_new_word(self, row: Row, j: int) -> bool:
        """Whether a cell is a word that no row with numbers has in that column, as it may a 60+."""
        cell = row.cells[j]
        if cell in self.gap_words or not is_word(cell):
            return False
        if j not in self._words_by_column:
            distinct = self.cells[j][self.has_numbers].unique()
            self._words_by_column[j] = {str(other).strip() for other in distinct}
        return cell not in self._words_by_column[j]

    def _holds_only_years(self, row: Row) -> bool:
        """One year alone, or years after the header's first name, as in "land, 2020, 2021"."""
        if len(self.number_columns) < 2:  # then every observation has a single number
            return False
        first_name = self.header.cells[0]
        others = [cell for cell in row.filled if cell != first_name]
        if not others or not all(map(YEAR.fullmatch, others)):
            return False
        return len(others) == 1 or first_name in row.filled


def _as_rows(cells: pd.DataFrame) -> list[Row]:
    """As text again, though pandas has made 2021.0 of 2021."""
    return [
        Row(line, [str(cell).strip().removesuffix(".0") for cell in row])
        for line, row in zip(cells.index, cells.to_numpy(object, na_value=""), strict=True)
    ]


def _follows_empty_row(lines: pd.Index) -> Flags:
    """In a double-spaced file, it takes more empty rows than usual."""
    steps = np.diff(lines, prepend=lines[0])
    usual_step = max(1, np.median(steps) // 2 * 2)  # 1, or an even number
    return steps > usual_step


def _has_numbers(cells: pd.DataFrame, number_columns: list[int]) -> Flags:
    """Whether each row has a number in a column of numbers, and is no comment."""
    dtypes = cells.dtypes.tolist()
    as_text = [j for j in number_columns if dtypes[j].kind == "O"]
    converted = [j for j in number_columns if dtypes[j].kind != "O"]
    found = np.zeros(len(cells), bool)
    for j in converted:
        found |= pd.notna(cells[j].to_numpy())
        if found.all():
            break
    for j in as_text:  # slow, so only for the rows that are left
        found[~found] = [is_number(cell) for cell in cells[j].to_numpy()[~found]]
    if cells[0].dtype.kind == "O":
        found &= [not _is_comment(str(cell)) for cell in cells[0].to_numpy()]
    return found


def _is_comment(first_cell: str) -> bool:
    return first_cell[:2] in ("#", "# ")


def _fields_needed(header: Row) -> int:
    """Up to the last column that has a name."""
    return max((j + 1 for j, name in enumerate(header.cells) if name), default=1)


def _require_even(table: pd.DataFrame, fields: pd.Series, header: Row) -> None:
    """Only empty, unnamed fields may be added or missing at the end of a line."""
    width = len(header.cells)
    too_long = table.iloc[:, width:].notna().any(axis=1)
    too_short = fields.reindex(table.index) < _fields_needed(header)
    uneven = too_long | too_short
    if not uneven.any():
        return
    first, *others = _as_rows(table[uneven].head(2))
    more = f" The next such row is on line {others[0].line}." if others else ""
    raise ValueError(
        f"The row on {first} has {fields[first.line]} field(s), but the table has {width}. "
        f"Correct or delete it, or quote fields that hold the separator.{more} "
        "If the separator or the names were misjudged, pass sep or header."
    )


def _refuse_second_table(start: Row, header: Row, other_header: Row | None) -> None:
    message = f"A second table starts on {start}. Save each in a file of its own."
    if header.line:
        message += f" To read the first alone, pass header={header.line}."
    if other_header is not None:
        message += f" To read the longest other, pass header={other_header.line}."
    raise ValueError(message)
