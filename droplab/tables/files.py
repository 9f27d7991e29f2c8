"""Turn a file into numbered rows of cells."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from droplab.memory import require_memory
from droplab.tables.record import Choice, Message, Record, listed

MAX_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 2 * 10**8  # workbooks are compressed
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
OTHER_FORMATS = {  # how each begins, and what reads it
    rb"\x1f\x8b": ("gzip", 'read_csv(path, compression="gzip")'),
    rb"BZh\d1AY": ("bzip2", 'read_csv(path, compression="bz2")'),
    rb"\xfd7zXZ": ("xz", 'read_csv(path, compression="xz")'),
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01": ("Stata", "read_stata(path)"),
    rb"PAR1[\x00-\x08\x15]": ("Parquet", "read_parquet(path)"),
    rb"ARROW1\0": ("Feather", "read_feather(path)"),
    rb"\$FL[23]@": ("SPSS", "read_spss(path)"),
    rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:': ("JSON", "read_json(path)"),
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
RECODE = "Save it as CSV in UTF-8, or in Python read it with pandas.read_csv(path, encoding=...)."


class Row(NamedTuple):
    line: int
    cells: list[Any]
    filled: int  # how many of them are not empty
    apart: bool  # whether an empty line comes before it

    @property
    def quoted(self) -> str:
        text = ", ".join(str(cell).strip() for cell in self.cells if cell != "")
        return repr(text if len(text) <= 40 else text[:39] + "…")


def rows_of(source: Any, sheet: Any, skip: int, record: Record) -> tuple[Iterator[Row], str | None]:
    """The rows past `skip` lines that are not empty, and the separator (None for a workbook)."""
    data = _contents(source)
    if data.startswith(WORKBOOK_SIGNATURES):
        return _filled(islice(enumerate(_sheet(data, sheet, record), 1), skip, None)), None
    for signature, (kind, call) in OTHER_FORMATS.items():
        if re.match(signature, data):
            raise ValueError(
                f"This is a {kind} file. Save the table as plain CSV or .xlsx, or in Python read "
                f"it with pandas.{call} and pass the DataFrame."
            )
    if sheet is not None:
        raise ValueError(f"The file is text, so it has no sheet {sheet!r}. Choose no sheet.")
    rows, separator = _delimited(data, skip, record)
    return _filled(rows), separator


def sheets(source: Any) -> list[str]:
    """The names of a workbook's visible sheets that hold anything; none for a text file."""
    data = _contents(source)
    return list(_workbook(data)) if data.startswith(WORKBOOK_SIGNATURES) else []


def _filled(rows: Iterator[tuple[int, list[Any]]]) -> Iterator[Row]:
    apart = False
    for line, cells in rows:
        if filled := len(cells) - cells.count(""):
            yield Row(line, cells, filled, apart)
        apart = not filled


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
    data = io.BytesIO()
    try:
        while piece := source.read(2**24):  # in pieces, since a pipe does not know its length
            data.write(piece.encode() if isinstance(piece, str) else piece)
            _require_size(data.tell(), MAX_BYTES)
    except UnicodeError as error:
        raise ValueError(
            f"The file was opened as text in the wrong encoding ({error}). Pass its path instead."
        ) from error
    return data.getvalue()


def _require_size(size: int, limit: int) -> None:
    remedy = "Keep fewer rows or columns, or read it with pandas and pass the DataFrame."
    if size > limit:
        raise ValueError(f"The file has {size:,} bytes, and the limit is {limit:,}. {remedy}")
    require_memory(3 * size, "Reading the file", remedy)


def _workbook(data: bytes) -> dict[str, Any]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _require_size(len(data), MAX_WORKBOOK_BYTES)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return {name: sheet for name in shown if (sheet := book.get_sheet_by_name(name)).height}
    except CalamineError as error:
        raise ValueError(
            f"The file is no readable workbook ({error}). Unpack it, or save it as .xlsx or CSV."
        ) from error


def _sheet(data: bytes, name: Any, record: Record) -> list[list[Any]]:
    if not (book := _workbook(data)):
        return []
    if name is None and len(book) == 1:
        (name,) = book
    elif name is None:
        filled = {k: sum(len(r) - r.count("") for r in s.to_python()) for k, s in book.items()}
        name = max(filled, key=filled.__getitem__)
        others = [other for other in book if other != name]
        said = f"Read the fullest sheet, {name!r}, and left out {listed(others)}. To read "
        record.notes.append(Message(said, f"{others[0]!r}, ", Choice("sheet", others[0]), "."))
    elif str(name) not in book:
        said = f"No visible sheet with cells is named {name!r}; there are {listed([*book])}. "
        raise ValueError(Message(said, "For the first, ", Choice("sheet", [*book][0]), "."))
    rows = book[str(name)].to_python(False)
    for (top, left), (bottom, _) in book[str(name)].merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell shows in each row that it spans
            if left < len(row) and row.count("") < len(row):
                row[left] = rows[top][left]
    return rows


def _delimited(data: bytes, skip: int, record: Record) -> tuple[Iterator[Any], str]:
    import chardet
    from clevercsv import Detector

    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    if found is None:
        raise ValueError(f"The file is no workbook, nor text in a usual encoding. {RECODE}")
    record.encoding = found.lower()

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(data), found, errors="replace")
        return (line.replace("\0", "").strip(" \n") + "\n" for line in islice(text, skip, None))

    dialect = Detector().detect(_sample(lines()), delimiters=list(",;\t| "))
    separator = (dialect and dialect.delimiter) or ","
    quote = "'" if dialect and dialect.quotechar == "'" else '"'
    return _split(lines(), separator, quote, skip), separator


def _sample(lines: Iterator[str]) -> str:
    """Lines from which to tell the separator, without marks that belong to a number."""
    head = [line for line in islice(lines, 250) if line.strip(",;\t\n") and line[:2] != "# "]
    if all(re.search(r"\d[,;\t|]|[,;\t|]-?\d", line) for line in head[-3:]):
        head = [line for line in head if re.search("[,;\t|]", line)]  # the others are prose
    late = 17 if sum(map(len, head[-17:])) < 20_000 else 3
    head = head[:3] + head[3:][-late:]  # mostly late ones, since titles follow no dialect
    sample = re.sub(" +", " ", "".join(head))
    if 2 * sum(bool(re.search("[;\t|]", line)) for line in head) > len(head):
        return re.sub(r"(?<=\d)[, ](?=\d)", "", sample)  # 1 234,5;6
    if re.search(r",\d+ -?\d", sample) and not re.search(r"\D,|,\D", sample):
        return sample.replace(",", "")  # 1,5 2,5
    return sample


def _split(lines: Iterator[str], separator: str, quote: str, skip: int) -> Iterator[Any]:
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    line = skip + 1
    try:
        for cells in reader:
            yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        said = (
            f"The row that starts on line {line} cannot be split into fields ({error}). "
            "Check that its quotation marks are paired and enclose whole fields. "
        )
        raise ValueError(
            Message(said, "If the table starts just below it, ", Choice("header", line + 1), ".")
        ) from error
