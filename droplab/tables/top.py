"""Read the top of a file, from which its layout is judged, and choose the separator."""

import re
from enum import IntEnum
from typing import IO, NamedTuple

from droplab.tables.cells import is_number, is_usual_gap, is_word
from droplab.tables.lines import BLANK, COMMENT, SEPARATORS, Row, seek_line, split
from droplab.tables.runs import COLUMNS_SAMPLED, ROWS_SAMPLED, first_table, numbers_are_names

TOP_LINES = 250  # enough for a header on line 200 and some data below it
MOST_LINES_OF_GAPS = 10_000  # so that a long table of text alone is refused in seconds
GLUED = re.compile(r"\S*[,;|]\S*")  # what a split on blanks leaves of fields that others separate


def top_lines(text: IO[str], first_line: int) -> list[str]:
    """The first lines. Those that are empty, comments or rows of gaps come on top of the count."""
    seek_line(text, first_line)
    lines = []
    counted = 0
    for line in text:
        lines.append(line)
        if not line.strip(BLANK) or line.startswith("#"):
            continue
        if len(lines) <= MOST_LINES_OF_GAPS and _has_gaps_and_no_number(line):
            continue
        counted += 1
        if counted == TOP_LINES:
            break
    return lines


def _has_gaps_and_no_number(line: str) -> bool:
    fields = [field.strip(' "\n') for field in re.split("[\t;|,]", line)]
    return not any(map(is_number, fields)) and any(map(is_usual_gap, fields))


def top_rows(lines: list[str], first_line: int, sep: str) -> list[Row]:
    """Split leniently, since a title obeys no rules."""
    rows = []
    for row in split(lines, first_line, sep, strict=False):
        cells = row.cells
        if sep == " " and COMMENT.match(row.text):  # the # is no field of its own
            cells = [" ".join(cells[:2]), *cells[2:]]
        rows.append(Row(row.line, [cell.strip() for cell in cells]))
    return rows


class _Gives(IntEnum):
    """What a separator makes of the top, from worst to best."""

    ONE_COLUMN = 0
    NUMBERS = 1
    NUMBERS_UNDER_NAMES = 2


class _Merit(NamedTuple):
    gives: _Gives
    tie_break: int = 0


def choose_separator(lines: list[str]) -> str:
    """The first that gives numbers under a header; or else the one that explains most digits."""
    text = "".join(lines)
    candidates = [sep for sep in SEPARATORS if sep in text]
    return max(candidates, key=lambda sep: _merit(sep, lines), default=",")


def _merit(sep: str, lines: list[str]) -> _Merit:
    run = first_table(top_rows(lines, 1, sep))
    if not run.rows or len(run.rows[0].cells) == 1:
        return _Merit(_Gives.ONE_COLUMN, tie_break=1 if sep == "," else 0)
    if sep == " " and _mostly_glued(run.rows):
        return _Merit(_Gives.NUMBERS)
    if run.headed:
        return _Merit(_Gives.NUMBERS_UNDER_NAMES)
    numbers = [list(filter(is_number, row.cells[:COLUMNS_SAMPLED])) for row in run.rows]
    if numbers_are_names(numbers[0], numbers[1:ROWS_SAMPLED]):
        return _Merit(_Gives.NUMBERS_UNDER_NAMES)
    digits = re.findall(r"\d", "".join(cell for cells in numbers for cell in cells))
    return _Merit(_Gives.NUMBERS, tie_break=len(digits))


def _mostly_glued(rows: list[Row]) -> bool:
    glued = [row for row in rows if any(map(GLUED.fullmatch, filter(is_word, row.cells)))]
    return 2 * len(glued) > len(rows)
