"""Tell the observations below a header from totals, remarks and a second table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from droplab.tables.cells import YEAR, is_number, is_word
from droplab.tables.files import Row
from droplab.tables.record import Choice, Message, Record

BLOCK = 500
TOTAL = re.compile(r"\s*(grand |sub-?)?(totals?|gesamt|summe):?\s*", re.IGNORECASE)
SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(sum|mean|average|median|minimum|maximum|sd|std?\.? ?(dev\.?)?):?\s*"
    r"|(?P<or_a_person>min|max)\s*",
    re.IGNORECASE,
)


class Body:
    """The rows below a header, of which the columns at `numeric` hold numbers."""

    def __init__(self, names: list[Any], numeric: list[int]) -> None:
        self.names, self.numeric, self.corner = names, numeric, _label(names)
        self.block: list[Row] = []  # the latest observations
        self.held: list[Row] = []  # odd rows since; only what follows can tell what they are
        self.left_out: dict[str, list[Row]] = defaultdict(list)
        self.second: list[Row] = []  # how a second table begins

    def blocks(self, rows: Iterator[Row]) -> Iterator[list[Row]]:
        """The observations, without repeated headers, totals and whatever follows the table."""
        for row in rows:
            odd = self._odd(row)
            (self.held if odd or self.held else self.block).append(row)
            if self.held and not odd:
                if self._split_off_second():
                    break
                self._release()
            if len(self.block) >= 2 * BLOCK:
                yield self.block[:BLOCK]
                del self.block[:BLOCK]
        self._trim_footer()
        self._split_off_second()
        self._release()
        yield self.block

    def report(self, line: int | None, given: bool, record: Record) -> None:
        """Note what was left out. A second table is refused, unless `line` was `given`."""
        if self.second and not given:
            title, other = self.second[0], next(filter(self._is_header, self.second), None)
            said: list[str | Choice] = [
                f"A second table starts on line {title.line} ({title.quoted}). "
                "Save each table in a file of its own."
            ]
            for which, header in (("first", line), ("second", other and other.line)):
                said += [f" To read the {which} alone, ", Choice("header", header), "."] * bool(
                    header
                )
            raise ValueError(Message(*said))
        for why, rows in self.left_out.items():
            skipped(rows, why, record)
        if self.second:
            record.notes.append(f"Left out a second table, from line {self.second[0].line} on.")

    def _measures(self, row: Row) -> Iterator[Any]:
        return (row.cells[j] for j in self.numeric if j < len(row.cells))

    def _has_numbers(self, row: Row) -> bool:
        for j in self.numeric:  # noqa: SIM110 - runs for every row, and any() takes twice as long
            if j < len(row.cells) and is_number(row.cells[j]):
                return True
        return False

    def _odd(self, row: Row) -> bool:
        label, uneven = _label(row.cells), row.apart and len(row.cells) != len(self.names)
        announced = label == self.corner or bool(SUMMARY.fullmatch(label))
        return announced or uneven or row.filled == 1 or not self._has_numbers(row)

    def _is_header(self, row: Row) -> bool:
        words = [cell for cell in row.cells if is_word(cell)]
        varied = len(set(words)) == row.filled > 1 and any(map(is_word, self._measures(row)))
        numbers = [str(cell) for cell in self._measures(row) if cell != ""]
        years = words[:1] == [self.corner] and numbers and all(map(YEAR.fullmatch, numbers))
        return bool(varied or years or row.cells == self.names)

    def _split_off_second(self) -> bool:
        for k, row in enumerate(self.held if self.block else []):
            if row.cells == self.names or SUMMARY.fullmatch(label := _label(row.cells)):
                continue
            short = row.filled == 1 or len(row.cells) != len(self.block[-1].cells)
            title = short and is_word(label) and not self._has_numbers(row)
            # In a double-spaced file, an empty line says nothing.
            apart = row.apart and not all(other.apart for other in self.block[-2:])
            headed = short and any(map(self._is_header, self.held[k + 1 : k + 2]))
            if (title and headed) or (apart and (title or headed or self._is_header(row))):
                self.held, self.second = self.held[:k], self.held[k:]
                return True
        return False

    def _trim_footer(self) -> None:
        # Min and Max can be people, unless they stand among other summaries.
        paired = sum(bool(SUMMARY.fullmatch(_label(row.cells))) for row in self.held) > 1
        levels = {_label(row.cells) for row in self.block}
        while self.held and (label := _label((row := self.held[-1]).cells)) not in levels:
            summary = (match := SUMMARY.fullmatch(label)) and (paired or not match["or_a_person"])
            sparse = row.filled <= max(1, len(self.names) // 2)
            if not (summary or (sparse and is_word(label) and not self._has_numbers(row))):
                break
            self.left_out["below the table"].insert(0, self.held.pop())

    def _release(self) -> None:
        for row in self.held:
            if row.cells == self.names:
                self.left_out["as a repeat of the header"].append(row)
            elif TOTAL.fullmatch(str(row.cells[0])):
                self.left_out["as a total"].append(row)
            else:
                self.block.append(row)
        self.held.clear()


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
    return str(cells[0]) or next((str(cell) for cell in cells if cell != ""), "")


def skipped(rows: list[Row], why: str, record: Record, *choice: Choice) -> None:
    if rows:
        more = f" and {len(rows) - 1} more" if rows[1:] else ""
        said = f"Left out line {rows[0].line} ({rows[0].quoted}){more} {why}."
        record.notes.append(Message(said, *choice))
