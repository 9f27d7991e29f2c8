"""Split lines of text into cells, and remember which line each row came from."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

from droplab.tables.messages import OTHER_FORMATS, and_more
from droplab.tables.record import Record

SEPARATORS = "\t;|, "  # the less likely one is to be part of a cell, the earlier it comes
BLANK = SEPARATORS + '"\n'  # a line of nothing else is an empty row
COMMENT = re.compile(r"#+ ")  # with the space, since #N/A is a cell
BYTE_ORDER_MARK = "\ufeff"
LONGEST_QUOTE = 40  # characters of a row in a message


class Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.cells[0]))

    def __str__(self) -> str:
        text = ", ".join(self.filled)
        if len(text) > LONGEST_QUOTE:
            text = text[: LONGEST_QUOTE - 1] + "…"
        return f"line {self.line} ({text!r})"


class SplitRow(NamedTuple):
    line: int
    text: str  # over several lines, if a quoted cell spans them
    cells: list[str]


def note_left_out(rows: list[Row], why: str, record: Record) -> None:
    if rows:
        record.notes.append(f"Left out {rows[0]}{and_more(len(rows) - 1)} {why}")


def seek_line(text: IO[str], line: int) -> None:
    text.seek(0)
    if text.read(1) != BYTE_ORDER_MARK:
        text.seek(0)
    for _ in islice(text, line - 1):
        pass


def split(lines: list[str], first_line: int, sep: str, strict: bool) -> Iterator[SplitRow]:
    """Each row that is not empty. If `strict`, a stray quotation mark is an error."""
    lines = _as_standard_csv(lines, sep)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
    lines_read = 0
    try:
        for cells in reader:
            text = "".join(lines[lines_read : reader.line_num])
            if text.lstrip(BLANK):
                yield SplitRow(first_line + lines_read, text, cells)
            lines_read = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"The row that starts on line {first_line + lines_read} cannot be split into fields "
            f"({error}). Its quotation marks must be paired and enclose whole fields. "
            f"{OTHER_FORMATS}"
        ) from error


def _as_standard_csv(lines: list[str], sep: str) -> list[str]:
    if sep == " ":  # stands for any run of blanks
        lines = [" ".join(line.split()) + "\n" for line in lines]
    if not any('"' in line for line in lines):
        lines = _with_double_quotes(lines, sep)
    # A quotation mark in a comment must not swallow the lines below it.
    return [line.replace('"', "") if COMMENT.match(line) else line for line in lines]


def _with_double_quotes(lines: list[str], sep: str) -> list[str]:
    """In place of single ones that enclose a whole field."""
    field_start = f"(?<![^{re.escape(sep)}])"
    field_end = f"(?={re.escape(sep)}|$)"
    quoted = re.compile(f"{field_start}'([^']*)'{field_end}")
    return [quoted.sub(r'"\1"', line) if "'" in line else line for line in lines]
