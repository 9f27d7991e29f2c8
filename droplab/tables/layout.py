"""Find the header and the data among a file's rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile
from statistics import median, mode
from typing import Any

import numpy as np

from droplab.progress import track
from droplab.tables.cells import YEAR, is_number, is_word
from droplab.tables.files import Row
from droplab.tables.record import Choice, Message, Record
from droplab.tables.rows import Body, fitted, skipped

HEAD = 250  # a header among the first 200 rows, and data below it
WHOLE = re.compile(r"\s*\d+(\.0)?\s*")


def columns_of(
    rows: Iterator[Row], separator: str | None, header: bool | int | None, record: Record
) -> tuple[list[Any], list[int], Iterator[list[Any]]]:
    """The names, the line of each observation, and the columns, one at a time."""
    head, text, given = list(islice(rows, HEAD)), separator is not None, type(header) is int
    if given and head and head[0].line != header:
        said = f"Line {header} holds no names. For the next line that does, "
        raise ValueError(Message(said, Choice("header", head[0].line), "."))
    top = _first_table(head, given)
    numbered = [r.cells for r in top[given:] if any(map(is_number, r.cells))]
    if not (numbered := [c for c in numbered if not str(c[0]).startswith("# ")] or numbered):
        where = f"below line {header}" if given else "near the top. Save the table as CSV or .xlsx"
        said = f"The file holds no rows of numbers {where}."
        raise ValueError(Message(said, Choice("header"), *record.after_notes("sheet")))
    width = mode(map(len, numbered[-30:]))
    body = [cells for cells in numbered[-30:] if len(cells) == width]
    numeric = [
        j
        for j, column in enumerate(zip(*body, strict=True))
        if sum(map(is_number, column)) > sum(map(is_word, column[1:]))
    ]
    at, start = _header(top, body, numeric, header, record)
    if start == at:
        names = [f"column {j + 1}" for j in range(width)]
    else:
        names = _uncommented(head[at].cells, width) or head[at].cells
    skipped(head[:at], "above the table", record, Choice("header"))
    skipped(head[at + 1 : start], "below the header", record, Choice("header"))
    below = Body(names, numeric)
    if len(names) == width - 1:
        names = _completed(names, [r for r in head[start:] if len(r.cells) == width], separator)
    lines: list[int] = []
    pieces: list[list[Any]] = [[] for _ in names]
    for block in track(below.blocks(chain(head[start:], rows)), "reading rows"):
        lines += [row.line for row in block]
        for piece, column in zip(pieces, zip(*fitted(block, names), strict=True), strict=False):
            piece.append("\0".join(column) if text else column)  # an eighth of the memory
    below.report(head[at].line if start > at else None, given, record)
    if not lines:
        raise ValueError(Message("The file has a header but no rows below it.", Choice("header")))
    taken = (pieces.pop(0) for _ in names)
    return names, lines, ("\0".join(p).split("\0") if text else list(chain(*p)) for p in taken)


def _first_table(head: list[Row], given: bool) -> list[Row]:
    """The rows above an empty line and a title, if they make a table; settings above one do not."""
    counts = [sum(map(is_number, row.cells[:50])) for row in head]
    for start in range(1, min(6, len(head))):
        if counts[start] and (given or (not counts[start - 1] and head[start - 1].filled > 1)):
            shape = len(head[start].cells)
            unlike = (
                i
                for i, row in enumerate(head)
                if i > start
                and row.apart
                and (not counts[i] or row.filled == 1 or len(row.cells) != shape)
            )
            end = next(unlike, len(head))
            rows = [i for i in range(start, end) if counts[i]]
            even = all(len(head[i].cells) == shape for i in rows)
            table = given or len(rows) > 7 or sum(counts[start:end]) >= 2 * len(rows)
            return head[:end] if len(rows) > 1 and even and table else head
    return head


def _header(
    head: list[Row], body: list[list[Any]], numeric: list[int], header: Any, record: Record
) -> tuple[int, int]:
    """The header's position and that of the first observation; equal if there is no header."""
    width, usual = len(body[0]), median(len(cells) - cells.count("") for cells in body)

    def among_numbers(i: int) -> list[Any]:
        cells = [""] * (len(head[i].cells) == width - 1) + head[i].cells
        return [cells[j] for j in numeric if j < len(cells)]

    def only_words(i: int) -> bool:
        return any(map(is_word, among_numbers(i))) and not any(map(is_number, among_numbers(i)))

    def past_units(i: int) -> int:
        rest = range(i + 1, len(head) * (len(numeric) > 1))
        units = takewhile(lambda k: only_words(k) or set(among_numbers(k)) - {""} == {"-"}, rest)
        return i + 1 + len(list(units))

    def remark(row: Row) -> bool:
        first, size = str(row.cells[0]), len(row.cells)
        comment = first.startswith("# ") or (first == "#" and size != width)
        sparse = 2 * row.filled <= usual and not (width == 2 == size and first == "")
        return sparse or comment or first.strip().endswith(":")

    if type(header) is int:
        return 0, past_units(0)
    full = [i for i, row in enumerate(head) if not remark(row)] or [0]
    wide = [i for i in full if len(head[i].cells) >= width - 1] or full
    first = wide[0]
    if header is False:  # a first row with many gaps is data too
        gappy = (i for i in range(first) if len(head[i].cells) == width)
        first = next((i for i in gappy if any(map(is_number, among_numbers(i)))), first)
        return first, first
    for i in wide[: len(wide) // 2 + 1]:
        if only_words(i) and i + 1 < len(head):
            # Group names or units may adjoin the names, which are the most varied of these rows.
            run = range(i, past_units(i))
            fitting = [k for k in run if len(head[k].cells) <= width] or run
            return max(fitting, key=lambda k: len(set(head[k].cells) - {""})), run.stop
    if any(map(is_word, among_numbers(first))):
        return first, first + 1
    above = head[first - 1].cells if first else [""]
    partial = len(above) == width and any(map(is_word, above[1:]))  # most names are blank
    if partial or _uncommented(above, width):
        return first - 1, first
    if header:
        return first, first + 1
    line = head[first].line
    below = [[cells[j] for j in numeric] for cells in body if cells is not head[first].cells]
    if _name_columns(among_numbers(first), below):
        said = f"Took the numbers on line {line} for the header. If they are data, "
        record.asides.append(Message(said, Choice("header", False), "."))
        return first, first + 1
    said = "Found no header, so the columns are named 'column 1', 'column 2' and so on. "
    record.notes.append(Message(said, f"If line {line} is one, ", Choice("header", True), "."))
    return first, first


def _name_columns(cells: list[Any], below: list[list[Any]]) -> bool:
    """Whether numbers are names: evenly spaced, or years above rows that hold something else."""

    def whole(row: list[Any]) -> list[float]:
        return [float(cell) for cell in row if WHOLE.fullmatch(str(cell))]

    def years(row: list[Any]) -> bool:
        return len({x for x in row if YEAR.fullmatch(str(x))}) == len(row) - row.count("") > 0

    gaps = np.diff(whole(cells))
    if len(gaps) >= max(2, len(cells) - 2) and gaps[0] != 0 and (gaps == gaps[0]).all():
        return True
    telling = len(gaps) > 0 or 2 * sum(not whole(row) for row in below) > len(below)
    return years(cells) and telling and 2 * sum(map(years, below)) < len(below)


def _uncommented(cells: list[Any], width: int) -> list[Any]:
    """A header behind numpy.savetxt's # or a word like "Data:"; nothing for any other row."""
    first = str(cells[0])
    if first.endswith(":") and len(cells) == width + 1 and cells[-1] != "":
        return cells[1:]
    names = [first[1:].strip()] * (first != "#") + cells[1:]
    return names if first[:2] in ("#", "# ") and len(names) == width else []


def _completed(names: list[Any], rows: list[Row], separator: str | None) -> list[Any]:
    """A header one field short lacks the name of R's row labels, or of a last, empty field."""
    columns = list(zip(*(row.cells for row in rows), strict=True))
    ending = [row for row in rows if row.cells[-1] != ""]
    if not ending:
        return [*names, ""]
    distinct = len(set(columns[0])) == len(rows)
    labels = distinct and all(WHOLE.fullmatch(c) or not is_number(c) for c in columns[0])
    remarks = len(ending) < len(rows) and not any(is_number(row.cells[-1]) for row in ending)
    trailing = remarks or 2 * len(ending) <= len(rows)
    if not labels:
        return [*names, ""] if trailing else names
    whole = [all(re.fullmatch(r"-?\d+", cell) for cell in column) for column in columns]
    points = any("." in cell and is_number(cell) for cell in chain(*columns))
    if trailing or (separator == "," and not points and any(map(all, pairwise(whole)))):
        other = "the last may be a remark" if trailing else "a number may have a decimal comma"
        raise ValueError(
            f"The row on line {ending[0].line} ({ending[0].quoted}) has one field more than the "
            f"header, which is ambiguous: the first may be a row label, or {other}. Give every "
            f"column a name{'' if trailing else ', or save the file with semicolons'}."
        )
    return ["", *names]
