"""Tell the observations below a header from remarks, repeats of it and a second table."""

import re
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from droplab.tables.cells import gap_words, is_number, is_word
from droplab.tables.header import YEAR, Layout, Row, note_left_out
from droplab.tables.record import Record
from droplab.tables.totals import is_label


def observations(
    grid: pd.DataFrame, fields: pd.Series, layout: Layout, alone: bool, record: Record
) -> pd.DataFrame:
    """The rows of `grid` that belong to the table. A second table is refused, unless `alone`."""
    header = layout.header
    grid = grid.reindex(columns=range(max(len(header.cells), grid.shape[1])))
    steps = np.diff(grid.index, prepend=grid.index[0])
    apart = steps > max(1, np.median(steps) // 2 * 2)  # a double-spaced file has no gaps
    numbered = _has_numbers(grid, layout)
    at = np.flatnonzero(~numbered | apart | (grid[0] == header.cells[0]))
    odd = dict(zip(at.tolist(), _rows(grid.iloc[at]), strict=True))
    repeats = [k for k in odd if odd[k].filled == header.filled]
    # Years may be a second table's title, or the names of its columns.
    years = [k for k in odd if len(layout.numeric) > 1 and _only_years(odd[k], header.cells[0])]
    needed = max(j + 1 for j, name in enumerate(header.cells) if name or j == 0)
    short = fields.to_numpy() < needed
    year_headers = [k for k in years if len(odd[k].filled) > 1]
    numbered[repeats + year_headers + [k for k in years if short[k]]] = False
    odd = {k: row for k, row in odd.items() if not numbered[k] or k in years}
    gaps = gap_words(record, ())

    @cache
    def known(j: int) -> set[str]:
        return {str(cell).strip() for cell in grid[j][numbered].unique()}

    def is_new(row: Row, j: int) -> bool:
        cell = row.cells[j]
        return bool(cell) and is_word(cell) and cell not in gaps and cell not in known(j)

    def is_foreign(k: int) -> bool:
        row = odd[k]
        if k in year_headers or row.cells[0][:2] in ("#", "# "):
            return True
        if short[k]:
            return len(row.filled) == 1 or any(map(is_word, row.cells))
        if len(row.filled) == 1 and re.match(r"(?i)summary|statistics", row.filled[0]):
            return is_new(row, row.cells.index(row.filled[0]))
        return any(is_new(row, j) for j in layout.numeric)

    def is_header(k: int) -> bool:
        if k in repeats or k in year_headers:
            return True
        if k not in odd:
            return False
        cells = odd[k].filled
        return is_foreign(k) and len(set(filter(is_word, cells))) == len(cells) > 1

    def ends_table(k: int) -> bool:
        """At a remark after the last number, a heading after a gap, or a title above a header."""
        row = odd[k]
        if k in repeats:
            return False
        if k > 0 and len(row.filled) == 1 and is_header(k + 1):
            return True
        if k > last and re.search(r"^#+( |$)|:( |$)", row.cells[0]):
            return True
        return is_foreign(k) and (apart[k] or (k > last and len(row.filled) != len(header.cells)))

    last = np.flatnonzero(numbered).max(initial=0)
    end = next(filter(ends_table, odd), len(grid))
    first_named = next((j for j, name in enumerate(header.cells) if name), 0)
    while len(header.cells) > 1 and end - 1 > last and len(odd[end - 1].filled) == 1:
        if not any(is_new(odd[end - 1], j) for j in range(first_named + 1)):
            break
        end -= 1
    numbered[[k for k in years if k == end]] = False
    odd = {k: row for k, row in odd.items() if not numbered[k]}
    repeated = repeats
    repeats = [k for k in repeats if k < end]
    table = grid.iloc[np.delete(np.arange(end), repeats)] if repeats else grid.iloc[:end]
    _require_even(table, fields, header.cells)
    note_left_out([odd[k] for k in repeats], "as a repeat of the header.", record)

    rest = _rows(grid.iloc[end : end + 1000])
    if all(is_label(str(cell)) for cell in grid[0].iloc[end:][numbered[end:]]):
        note_left_out(rest, "below the table.", record)
    elif alone:
        record.notes.append(f"Left out a second table, from line {rest[0].line} on.")
    else:
        runs = pairwise(
            [*(k for k in odd if k >= end and (is_foreign(k) or k in repeated)), len(grid)]
        )  # of numbers, each under a row
        size, k = max(((b - a, a) for a, b in runs if odd[a].filled[1:]), default=(0, 0))
        first = f" To read the first alone, pass header={header.line}." if header.line else ""
        other = f" To read the longest other, pass header={odd[k].line}." if size > 1 else ""
        raise ValueError(
            f"A second table starts on {rest[0]}. Save each in a file of its own.{first}{other}"
        )
    return table.iloc[:, : len(header.cells)]


def _rows(grid: pd.DataFrame) -> list[Row]:
    rows = zip(grid.index, grid.to_numpy(object, na_value=""), strict=True)
    return [Row(line, [str(c).strip().removesuffix(".0") for c in cells]) for line, cells in rows]


def _only_years(row: Row, corner: str) -> bool:
    cells = [cell for cell in row.filled if cell != corner]
    alone = len(cells) == 1 or corner in row.filled
    return bool(cells) and alone and all(map(YEAR.fullmatch, cells))


def _has_numbers(grid: pd.DataFrame, layout: Layout) -> np.ndarray:
    """Whether each row has a number in a column of numbers, and is no comment."""
    found = np.zeros(len(grid), bool)
    for j in sorted(layout.numeric, key=lambda j: grid[j].dtype.kind == "O"):
        cells = grid[j].to_numpy()[~found]
        found[~found] = list(map(is_number, cells)) if cells.dtype == object else ~np.isnan(cells)
    if grid[0].dtype.kind == "O":
        found &= [str(cell)[:2] not in ("#", "# ") for cell in grid[0].to_numpy()]
    return found


def _require_even(table: pd.DataFrame, fields: pd.Series, names: list[str]) -> None:
    """Only empty, unnamed fields may be added or missing at the end of a line."""
    needed = max(j + 1 for j, name in enumerate(names) if name or j == 0)
    uneven = table.iloc[:, len(names) :].notna().any(axis=1) | (
        fields.reindex(table.index) < needed
    )
    if uneven.any():
        first, *others = _rows(table[uneven].head(2))
        more = f" The next such row is on line {others[0].line}." if others else ""
        raise ValueError(
            f"The row on {first} has {fields[first.line]} field(s), but the table has "
            f"{len(names)}. Correct or delete it, or quote fields that hold the separator.{more} "
            "If the separator or the names were misjudged, pass sep or header."
        )
