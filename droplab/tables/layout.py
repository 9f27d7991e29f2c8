"""Find the header and the data among a file's rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile
from statistics import median, mode
from typing import Any

import numpy as np

from droplab.progress import track
from droplab.tables.cells import is_number, is_word
from droplab.tables.files import Row

HEAD = 200  # rows in which the header is sought
BLOCK = 500
TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|gesamt|summe):?\s*", re.IGNORECASE)
SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(sum|mean|average|median|minimum|maximum|sd|std?\.? ?(dev\.?)?):?\s*", re.I
)


def columns_of(
    rows: Iterator[Row], separator: str | None, notes: list[str]
) -> tuple[list[Any], list[int], Iterator[list[Any]]]:
    """The names, the line of each observation, and the columns, one at a time."""
    head, text = list(islice(rows, HEAD)), separator is not None
    with_numbers = [cells for _, cells in head if any(map(is_number, cells))][-30:]
    if not with_numbers:
        raise ValueError("The file holds no rows of numbers. Save the table as CSV or .xlsx.")
    width = mode(map(len, with_numbers))
    body = [cells for cells in with_numbers if len(cells) == width]
    numeric = [
        j
        for j, column in enumerate(zip(*body, strict=True))
        if sum(map(is_number, column)) > sum(map(is_word, column[1:]))
    ]
    at, start = _header(head, body, numeric)
    if start == at > 0 and len(above := _uncommented(head[at - 1][1])) == width:
        at -= 1
        head[at] = head[at][0], above
    header = head[at][1] if start > at else [f"column {j + 1}" for j in range(width)]
    _skipped(head[:at], "above the table", notes)
    _skipped(head[at + 1 : start], "below the header", notes)
    if start == at:
        notes.append("Found no header, so the columns are named 'column 1', 'column 2' and so on.")
    names = header
    if len(names) == width - 1:
        if all(cells[-1] == "" for cells in body):  # a separator ends each row
            names = [*names, ""]
        elif len({cells[0] for cells in body}) == len(body):  # R's row names
            if separator == "," and _could_hide_a_decimal_comma(body):
                raise ValueError(
                    f"The rows have one field more than the header on line {head[at][0]}, which is "
                    "ambiguous: the first may be a row label, or a number may have a decimal "
                    "comma. Name the first column, or save the file with semicolons."
                )
            names = ["", *names]
    lines: list[int] = []
    pieces: list[list[Any]] = [[] for _ in names]
    for block in track(_blocks(chain(head[start:], rows), header, numeric, notes), "reading rows"):
        lines += [line for line, _ in block]
        cells = _fitted(block, names)
        for piece, column in zip(pieces, zip(*cells, strict=True), strict=False):
            piece.append("\0".join(column) if text else column)  # an eighth of the memory
    if not lines:
        raise ValueError("The file has a header but no rows of data below it.")
    taken = (pieces.pop(0) for _ in names)
    return names, lines, ("\0".join(p).split("\0") if text else list(chain(*p)) for p in taken)


def _header(head: list[Row], body: list[list[Any]], numeric: list[int]) -> tuple[int, int]:
    """The header's position and that of the first observation; equal if there is no header."""
    width, usual = len(body[0]), median(map(_filled, body))

    def among_numbers(i: int) -> list[Any]:
        cells = [""] * (len(head[i][1]) == width - 1) + head[i][1]
        return [cells[j] for j in numeric if j < len(cells)]

    def only_words(i: int) -> bool:
        return any(map(is_word, among_numbers(i))) and not any(map(is_number, among_numbers(i)))

    def units(i: int) -> bool:
        return only_words(i) or set(among_numbers(i)) - {""} == {"-"}

    def remark(cells: list[Any]) -> bool:
        blank_corner = width == 2 == len(cells) and cells[0] == ""
        comment = str(cells[0]).startswith("# ") or (cells[0] == "#" and len(cells) != width)
        sparse = 2 * _filled(cells) <= usual and not blank_corner
        return sparse or comment or str(cells[0]).strip().endswith(":")

    full = [i for i, (_, cells) in enumerate(head) if not remark(cells)] or [0]
    wide = [i for i in full if len(head[i][1]) >= width - 1] or full
    for i in wide[: len(wide) // 2 + 1]:
        if only_words(i) and i + 1 < len(head):
            # Group names or units may adjoin the names, which are the most varied of these rows.
            run = list(takewhile(units, range(i, len(head) if len(numeric) > 1 else i + 1)))
            fitting = [k for k in run if len(head[k][1]) <= width] or run
            return max(fitting, key=lambda k: len(set(head[k][1]) - {""})), run[-1] + 1
    first = wide[0]
    cells = among_numbers(first)
    # Names may be numbers: years, wavelengths or positions, evenly spaced.
    gaps = np.diff([float(c) for c in cells if re.fullmatch(r"\d+(\.0)?", str(c).strip())])
    spaced = len(gaps) >= max(2, len(cells) - 2) and gaps[0] != 0 and (gaps == gaps[0]).all()
    return first, first + bool(spaced or any(map(is_word, cells)) or first not in full)


def _blocks(
    rows: Iterator[Row], header: list[Any], numeric: list[int], notes: list[str]
) -> Iterator[list[Row]]:
    """The observations, without repeated headers, totals and whatever follows the table."""
    block: list[Row] = []
    repeats, totals, below = list[Row](), list[Row](), list[Row]()
    for row in rows:
        if row[1] == header:
            repeats.append(row)
        elif TOTAL.fullmatch(str(row[1][0])):
            totals.append(row)
        else:
            block.append(row)
        if len(block) == 2 * BLOCK:
            yield block[:BLOCK]
            del block[:BLOCK]
    while block:
        cells = block[-1][1]
        j, label = next((j, str(cell)) for j, cell in enumerate(cells) if cell != "")
        a_level = any(other[j : j + 1] == [label] for _, other in block[:-1])
        no_numbers = not any(is_number(cells[k]) for k in numeric if k < len(cells))
        remark = is_word(label) and no_numbers and _filled(cells) <= max(1, len(header) // 2)
        # Min and Max can be people, unless they stand among other summaries.
        labels = [str(other[0]).strip().lower() for _, other in block[-2:] + below[:1]]
        paired = sum(bool(SUMMARY.fullmatch(x)) or x in ("min", "max") for x in labels) > 1
        extreme = paired and label.strip().lower() in ("min", "max")
        if a_level or not (remark or extreme or SUMMARY.fullmatch(label)):
            break
        below.insert(0, block.pop())
    _skipped(repeats, "as a repeat of the header", notes)
    _skipped(totals, "as a total", notes)
    _skipped(below, "below the table", notes)
    yield block


def _fitted(block: list[Row], names: list[Any]) -> Iterator[list[Any]]:
    """Rows as wide as the header. Only empty, unnamed fields may be added or cut at the end."""
    width = len(names)
    odd = [(n, c) for n, c in block if len(c) != width and any(c[width:] or names[len(c) :])]
    if odd:
        line, cells = odd[0]
        more = f" The next such row is on line {odd[1][0]}." if odd[1:] else ""
        raise ValueError(
            f"The row on line {line} ({_quoted(cells)}) has {len(cells)} field(s), but the table "
            f"has {width}. Correct or delete it, or quote fields with separators.{more}"
        )
    return (c if len(c) == width else (c + [""] * width)[:width] for _, c in block)


def _could_hide_a_decimal_comma(body: list[list[str]]) -> bool:
    """Whether two neighbouring columns hold whole numbers, and no cell shows a decimal point."""
    whole = [
        all(re.fullmatch(r"-?\d+", cell) for cell in column) for column in zip(*body, strict=True)
    ]
    points = any("." in cell and is_number(cell) for cell in chain(*body))
    return not points and any(map(all, pairwise(whole)))


def _uncommented(cells: list[Any]) -> list[Any]:
    """A header such as numpy.savetxt writes, without its #."""
    first = str(cells[0]).removeprefix("#").strip()
    return [first] * bool(first) + cells[1:]


def _filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")


def _quoted(cells: list[Any]) -> str:
    text = ", ".join(str(cell).strip() for cell in cells if cell != "")
    return repr(text if len(text) <= 40 else text[:39] + "…")


def _skipped(rows: list[Row], why: str, notes: list[str]) -> None:
    if rows:
        more = f" and {len(rows) - 1} more" if rows[1:] else ""
        notes.append(f"Left out line {rows[0][0]} ({_quoted(rows[0][1])}){more} {why}.")
