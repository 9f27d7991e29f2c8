"""Files in memory, for the tests of the reader."""

import ast
import io
import re
import zipfile

import openpyxl


def text(content):
    return io.BytesIO(content.encode())


def workbook(merged=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file


def open_document(rows):
    """An ODS workbook with one sheet, called data."""

    def cell(value):
        if isinstance(value, str):
            inner = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{inner}</table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file


def as_csv(rows, padded=False):
    width = max(map(len, rows)) * padded
    lines = ([*map(str, row), *[""] * (width - len(row))] for row in rows)
    return text("".join(",".join(line) + "\n" for line in lines))


def remedies(message):
    """Each "pass option=value" in an error or a note."""
    found = re.findall(r'pass (\w+)=(\[.*?\]|".*?"|\w+)', str(message))
    return [(option, ast.literal_eval(value)) for option, value in found]
