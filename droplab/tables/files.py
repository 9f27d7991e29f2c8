"""Turn any file into text. A workbook's sheet becomes CSV, with a line for each row."""

import csv
import io
import os
import re
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import IO

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from droplab.plumbing.memory import require_memory
from droplab.tables.cells import is_number
from droplab.tables.record import Record, listed

File = str | os.PathLike[str] | IO[bytes] | IO[str]
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
RECODE = 'pass its encoding, such as encoding="cp1250" or encoding="shift_jis"'


def contents(source: File) -> bytes | str:
    if isinstance(source, str | os.PathLike):
        if "://" in str(source):
            raise ValueError(f"source={source!r} is a URL. Download the file and pass its path.")
        with Path(source).expanduser().open("rb") as file:
            return contents(file)
    if not hasattr(source, "read"):
        raise TypeError(
            f"source is of type {type(source).__name__}; pass a DataFrame, a path or an open file. "
            "For arrays, use Problem(X, y)."
        )
    if hasattr(source, "seekable") and source.seekable():
        require_memory(3 * source.seek(0, os.SEEK_END), "Reading the file", "Keep fewer rows.")
        source.seek(0)
    return source.read() or ""


def decoded(data: bytes | str, encoding: str | None, record: Record) -> IO[str]:
    if isinstance(data, str):
        text = data
    elif encoding:
        text = _decoded_as(encoding, data)
    else:
        text = _decoded_by_guess(data, record)
    return io.TextIOWrapper(io.BytesIO(text.rstrip("\x1a").encode()), "utf-8")


def _decoded_as(encoding: str, data: bytes) -> str:
    try:
        return data.decode(encoding)
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is unknown to Python.") from error
    except UnicodeError as error:
        raise ValueError(f"The file is no {encoding} text ({error}); {RECODE}.") from error


def _decoded_by_guess(data: bytes, record: Record) -> str:
    from bs4 import UnicodeDammit

    guess = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    text, encoding = str(guess.unicode_markup), str(guess.original_encoding)
    if len(CONTROL.findall(text[:8000])) > 0.02 * len(text[:8000]):
        raise ValueError(
            "The file is neither text nor a workbook; it may be a picture or an archive. If it "
            "holds a table, as a gzip, Stata or Parquet file may, read it with pandas and pass the "
            "DataFrame. If it is text after all, pass its encoding."
        )
    if not encoding.startswith("utf"):
        note = f"Decoded the file as {encoding.capitalize()}. If names look garbled, {RECODE}."
        record.asides.append(note)
    return text


def sheets(source: File) -> list[str]:
    """The names of a workbook's visible sheets that hold anything; none for a text file."""
    return list(workbook(contents(source)) or ())


def workbook(data: bytes | str) -> dict[str, CalamineSheet] | None:
    """The visible sheets that hold anything, or None if this is no workbook."""
    if isinstance(data, str) or b"\0" not in data[:100]:  # calamine is slow to reject long text
        return None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        require_memory(30 * len(data), "Unpacking the workbook", "Save the table as CSV.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return {name: sheet for name in shown if (sheet := _sheet(book, name)).height}
    except CalamineError:
        return None


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _merged(sheet: CalamineSheet) -> list:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []


def as_csv(book: dict[str, CalamineSheet], name: str | None, record: Record) -> str:
    """The named sheet, or else the fullest."""
    if not book:
        return ""
    if name is None:
        name = max(book, key=lambda k: sum(len(r) - r.count("") for r in book[k].to_python()))
        if others := [other for other in book if other != name]:
            record.notes.append(
                f"Read the fullest sheet, {name!r}, and left out {listed(others)}. For another, "
                f'pass sheet="{others[0]}".'
            )
    if (sheet := book.get(str(name))) is None:
        raise ValueError(f"No visible sheet is named {name!r}; there are {listed(list(book))}.")
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in _merged(sheet):
        for row in rows[top + 1 : bottom + 1]:  # a merged cell shows in each row that it spans
            if left < len(row) and row.count("") < len(row):
                row[left] = rows[top][left]
    commas = any(isinstance(c, str) and "," in c and is_number(c) for row in rows for c in row)
    csv.writer(text := io.StringIO()).writerows([_as_text(c, commas) for c in row] for row in rows)
    return text.getvalue()


def _as_text(cell: object, commas: bool) -> str:
    if isinstance(cell, float) and commas and not cell.is_integer():
        number = Decimal(repr(cell))  # 225e-2 says nothing about the mark of numbers typed as text
        return f"{number.scaleb(-(power := int(number.as_tuple().exponent)))}e{power}"
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell).splitlines())
