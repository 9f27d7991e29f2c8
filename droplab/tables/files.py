"""Fetch a file's bytes, and turn them into text."""

import io
import os
import re
from pathlib import Path
from typing import IO

from droplab.plumbing.memory import require_memory
from droplab.tables.record import Record

File = str | os.PathLike[str] | IO[bytes] | IO[str]

COPIES_HELD = 3  # reading holds about so much at once: the text, the table and a copy of it
#: Tried in turn, after any byte-order mark. Latin-1 has a letter for every byte, so it never fails.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
RECODE = 'pass its encoding, such as encoding="cp1250" or encoding="shift_jis"'
CTRL_Z = b"\x1a"  # with which DOS programs end a file

# Text has at most a stray control character. In compressed data they are one byte in twelve.
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
MOST_CONTROLS = 0.02
OPENING = 8000  # characters: past the readable preamble of a PDF or a Stata file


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
        size = source.seek(0, os.SEEK_END)
        require_memory(COPIES_HELD * size, "Reading the file", "Keep fewer rows.")
        source.seek(0)
    return source.read() or ""  # an empty file has nothing to decode


def as_stream(data: bytes | str, encoding: str | None, record: Record) -> IO[str]:
    """The text, with any line ending as a newline."""
    if isinstance(data, str):
        utf8 = data.encode()
    elif encoding:
        utf8 = _decoded_as(encoding, data).encode()
    else:
        utf8 = _guessed_into_utf8(data, record)
    # A StringIO would take four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(utf8.rstrip(CTRL_Z)), "utf-8")


def _guessed_into_utf8(data: bytes, record: Record) -> bytes:
    from bs4 import UnicodeDammit  # slow to import

    guess = UnicodeDammit(data, user_encodings=ENCODINGS)
    text = str(guess.unicode_markup)
    encoding = str(guess.original_encoding)
    _require_text(text[:OPENING])
    if not encoding.startswith("utf"):
        note = f"Decoded the file as {encoding.capitalize()}. If names look garbled, {RECODE}."
        record.asides.append(note)
    return data if encoding == "utf-8" else text.encode()  # spares a copy of a large file


def _decoded_as(encoding: str, data: bytes) -> str:
    try:
        return data.decode(encoding)
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is unknown to Python.") from error
    except UnicodeError as error:
        raise ValueError(f"The file is no {encoding} text ({error}); {RECODE}.") from error


def _require_text(opening: str) -> None:
    if len(CONTROL.findall(opening)) > MOST_CONTROLS * len(opening):
        raise ValueError(
            "The file is neither text nor a workbook; it may be a picture or an archive. If it "
            "holds a table, as a gzip, Stata or Parquet file may, read it with pandas and pass the "
            "DataFrame. If it is text after all, pass its encoding."
        )
