"""Decide which number, if any, the cells of a column spell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isnan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from droplab.arguments import Array
from droplab.tables.record import Record

MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "null", "?", "#N/A", "#DIV/0!"}
MISSING |= {"#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Among numbers these are gaps too; among words they can be a level.
NO_NUMBER = {*map(str.lower, MISSING), "none", "n.a.", "missing", ".", "..", "-", "--"}
TRUTH = {"true": 1.0, "false": 0.0}
TYPOGRAPHY = str.maketrans("−–—－．，％’\xa0\u202f\u2009", "----.,%'   ", "\u200b")
UNIT = re.compile(r"^(?:EUR|USD|GBP|CHF)|(?:EUR|USD|GBP|CHF|%)$|R?\$|[€£¥₹₩₽]")
NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
UNSURE = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")
YEAR = re.compile(r"\s*(1[7-9]|2[01])\d\d(\.0)?\s*")
SPELLING = {
    mark: re.compile(
        rf"[+-]? ?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d\d?(,\d\d)+,\d{{3}})"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
    )
    for mark, group in (".,", ",.")
}
# Signs of a file's convention: the decimal marks that it shows, and this one for 1.234 = 1234.
CONTINENTAL = "continental"


@dataclass
class Reading:
    """A column as numbers, or a fault: the first cell in the way, why, and the option to set."""

    values: Array
    signs: frozenset[str] = frozenset()
    note: str = ""
    fault: tuple[int, str, str] | None = None


def is_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return _native(cell)
    return bool(SPELLING["."].fullmatch(cell)) or not all(map(isnan, _spelled(cell)[:2]))


def is_word(cell: Any) -> bool:
    return not is_number(cell) and str(cell).strip().lower() not in NO_NUMBER


def gap_words(record: Record, usual: set[str] = MISSING) -> set[str]:
    return usual if record.na is None else {"", *(str(word).strip() for word in record.na)}


def gap_numbers(record: Record) -> list[float]:
    """The numbers in `na`, however they are spelled."""
    pairs = [_spelled(word)[:2] for word in gap_words(record, set())]
    return [b if isnan(a) or (record.decimal == "," and not isnan(b)) else a for a, b in pairs]


def as_numbers(cells: Sequence[Any], record: Record, last: bool) -> Reading | None:
    """None if most cells are words. Other columns settle 1.234 and 1,234 only at the `last` try."""
    if plain := _plain(cells, record, last):
        return plain
    gaps = {word.translate(TYPOGRAPHY).lower() for word in gap_words(record, NO_NUMBER)}
    sample = cells[:: len(cells) // 200 + 1]
    if all(is_word(cell) and str(cell).strip().lower() not in {*TRUTH, *gaps} for cell in sample):
        return None  # spares a long column of names the work below
    native = np.array([float(cell) if _native(cell) else np.nan for cell in cells])
    texts = np.array(["" if _native(c) or pd.isna(c) is True else str(c) for c in cells], object)
    codes, distinct = pd.factorize(texts)
    words = [text.translate(TYPOGRAPHY).strip().lower() for text in distinct]
    if set(words) - gaps and set(words) <= gaps | set(TRUTH):
        truth = np.array([TRUTH.get(word, np.nan) for word in words])[codes]
        if np.isnan(native).all():
            return Reading(truth, note="true as 1 and false as 0")
    written = np.array([word not in gaps for word in words])[codes]
    spelled = (_spelled("" if w in gaps else text) for w, text in zip(words, distinct, strict=True))
    point, comma, units = (np.array(part)[codes] for part in zip(*spelled, strict=True))
    unread = written & np.isnan(point) & np.isnan(comma)
    if 2 * unread.sum() > (written | ~np.isnan(native)).sum():
        return None
    mark = "," if np.isnan(comma).sum() < np.isnan(point).sum() else "."
    fits = ~np.isnan(point) & ~np.isnan(comma)
    differ = fits & (point != comma)
    settled = bool((np.isnan(point) != np.isnan(comma)).any())
    if differ.any() and not settled and not unread.any():
        row = int(differ.argmax())
        if not (mark := _convention(texts[row], record, last)):
            small, large = sorted([point[row], comma[row]], key=abs)
            why = (
                f"which is ambiguous: {point[row]:g} with decimal points, {comma[row]:g} with "
                f"decimal commas ({large:g} or {small:.4f} would be clear)"
            )
            return Reading(point, fault=(row, why, "decimal"))
    values = np.where(written, comma if mark == "," else point, native)
    if (wrong := written & np.isnan(values)).any():
        row = int(wrong.argmax())
        why = "is not a number" if unread[row] else "has another decimal mark than the rest"
        return Reading(values, fault=(row, f"which {why}", "na" * bool(unread[row])))
    used = list(pd.unique(units[units != ""]))
    counted = ~np.isnan(values) & (values != 0) if "%" in used else units != ""
    if used and (other := counted & (units != used[0])).any():
        why = f"while other cells are in {used[0]}, and a column has one unit"
        return Reading(values, fault=(int(other.argmax()), why, ""))
    group = "." if mark == "," else ","
    grouped = any(group in word for word in words if word not in gaps)
    notes = ["decimal commas"] * (mark == "," and any("," in word for word in words))
    notes += [f"{group!r} between thousands"] * grouped
    notes += ["percentages as fractions" if unit == "%" else f"{unit} removed" for unit in used]
    shown = [mark] + [CONTINENTAL] * (grouped and mark == ",") if settled else []
    return Reading(values, frozenset(shown), " and ".join(notes))


def _native(cell: Any) -> bool:
    return not isinstance(cell, str | bool) and isinstance(cell, Real | Decimal)


def _plain(cells: Sequence[Any], record: Record, last: bool) -> Reading | None:
    """The usual column, quickly: text with one decimal mark and no other signs."""
    try:
        cells = list(map(dict.fromkeys(gap_words(record), "nan").get, cells, cells))
        text = "\0".join(cells)
        mark = "," if "," in text else "."
        if "_" in text or (mark == "," and "." in text):  # float() would take 1_2 for 12
            return None
        sure = any(not UNSURE.fullmatch(cell) for cell in cells if mark in cell)
        if mark in text and not sure and _convention(mark, record, last) != mark:
            return None if last else Reading(np.empty(0), fault=(0, "undecided", ""))
        if mark == ",":
            cells = text.replace(",", ".").split("\0")
        values = np.array(cells, np.float64)
    except (TypeError, ValueError):
        return None
    return Reading(values, frozenset(mark * sure), "decimal commas" * (mark == ","))


def _spelled(text: str) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit."""
    text = text.translate(TYPOGRAPHY).strip()
    if negative := NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    unit = "".join(UNIT.findall(text))
    text = UNIT.sub("", text).strip()
    point, comma = (
        float(re.sub(f"[{group} ']", "", text).replace(",", ".")) / (100 if unit == "%" else 1)
        if SPELLING[mark].fullmatch(text) and text.count(mark) < 2
        else np.nan
        for mark, group in (".,", ",.")
    )
    return point, comma, unit


def _convention(cell: str, record: Record, last: bool) -> str:
    """The decimal mark of a cell such as 1.234: the user's, or the other columns'; else ""."""
    signs = set(record.signs)
    if record.decimal or not last or {".", ","} <= signs:
        return record.decimal or ""
    if "," in signs:
        return "," if "," in cell or CONTINENTAL in signs else ""
    return "." if "." in signs or ("." in cell and CONTINENTAL not in signs) else ""
