"""Turn a file into numbered rows of cells."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from droplab.memory import require_memory

Row = tuple[int, list[Any]]  # the line's number in the file, and its cells

MAX_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 2 * 10**8  # workbooks are compressed
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def rows_of(source: Any, notes: list[str]) -> tuple[Iterator[Row], str | None]:
    """The rows that are not empty, and the separator (None for a workbook)."""
    data = _contents(source)
    if data.startswith(WORKBOOK_SIGNATURES):
        _require_size(len(data), MAX_WORKBOOK_BYTES)
        rows, separator = _sheet(data, notes), None
    else:
        rows, separator = _delimited(data)
    return (row for row in rows if row[1].count("") < len(row[1])), separator


def _contents(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        if "://" in str(source):
            raise ValueError(f"source={source!r} is a URL. Download the file and pass its path.")
        with Path(source).expanduser().open("rb") as file:
            return _contents(file)
    if not hasattr(source, "read"):
        raise TypeError(
            f"source is of type {type(source).__name__}; pass a DataFrame, a path or an open file. "
            "For arrays, use Problem(X, y)."
        )
    if hasattr(source, "seekable") and source.seekable():
        _require_size(source.seek(0, os.SEEK_END), MAX_BYTES)
        source.seek(0)
    try:
        data = b"".join(_pieces(source))
    except UnicodeError as error:
        raise ValueError(
            f"The file was opened as text in the wrong encoding ({error}). Pass its path instead."
        ) from error
    return data


def _pieces(file: Any) -> Iterator[bytes]:
    size = 0
    while piece := file.read(2**24):
        _require_size(size := size + len(piece), MAX_BYTES)  # a pipe does not know its length
        yield piece.encode() if isinstance(piece, str) else piece


def _require_size(size: int, limit: int) -> None:
    remedy = "Keep fewer rows or columns, or read it with pandas and pass the DataFrame."
    if size > limit:
        raise ValueError(f"The file has {size:,} bytes, and the limit is {limit:,}. {remedy}")
    require_memory(3 * size, "Reading the file", remedy)


def _sheet(data: bytes, notes: list[str]) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in shown}
    except CalamineError as error:
        raise ValueError(
            f"The file is no readable workbook ({error}). Unpack it, or save it as .xlsx or CSV."
        ) from error
    filled = {name: sum(len(r) - r.count("") for r in rows) for name, rows in sheets.items()}
    best = max(filled, key=filled.__getitem__, default="")
    if others := [repr(name) for name in filled if filled[name] and name != best]:
        notes.append(f"Read the fullest sheet, {best!r}, and left out {', '.join(others)}.")
    return enumerate(sheets.get(best, []), start=1)


def _delimited(data: bytes) -> tuple[Iterator[Row], str]:
    import chardet
    from clevercsv import Detector

    encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)[
        "encoding"
    ]
    if encoding is None:
        raise ValueError("The file is neither text nor a workbook. Save it as CSV or .xlsx.")

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
        return (line.replace("\0", "").strip(" \n") + "\n" for line in text)

    dialect = Detector().detect(_sample(lines()), delimiters=list(",;\t| "))
    separator = (dialect and dialect.delimiter) or ","
    quote = "'" if dialect and dialect.quotechar == "'" else '"'
    return _split(lines(), separator, quote), separator


def _sample(lines: Iterator[str]) -> str:
    """Lines from which to tell the separator, without marks that belong to a number."""
    head = [line for line in islice(lines, 200) if line.strip(",;\t\n")]
    late = 17 if sum(map(len, head[-17:])) < 20_000 else 3
    head = head[:3] + head[3:][-late:]  # mostly late ones, since titles follow no dialect
    sample = re.sub(" +", " ", "".join(head))
    if 2 * sum(bool(re.search("[;\t|]", line)) for line in head) > len(head):
        return re.sub(r"(?<=\d)[, ](?=\d)", "", sample)  # 1 234,5;6
    if re.search(r",\d+ -?\d", sample) and not re.search(r"\D,|,\D", sample):
        return sample.replace(",", "")  # 1,5 2,5
    return sample


def _split(lines: Iterator[str], separator: str, quote: str) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"The row that starts on line {line} cannot be split into fields ({error}). "
            "Check that its quotation marks are paired and enclose whole fields."
        ) from error
