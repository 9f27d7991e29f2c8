"""Split all the lines below a header into a grid of cells, with pandas."""

import io
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Integers
from droplab.plumbing.progress import track
from droplab.tables.cells import NO_NUMBER, gap_words
from droplab.tables.header import Layout
from droplab.tables.lines import BLANK, seek_line, split
from droplab.tables.numeric import POINTS_GROUP, observe
from droplab.tables.record import Notation, Record

BLOCK = 2**24  # characters for pandas at a time: fast, and little memory beside the table's
STARTS_BLANK = re.compile(f"\n[{BLANK}]")


class Grid(NamedTuple):
    cells: pd.DataFrame  # indexed by line; the columns are numbered from 0
    fields: pd.Series  # how many each line has, since `cells` pads a short one with gaps


class _Block(NamedTuple):
    """Rows that are not empty."""

    text: str
    lines: Integers
    fields: Integers


class _Conversion(NamedTuple):
    """What pandas may turn into numbers. It is many times as fast as `numeric.as_numbers`."""

    columns: set[int]
    mark: str
    gaps: list[str]


def parse(
    text: IO[str], sep: str, layout: Layout, names: list[str], verbatim: list[str], record: Record
) -> Grid:
    """The cells from the layout's start on. The `verbatim` columns stay text, as labels must."""
    numeric = {j: name for j, name in enumerate(names) if j in layout.numeric}
    numeric = {j: name for j, name in numeric.items() if name not in verbatim}
    conversion = _safe_conversion(numeric, sep, layout, record)
    cells = []
    fields = []
    for block in track(_blocks(text, layout.start, sep), "reading rows"):
        lines = pd.Index(block.lines, name="line")
        cells.append(_read(block, sep, conversion).set_axis(lines))
        fields.append(pd.Series(block.fields, lines))
    return Grid(pd.concat(cells), pd.concat(fields))


def _safe_conversion(
    numeric: dict[int, str], sep: str, layout: Layout, record: Record
) -> _Conversion:
    """Where 1.234 could be over a thousand, only the columns that have shown their decimal mark."""
    if sep == ";":
        record.marks.append(POINTS_GROUP)
    shown = {j: observe(layout.numeric[j], record) for j in numeric}
    if "," in record.marks and "." not in record.marks:
        notation = Notation(",", in_words="decimal commas")
    else:
        notation = Notation(".")
    has_commas = any("," in "".join(cells) for cells in layout.numeric.values())
    in_doubt = has_commas or sep == ";" or record.decimal == ","
    columns = {j for j in numeric if notation.mark in shown[j] or not in_doubt}
    record.written = {numeric[j]: notation for j in columns if shown[j]}
    return _Conversion(columns, notation.mark, list(gap_words(record, NO_NUMBER)))


def _read(block: _Block, sep: str, conversion: _Conversion) -> pd.DataFrame:
    positions = range(block.fields.max())
    as_text = [j for j in positions if j not in conversion.columns]
    return pd.read_csv(
        io.BytesIO(block.text.encode()),
        sep=sep,
        skipinitialspace=" " in block.text,  # which is slower
        decimal=conversion.mark,
        names=positions,
        dtype=dict.fromkeys(as_text, object),
        na_values=dict.fromkeys(positions, conversion.gaps) | dict.fromkeys(as_text, [""]),
        keep_default_na=False,
        low_memory=False,
    )


def _blocks(text: IO[str], first_line: int, sep: str) -> Iterator[_Block]:
    seek_line(text, first_line)
    for chunk in _chunks(text):
        fields = _fields_by_line(chunk, sep)
        if _each_line_is_a_row(chunk, sep):
            yield _Block(chunk, first_line + np.arange(len(fields)), fields)
        else:
            rows = list(split(list(io.StringIO(chunk)), first_line, sep, strict=True))
            if rows:
                yield _Block(
                    "".join(row.text for row in rows),
                    np.array([row.line for row in rows]),
                    np.array([len(row.cells) for row in rows]),
                )
        first_line += len(fields)


def _chunks(text: IO[str]) -> Iterator[str]:
    """Whole lines, many at a time. No chunk ends inside a quoted field, which may span lines."""
    chunk = ""
    while True:
        more = text.read(BLOCK) + text.readline()
        if not more:
            break
        chunk += more
        if '"' not in chunk or chunk.count('"') % 2 == 0:  # the search is faster than the count
            yield chunk
            chunk = ""
    if chunk:
        yield chunk


def _fields_by_line(chunk: str, sep: str) -> Integers:
    """One more than each line's separators, without a loop over the lines."""
    other_bytes = bytes(set(range(256)) - {ord(sep), ord("\n")})
    skeleton = chunk.encode().translate(None, other_bytes)  # such as b",,\n,,\n"
    if not chunk.endswith("\n"):
        skeleton += b"\n"
    line_ends = np.flatnonzero(np.frombuffer(skeleton, np.uint8) == ord("\n"))
    return np.diff(line_ends, prepend=-1)


def _each_line_is_a_row(chunk: str, sep: str) -> bool:
    """Whether every separator ends a field, and no line can be an empty row."""
    if sep == " " or '"' in chunk or "'" in chunk:
        return False
    return chunk[0] not in BLANK and not STARTS_BLANK.search(chunk)
