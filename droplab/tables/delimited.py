"""Split lines of text into fields. The top of the file tells how, and pandas does the rest."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import pandas as pd

from droplab.plumbing.progress import track
from droplab.tables.cells import MISSING, NO_NUMBER, gap_words, is_number, is_word, observe
from droplab.tables.header import COMMENT, OTHER_FORMATS, Layout, Row, _are_names, first_table
from droplab.tables.record import Record

SEPARATORS = "\t;|, "  # the less likely one is to be part of a cell, the earlier it comes
BLANK = SEPARATORS + '"\n'
GLUED = re.compile(r"\S*[,;|]\S*")  # what is left of other fields by a split on blanks
TOP = 250  # lines, comments apart: enough for a header on line 200 and some data below it
BLOCK = 2**24  # characters for pandas at a time


def top_lines(text: IO[str], first: int) -> list[str]:
    top, counted, text = [], 0, _from_line(text, first)
    while counted < TOP and (line := text.readline()):
        top.append(line)
        counted += bool(line.strip(BLANK)) and not line.startswith("#") and not _only_gaps(line)
    return top


def _only_gaps(line: str) -> bool:
    fields = [field.strip(' "\n') for field in re.split("[\t;|,]", line)]
    return not any(map(is_number, fields)) and not MISSING.isdisjoint(fields)


def choose_separator(top: list[str]) -> str:
    """The first that gives numbers under a header; or else the one that explains most digits."""

    def merit(sep: str) -> tuple[int, int]:
        rows, headed = first_table(top_rows(top, 1, sep))
        if not rows or len(rows[0].cells) == 1:
            return -1, sep == ","
        glued = (any(map(GLUED.fullmatch, filter(is_word, row.cells))) for row in rows)
        if sep == " " and 2 * sum(glued) > len(rows):
            return 0, 0
        numbers = (cell for row in rows for cell in row.cells[:50] if is_number(cell))
        headed = headed or _are_names([[*filter(is_number, row.cells[:50])] for row in rows[:30]])
        return (1, 0) if headed else (0, sum(map(str.isdigit, "".join(numbers))))

    sample = "".join(top)
    return max((sep for sep in SEPARATORS if sep in sample), key=merit, default=",")


def top_rows(top: list[str], first: int, sep: str) -> list[Row]:
    """Split leniently, since a title obeys no rules."""
    rows = []
    for line, text, cells in _split(top, first, sep, strict=False):
        if sep == " " and COMMENT.match(text):  # the # is no field
            cells[:2] = [" ".join(cells[:2])]
        rows.append(Row(line, [cell.strip() for cell in cells]))
    return rows


def parse(
    text: IO[str], sep: str, layout: Layout, names: list[str], verbatim: list[str], record: Record
) -> tuple[pd.DataFrame, pd.Series]:
    """The cells by line, and the number of fields on each. The `verbatim` columns stay text."""
    record.marks += [";"] if sep == ";" else []
    numeric = [j for j, name in enumerate(names) if j in layout.numeric and name not in verbatim]
    shown = {j: observe(layout.numeric[j], record) for j in numeric}
    mark = "," if "," in record.marks and "." not in record.marks else "."
    # Where 1.234 could be over a thousand, pandas gets only columns that have shown their mark.
    commas = any("," in cell for cells in layout.numeric.values() for cell in cells)
    doubt = commas or sep == ";" or record.decimal == ","
    sure = {j for j in shown if mark in shown[j] or not doubt}
    how = "decimal commas" if mark == "," else ""
    record.written = {names[j]: (mark, "", how) for j in sure if shown[j]}
    gaps, blocks, fields = list(gap_words(record, NO_NUMBER)), [], []
    for numbers, block, counts in track(_blocks(text, layout.start, sep), "reading rows"):
        positions = range(np.max(counts))
        cells = pd.read_csv(
            io.BytesIO(block.encode()),
            sep=sep,
            skipinitialspace=" " in block,  # which is slower
            decimal=mark,
            names=positions,
            dtype={j: object for j in positions if j not in sure},
            na_values={j: gaps if j in sure else [""] for j in positions},
            keep_default_na=False,
            low_memory=False,
        )
        blocks.append(cells.set_axis(pd.Index(numbers, name="line")))
        fields.append(pd.Series(counts, blocks[-1].index))
    return pd.concat(blocks), pd.concat(fields)


def _from_line(text: IO[str], line: int) -> IO[str]:
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    for _ in islice(text, line - 1):
        pass
    return text


def _blocks(text: IO[str], first: int, sep: str) -> Iterator[tuple[Any, str, Any]]:
    """Rows that are not empty, many at a time: their lines, their text, their numbers of fields."""
    text, others = _from_line(text, first), bytes({*range(256)} - {ord(sep), ord("\n")})
    while block := text.read(BLOCK) + text.readline():
        while '"' in block and block.count('"') % 2 and (more := text.read(BLOCK)):
            block += more + text.readline()  # a quoted field may span lines
        skeleton = block.encode().translate(None, others) + b"\n" * (block[-1] != "\n")
        counts = np.diff(np.flatnonzero(np.frombuffer(skeleton, "u1") == ord("\n")), prepend=-1)
        padded = block[0] in BLANK or re.search(f"\n[{BLANK}]", block)
        if not (padded or sep == " " or '"' in block or "'" in block):  # each line is a row
            yield first + np.arange(len(counts)), block, counts
        elif rows := list(_split(list(io.StringIO(block)), first, sep, strict=True)):
            numbers, texts, cells = zip(*rows, strict=True)
            yield numbers, "".join(texts), list(map(len, cells))
        first += len(counts)


def _split(lines: list[str], first: int, sep: str, strict: bool) -> Iterator[tuple[int, str, list]]:
    """The line, the text and the cells of each row that is not empty."""
    if sep == " ":  # any run of blanks
        lines = [" ".join(line.split()) + "\n" for line in lines]
    if not any('"' in line for line in lines):
        single = re.compile(rf"(?<![^{re.escape(sep)}])'([^']*)'(?={re.escape(sep)}|$)")
        lines = [single.sub(r'"\1"', line) if "'" in line else line for line in lines]
    lines = [line.replace('"', "") if COMMENT.match(line) else line for line in lines]
    reader, at = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict), 0
    try:
        for cells in reader:
            if (text := "".join(lines[at : reader.line_num])).lstrip(BLANK):
                yield first + at, text, cells
            at = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"The row that starts on line {first + at} cannot be split into fields ({error}). "
            f"Its quotation marks must be paired and enclose whole fields. {OTHER_FORMATS}"
        ) from error
