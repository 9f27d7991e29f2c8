"""Find the table among a file's top rows: a run of rows with numbers, best with names above it."""

import re
from collections import defaultdict
from functools import cache
from itertools import groupby, pairwise
from statistics import mode
from typing import NamedTuple

from droplab.tables.cells import MISSING, count_numbers, count_words, is_number, is_word
from droplab.tables.lines import Row

YEAR = re.compile(r"(1[7-9]|2[01])\d\d")  # 1700 to 2199
# So many rows, taken from the end of a run, show its width and its columns of numbers. So many
# columns show whether a row holds numbers. More would only slow the reading of a wide table.
ROWS_SAMPLED = 30
COLUMNS_SAMPLED = 50
MOST_SETTINGS = 7  # lines such as "Gain: 3" above a table; a longer run of lone numbers is data
SHORTEST_SERIES = 3  # any two numbers are evenly spaced


class Run(NamedTuple):
    rows: list[Row]  # each has a number, and all have the same number of cells
    headed: bool  # whether a row of names stands above them, or is the first of them


def first_table(top: list[Row]) -> Run:
    """The first run with a header that is more than a list of settings; or else the longest."""
    rows = _without_rows_of_gaps([row for row in top if not row.is_comment])
    above = Row(0, [])
    lesser = [Run([], headed=False)]
    for has_numbers, group in groupby(rows, _has_a_number):
        if not has_numbers:
            above = list(group)[-1]
            continue
        run = _run_of(list(group), above)
        if run.headed and not _may_be_settings(run.rows):
            return run
        lesser.append(run)
    return max(reversed(lesser), key=lambda run: len(run.rows))  # the last, in a tie


def _has_a_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _run_of(rows: list[Row], above: Row) -> Run:
    width = mode(len(row.cells) for row in rows[-ROWS_SAMPLED:])
    rows = [row for row in rows if len(row.cells) == width]
    # A header in which some names are numbers is itself the first row of the run.
    starts_with_names = len(rows) > 1 and count_words(rows[0].cells) > count_words(rows[1].cells)
    return Run(rows, headed=has_room_for_names(above, width) or starts_with_names)


def _may_be_settings(rows: list[Row]) -> bool:
    """Whether the rows are few, and at most one of them has several numbers."""
    if len(rows) > MOST_SETTINGS:
        return False
    with_several = [row for row in rows if count_numbers(row.cells[:COLUMNS_SAMPLED]) > 1]
    return len(with_several) <= 1


def _without_rows_of_gaps(rows: list[Row]) -> list[Row]:
    """An observation whose numbers are all missing must not break a run, as a header does.

    It is as wide as some rows with numbers, and has no word where those have their numbers.
    """
    numbered_by_width = defaultdict(list)
    numberless = []
    for row in rows:
        if _has_a_number(row):
            numbered_by_width[len(row.cells)].append(row)
        else:
            numberless.append(row)

    @cache
    def holds_numbers(width: int, j: int) -> bool:
        return bool(sample_of_numbers(numbered_by_width[width], j))

    def is_row_of_gaps(row: Row) -> bool:
        width = len(row.cells)
        if width not in numbered_by_width:
            return False
        return not any(is_word(row.cells[j]) and holds_numbers(width, j) for j in range(width))

    lines_of_gaps = {row.line for row in numberless if is_row_of_gaps(row)}
    return [row for row in rows if row.line not in lines_of_gaps]


def sample_of_numbers(rows: list[Row], j: int) -> list[str]:
    """Column j's last values and its words for gaps, if it holds mostly numbers; else nothing."""
    present = [row for row in rows if row.cells[j] and row.cells[j] not in MISSING]
    present = present[-ROWS_SAMPLED:]
    values = [row.cells[j] for row in present]
    below_names = [row.cells[j] for row in present if row is not rows[0]]  # that may be the header
    if count_numbers(values) <= count_words(below_names):
        return []
    return values + [row.cells[j] for row in rows if row.cells[j] in MISSING]


def has_room_for_names(row: Row, width: int) -> bool:
    """Whether a row is about as wide as the table, and more than a title in its first cell."""
    wide_enough = len(row.cells) >= width - 1  # R gives its row labels no name
    return wide_enough and (width == 1 or any(row.cells[1:]))


def numbers_are_names(first: list[str], others: list[list[str]]) -> bool:
    """Whether the numbers of a first row name the columns, going by those of the other rows."""
    return _evenly_spaced(first) or _years_above_something_else(first, others)


def _evenly_spaced(cells: list[str]) -> bool:
    """As wavelengths are, or pandas' 0, 1, 2. One other name may stand among them."""
    whole = [cell for cell in cells if cell.isdecimal()]
    if len(whole) < max(SHORTEST_SERIES, len(cells) - 1):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(cells) if a.isdecimal() and b.isdecimal()}
    return len(steps) == 1 and steps != {0}


def _years_above_something_else(first: list[str], others: list[list[str]]) -> bool:
    alike = [cells for cells in others if _are_distinct_years(cells)]
    if not _are_distinct_years(first) or 2 * len(alike) >= len(others):
        return False
    # A single 2019 above whole numbers may well be one of them.
    has_fractions = any(not cell.isdecimal() for cells in others for cell in cells)
    return len(first) > 1 or has_fractions


def _are_distinct_years(cells: list[str]) -> bool:
    return bool(cells) and len(set(cells)) == len(cells) and all(map(YEAR.fullmatch, cells))
