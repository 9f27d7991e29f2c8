"""What one cell holds: a number, a word or a gap."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from math import isnan, nan
from numbers import Real
from typing import NamedTuple

import pandas as pd

from droplab.tables.record import Record

SHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
#: The usual words for a gap, in any column.
MISSING = {"NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "null", "?"} | SHEET_ERRORS
#: Among numbers there are more, and any letter case will do. Among words "None" can be a level.
NO_NUMBER = MISSING | {"None", "NaT", "n.a.", "missing", ".", "..", "-", "--"}
_FOLDED_GAPS = {"", *(word.lower() for word in NO_NUMBER)}

# The units whose numbers are converted. Any other unit is only removed.
PERCENT = "%"
DAYS = "days"
TRUTH = "truth values"

#: Typeset dashes, full-width marks and thin spaces as their plain twins; zero-width spaces go.
_TYPOGRAPHY = str.maketrans("−–—－．，％’\xa0\u202f\u2009", "----.,%'   ", "\u200b")
#: The usual cell, such as -12 or 3.25. Not 1.234, where the point may separate thousands.
_PLAIN = re.compile(r"-?(\d+(\.(\d\d?|\d{4,}))?|0\.\d+)")
_DURATION = re.compile(r"-?\d{1,5} days?( \+?\d\d:\d\d:\d\d(\.\d+)?)?")  # as pandas writes one
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")  # (2.5) or 2.5-
_MONEY_OR_PERCENT = re.compile(r"^(?:eur|usd|gbp|chf)|(?:eur|usd|gbp|chf|%)$|r?\$|[€£¥₹₩₽]")

#: For each decimal mark, the mark that may then stand between thousands.
THOUSANDS = {".": ",", ",": "."}


def _number_pattern(mark: str) -> re.Pattern[str]:
    sign = rf"[+-]? ?(?=[{mark}]?\d)"  # with a digit ahead, as all that follows is optional
    in_threes = rf"[1-9]\d{{0,2}}([{THOUSANDS[mark]} ']\d{{3}})+"  # 1,234,567 or 1 234 567
    in_lakhs = r"\d\d?(,\d\d)+,\d{3}"  # 12,34,567
    fraction = rf"([{mark}]\d*)?"
    exponent = r"(e[+-]?\d+)?"
    infinite = "[+-]?(inf|infinity)"
    return re.compile(rf"{sign}(\d*|{in_threes}|{in_lakhs}){fraction}{exponent}|{infinite}")


_NUMBER = {mark: _number_pattern(mark) for mark in THOUSANDS}


class Spelling(NamedTuple):
    """A cell's value under each decimal mark; NaN where it spells no number with that mark."""

    point: float
    comma: float
    unit: str = ""


def spelled(cell: object) -> Spelling:
    """Read a cell both ways, since only its column can tell which is right.

    >>> spelled("1.234 €")
    Spelling(point=1.234, comma=1234.0, unit='€')
    """
    if isinstance(cell, str) and _PLAIN.fullmatch(cell):  # many times as fast as the rest
        value = float(cell)
        return Spelling(value, nan if "." in cell else value)
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return Spelling(float(cell), float(cell))
    text = folded(cell)
    if text == "true":
        return Spelling(1.0, 1.0, TRUTH)
    if text == "false":
        return Spelling(0.0, 0.0, TRUTH)
    if isinstance(cell, timedelta) or _DURATION.fullmatch(text):
        days = pd.Timedelta(text) / pd.Timedelta(days=1)
        return Spelling(days, days, DAYS)
    return _amount(text)


def _amount(text: str) -> Spelling:
    text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text)
    unit = "".join(_MONEY_OR_PERCENT.findall(text)).upper()
    digits = _MONEY_OR_PERCENT.sub("", text).strip()
    point = _value(digits, ".")
    comma = _value(digits, ",")
    if unit == PERCENT:
        return Spelling(point / 100, comma / 100, unit)
    return Spelling(point, comma, unit)


def _value(digits: str, mark: str) -> float:
    if not _NUMBER[mark].fullmatch(digits) or digits.count(mark) > 1:
        return nan
    ungrouped = re.sub(f"[{THOUSANDS[mark]} ']", "", digits)
    return float(ungrouped.replace(",", "."))


def is_currency(unit: str) -> bool:
    return unit != PERCENT and bool(_MONEY_OR_PERCENT.fullmatch(unit.lower()))


def folded(cell: object) -> str:
    return str(cell).translate(_TYPOGRAPHY).strip().lower()


def is_number(cell: object) -> bool:
    if isinstance(cell, str) and _PLAIN.fullmatch(cell):
        return True
    spelling = spelled(cell)
    return not (isnan(spelling.point) and isnan(spelling.comma))


def is_word(cell: object) -> bool:
    """Whether a cell is neither a number nor one of the usual gaps."""
    return not is_number(cell) and folded(cell) not in _FOLDED_GAPS


def is_usual_gap(cell: str) -> bool:
    return cell == "" or cell in MISSING


def count_numbers(cells: Iterable[object]) -> int:
    return sum(1 for cell in cells if is_number(cell))


def count_words(cells: Iterable[object]) -> int:
    return sum(1 for cell in cells if is_word(cell))


def gap_words(record: Record, usual: Iterable[str] = MISSING) -> set[str]:
    """The empty cell, with the user's `na` if there is one, or else with the `usual` words."""
    words = usual if record.na is None else record.na
    return {"", *(str(word).strip() for word in words)}


def as_word(cell: object) -> str:
    """A cell as the name of a level: without stray spaces, and with 2.0 as 2."""
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def loosely(cell: object) -> str:
    """The same for any two cells that differ only in letter case, spacing or typography."""
    return unicodedata.normalize("NFKC", as_word(cell)).casefold()
