"""Turn a workbook's sheet into CSV, with a line for each row, so that the rules for text apply."""

import csv
import io
from datetime import timedelta
from decimal import Decimal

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
from droplab.tables.files import File, contents
from droplab.tables.messages import listed
from droplab.tables.record import Record

Book = dict[str, CalamineSheet]

SIGNATURE_BYTES = 100  # every kind of workbook has a zero byte among so many
UNPACKED_SIZE = 30  # times the file's size, since its cells are compressed


def sheets(source: File) -> list[str]:
    """The names of a workbook's visible sheets that hold anything; none for a text file."""
    return list(opened(contents(source)) or ())


def opened(data: bytes | str) -> Book | None:
    """The visible sheets that hold anything, or None if this is no workbook."""
    if isinstance(data, str) or b"\0" not in data[:SIGNATURE_BYTES]:
        return None  # calamine is slow to reject long text
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        memory = UNPACKED_SIZE * len(data)
        require_memory(memory, "Unpacking the workbook", "Save the table as CSV.")
        visible = {
            about.name: _load(workbook, about.name)
            for about in workbook.sheets_metadata
            if about.visible == SheetVisibleEnum.Visible
        }
    except CalamineError:
        return None
    return {name: sheet for name, sheet in visible.items() if sheet.height}


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in ODS
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def as_csv(book: Book, name: str | None, record: Record) -> str:
    """The named sheet, or else the fullest."""
    if not book:
        return ""
    if name is None:
        name = _fullest(book, record)
    if str(name) not in book:
        raise ValueError(f"No visible sheet is named {name!r}; there are {listed(list(book))}.")
    rows = _unmerged_rows(book[str(name)])
    hide_points = any(_is_typed_with_comma(cell) for row in rows for cell in row)
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell, hide_points) for cell in row] for row in rows)
    return text.getvalue()


def _fullest(book: Book, record: Record) -> str:
    fullest = max(book, key=lambda name: sum(map(_count_filled, book[name].to_python())))
    others = [name for name in book if name != fullest]
    if others:
        record.notes.append(
            f"Read the fullest sheet, {fullest!r}, and left out {listed(others)}. For another, "
            f'pass sheet="{others[0]}".'
        )
    return fullest


def _count_filled(row: list) -> int:
    return len(row) - row.count("")


def _unmerged_rows(sheet: CalamineSheet) -> list[list]:
    """The rows, with a merged cell shown in each that it spans, unless that row is empty."""
    rows = sheet.to_python(skip_empty_area=False)
    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ODS
        return rows
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and _count_filled(row):
                row[left] = rows[top][left]
    return rows


def _is_typed_with_comma(cell: object) -> bool:
    return isinstance(cell, str) and "," in cell and is_number(cell)


def _as_text(cell: object, hide_points: bool) -> str:
    """With `hide_points`, 2.25 is 225e-2, which settles no decimal mark for cells typed as text."""
    if isinstance(cell, float):
        if hide_points and not cell.is_integer():
            number = Decimal(repr(cell))
            power = int(number.as_tuple().exponent)
            return f"{number.scaleb(-power)}e{power}"
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return str(pd.Timedelta(cell))
    return " ".join(str(cell).splitlines())
