"""Tell the observations below a header from totals, remarks and a second table."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from droplab.tables.cells import is_number, is_word
from droplab.tables.files import Row
from droplab.tables.record import Choice, Message, Record

BLOCK = 500
TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|gesamt|summe):?\s*", re.IGNORECASE)
SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(sum|mean|average|median|minimum|maximum|sd|std?\.? ?(dev\.?)?):?\s*"
    r"|(?P<or_a_person>min|max)\s*",
    re.IGNORECASE,
)


def observations(
    rows: Iterator[Row], header: list[Any], numeric: list[int], given: bool, record: Record
) -> Iterator[list[Row]]:
    """The observations, without repeated headers, totals and whatever follows the table."""
    block, held, repeats, totals = list[Row](), list[Row](), list[Row](), list[Row]()
    corner = _label(header)

    def measured(row: Row) -> bool:
        return any(is_number(row.cells[j]) for j in numeric if j < len(row.cells))

    def names(row: Row) -> bool:
        words = [cell for cell in row.cells if is_word(cell)]
        varied = not measured(row) and len(set(words)) == row.filled > 1
        return varied or row.cells == header or _label(row.cells) == corner in words[:1]

    def second_table() -> Row | None:
        for row, after in zip_longest(held, held[1:]):
            if row.cells == header or SUMMARY.fullmatch(label := _label(row.cells)):
                continue
            title = row.filled == 1 and is_word(label) or len(row.cells) != len(header)
            # In a double-spaced file, an empty line says nothing.
            apart = row.apart and not all(other.apart for other in block[-2:])
            opens = apart and (names(row) or title and not measured(row))
            if block and (opens or (after and names(after) and (title or row.filled == 1))):
                return row
        return None

    def release() -> None:
        for row in held:
            total = TOTAL.fullmatch(str(row.cells[0]))
            (repeats if row.cells == header else totals if total else block).append(row)
        held.clear()

    for row in rows:
        label = _label(row.cells)
        odd = row.filled == 1 or label == corner or (row.apart and len(row.cells) != len(header))
        if odd or SUMMARY.fullmatch(label) or not measured(row):
            held.append(row)  # only what follows can tell what it is
            continue
        if held and second_table():
            held.append(row)
            break
        release()
        block.append(row)
        if len(block) >= 2 * BLOCK:
            yield block[:BLOCK]
            del block[:BLOCK]
    # Min and Max can be people, unless they stand among other summaries.
    paired = sum(bool(SUMMARY.fullmatch(_label(row.cells))) for row in held) > 1
    levels, below = {_label(row.cells) for row in block}, list[Row]()
    while held and (label := _label(held[-1].cells)) not in levels:
        summary = (match := SUMMARY.fullmatch(label)) and (paired or not match["or_a_person"])
        sparse = held[-1].filled <= max(1, len(header) // 2)
        if not (summary or (sparse and is_word(label) and not measured(held[-1]))):
            break
        below.insert(0, held.pop())
    if second := second_table():
        start = next((row for row in held[held.index(second) :] if names(row)), None)
        del held[held.index(second) :]
    release()
    yield block
    if second and not given:
        said = (
            f"A second table starts on line {second.line} ({second.quoted}). Save each table in "
            "a file of its own"
        )
        other = (", or to read the second alone, ", Choice("header", start.line)) if start else ()
        raise ValueError(Message(said, *other, ".", Choice("header")))
    if second:
        record.notes.append(f"Left out a second table, from line {second.line} on.")
    skipped(repeats, "as a repeat of the header", record)
    skipped(totals, "as a total", record)
    skipped(below, "below the table", record)


def fitted(block: list[Row], names: list[Any]) -> Iterator[list[Any]]:
    """Rows as wide as the header. Only empty, unnamed fields may be added or cut at the end."""
    width = len(names)
    uneven = (row for row in block if len(row.cells) != width)
    if odd := [row for row in uneven if any(row.cells[width:] or names[len(row.cells) :])]:
        more = f" The next such row is on line {odd[1].line}." if odd[1:] else ""
        said = (
            f"The row on line {odd[0].line} ({odd[0].quoted}) has {len(odd[0].cells)} field(s), "
            f"but the table has {width}. Correct or delete it, or quote fields with separators."
        )
        raise ValueError(Message(said, more, Choice("header")))
    return (c if len(c) == width else (c + [""] * width)[:width] for _, c, _, _ in block)


def _label(cells: list[Any]) -> str:
    return next((str(cell) for cell in cells if cell != ""), "")


def skipped(rows: list[Row], why: str, record: Record, *choice: Choice) -> None:
    if rows:
        more = f" and {len(rows) - 1} more" if rows[1:] else ""
        said = f"Left out line {rows[0].line} ({rows[0].quoted}){more} {why}."
        record.notes.append(Message(said, *choice))
