"""Find, in the top rows of a file, the names of the columns and where the data starts."""

import re
from functools import cache
from itertools import dropwhile, groupby, pairwise
from statistics import median, mode
from typing import NamedTuple

from droplab.tables.cells import MISSING, is_number, is_word
from droplab.tables.record import Record

COMMENT = re.compile(r"#+ ")
YEAR = re.compile(r"(1[7-9]|2[01])\d\d")
OTHER_FORMATS = "Read JSON and other formats with pandas, and pass the DataFrame."


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def __str__(self) -> str:
        text = ", ".join(self.filled)
        return f"line {self.line} ({text if len(text) <= 40 else text[:39] + '…'!r})"


class Layout(NamedTuple):
    header: Row  # its line is 0 if the file has none
    start: int  # the line of the first observation
    numeric: dict[int, tuple[str, ...]]  # by position, some cells of each column of numbers


def first_table(top: list[Row]) -> tuple[list[Row], bool]:
    """The first run of rows with numbers, and whether a header is above it.

    A run without a header, or of a few lone numbers, may be a list of settings above the table.
    It counts only if there is no better one, and then the longest does.
    """
    above, runs = Row(0, []), [(list[Row](), False)]
    uncommented = _without_gap_rows([row for row in top if not COMMENT.match(row.cells[0])])
    for numbered, group in groupby(uncommented, lambda row: any(map(is_number, row.cells))):
        rows = list(group)
        if not numbered:
            above = rows[-1]
            continue
        width = mode(len(row.cells) for row in rows[-30:])
        rows = [row for row in rows if len(row.cells) == width]
        words = [sum(map(is_word, row.cells)) for row in rows[:2]]  # some names may be numbers
        headed = _can_be_names(above, width) or words[0] > words[-1]
        rich = len(rows) > 7 or sum(sum(map(is_number, row.cells[:50])) > 1 for row in rows) > 1
        if headed and rich:
            return rows, True
        runs.append((rows, headed))
    return max(reversed(runs), key=lambda run: len(run[0]))


def _without_gap_rows(rows: list[Row]) -> list[Row]:
    numbered = {row.line: row for row in rows if any(map(is_number, row.cells))}
    widths = {len(row.cells) for row in numbered.values()}

    @cache
    def holds_numbers(width: int, j: int) -> bool:
        return bool(_numbers_at(j, [row for row in numbered.values() if len(row.cells) == width]))

    def is_gap_row(row: Row) -> bool:
        width = len(row.cells)
        if row.line in numbered or width not in widths:
            return False
        return not any(is_word(c) and holds_numbers(width, j) for j, c in enumerate(row.cells))

    return [row for row in rows if not is_gap_row(row)]


def _numbers_at(j: int, rows: list[Row]) -> tuple[str, ...]:
    filled = [row for row in rows if row.cells[j]]
    measured = [row for row in filled if row.cells[j] not in MISSING][-30:]
    numbers = sum(is_number(row.cells[j]) for row in measured)
    words = sum(is_word(row.cells[j]) for row in measured if row is not rows[0])
    if numbers <= words:
        return ()
    return tuple(
        row.cells[j] for row in filled if row.line >= measured[0].line or row.cells[j] in MISSING
    )


def find_layout(top: list[Row], header: bool | int | None, record: Record) -> Layout:
    """The header is the row of words above the numbers. `top` starts at it if its line is given."""
    given = type(header) is int
    if given and top and top[0].line != header:
        raise ValueError(f"Line {header} holds no names. For the next, pass header={top[0].line}.")
    body, _ = first_table(top[1:] if given else top)
    if not body or len(top) == 1:
        raise ValueError(_why_no_table(top, header if given else None) + record.causes())
    width = len(body[0].cells)
    numeric = {j: cells for j in range(width) if (cells := _numbers_at(j, body))}

    def measures(row: Row) -> list[str]:
        cells = ["", *row.cells] if len(row.cells) == width - 1 else row.cells
        return [cells[j] for j in numeric if j < len(cells) and cells[j] not in MISSING]

    above = [row for row in top if row.line < body[0].line]
    comments = [row for row in above if COMMENT.match(row.cells[0])]
    wide = (row for row in above if _can_be_names(row, width) and row not in comments)
    wordy = [row for row in wide if measures(row) and not any(map(is_number, measures(row)))]
    # Group names or units may adjoin the names, which are the most varied of these rows.
    wordy = [row for k, row in enumerate(wordy) if wordy[-1].line - row.line == len(wordy) - 1 - k]
    named = max(wordy, key=lambda row: (len(row.cells) <= width, len({*row.filled})), default=None)
    usual = median(len(row.filled) for row in body)
    from_first = list(dropwhile(lambda row: 2 * len(row.filled) <= usual, body))  # past settings
    first = from_first[0]
    variety, first_variety = len({*measures(named)}) if named else 0, len({*measures(first)})
    if given:
        named = top[0]
    elif header is False:
        named = None
    elif variety < first_variety and any(map(is_word, measures(first))):
        named = first
    elif not named and comments and len(comments[-1].cells) == width == len(comments[-1].filled):
        line, (name, *others) = comments[-1]
        named = Row(line, [name.lstrip("# "), *others])
    elif not named and header:
        named = first
    elif 2 * variety <= first_variety and _are_names(list(map(measures, from_first))):
        named = first
        record.asides.append(
            f"Took the numbers on line {first.line} for the header. If they are data, "
            "pass header=False."
        )

    if named is None:
        named = Row(0, [f"column {j + 1}" for j in range(width)])
        rows = (row for row in top if len(row.cells) == width and row not in comments)
        start = next((row for row in rows if any(map(is_number, measures(row)))), first).line
        if header is None:
            record.notes.append(
                "Found no header, so the columns are named 'column 1', 'column 2' and so on. "
                f"If line {start} is one, pass header=True."
            )
    else:
        # With one column of numbers, a row of units looks like data with a faulty cell.
        units = wordy if len(numeric) > 1 else []
        below = (row for row in top if row.line > named.line and row not in units + comments)
        start = next(below, top[-1]).line
    skipped = [row for row in top if row.line < start and row.line != named.line]
    counts = [sum(map(is_number, row.cells)) for row in skipped if row.cells[0][:1] != "#"]
    if sum(count >= max(2, len(numeric) / 2) for count in counts) > 1 or sum(counts) > 20:
        raise ValueError(
            f"The file holds two tables, one of them above line {start}. Save each in a file of "
            f"its own. To read the second alone, pass header={named.line}."
        )
    remedy = "If the names are on another line, pass its number as header."
    note_left_out(skipped, f"above the data. {remedy}", record)
    return Layout(_fitted(named, [row for row in body if row.line >= start]), start, numeric)


def note_left_out(rows: list[Row], why: str, record: Record) -> None:
    if rows:
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        record.notes.append(f"Left out {rows[0]}{more} {why}")


def _why_no_table(top: list[Row], line: int | None) -> str:
    if line:
        return f"The file has no rows of numbers below line {line}."
    if not top:
        return "The file is empty: it has no rows."
    if len(top) == 1:
        return f"The file has only a header, on {top[0]}, and no rows. {OTHER_FORMATS}"
    return (
        f"The table holds only text: there are no rows of numbers in its first {len(top)} lines. "
        "If it starts further down, pass its line as header; if it has an unusual separator, "
        f"pass sep. {OTHER_FORMATS}"
    )


def _can_be_names(row: Row, width: int) -> bool:
    """Whether a row is about as wide as the table, and more than a title in its first cell."""
    return len(row.cells) >= width - 1 and (width == 1 or any(row.cells[1:]))


def _are_names(rows: list[list[str]]) -> bool:
    """Whether the first row's numbers are names: evenly spaced, or years above something else."""
    cells, *others = rows
    steps = {int(b) - int(a) for a, b in pairwise(cells) if a.isdecimal() and b.isdecimal()}
    if sum(map(str.isdecimal, cells)) >= max(3, len(cells) - 1) and len(steps) == 1 and any(steps):
        return True
    first, *rest = (len({*filter(YEAR.fullmatch, r)}) == len(r) > 0 for r in rows)
    fractions = any(not cell.isdecimal() for row in others for cell in row)
    return first and 2 * sum(rest) < len(rest) and (len(cells) > 1 or fractions)


def _fitted(header: Row, rows: list[Row]) -> Row:
    """The header with a name for each field: R gives its row labels none."""
    columns = list(zip(*(row.cells for row in rows), strict=True))
    if len(header.cells) == len(columns) + 1 and header.cells[0].endswith(":"):
        return Row(header.line, header.cells[1:])
    if len(header.cells) != len(columns) - 1 or not any(columns[-1]):
        return header
    distinct = len(set(columns[0])) == len(rows)
    labels = distinct and all(cell.isdecimal() or not is_number(cell) for cell in columns[0])
    remarks = not all(columns[-1]) and 2 * sum(map(is_number, columns[-1])) <= len(rows)
    if not labels:
        return Row(header.line, [*header.cells, ""]) if remarks else header
    whole = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
    fractions = any(re.search(r"\d[.,]\d", cell) for column in columns for cell in column)
    if remarks or (not fractions and any(map(all, pairwise(whole)))):
        raise ValueError(
            f"The row on {next(row for row in rows if row.cells[-1])} has one field more than the "
            "header, which is ambiguous: the first may be a row label, the last a remark, or a "
            "number may have a decimal comma. Give every column a name."
        )
    return Row(header.line, ["", *header.cells])
