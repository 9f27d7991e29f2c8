"""Decide which number, if any, the cells of a column spell."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from math import isnan, nan
from numbers import Real
from typing import NoReturn

import numpy as np
import pandas as pd

from droplab.tables.record import Record

MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "null", "?", "#N/A", "#DIV/0!"}
MISSING |= {"#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Among numbers these are gaps too, in any letter case; among words they can be a level.
NO_NUMBER = MISSING | {"None", "NaT", "n.a.", "missing", ".", "..", "-", "--"}
GAPS = {word.lower() for word in NO_NUMBER}
TYPOGRAPHY = str.maketrans("−–—－．，％’\xa0\u202f\u2009", "----.,%'   ", "\u200b")
PLAIN = re.compile(r"-?(\d+(\.(\d\d?|\d{4,}))?|0\.\d+)")
DURATION = re.compile(r"-?\d{1,5} days?( \+?\d\d:\d\d:\d\d(\.\d+)?)?")  # as pandas writes one
UNIT = re.compile(r"^(?:eur|usd|gbp|chf)|(?:eur|usd|gbp|chf|%)$|r?\$|[€£¥₹₩₽]")
SPELLING = {
    mark: re.compile(
        rf"[+-]? ?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d\d?(,\d\d)+,\d{{3}})"
        rf"([{mark}]\d*)?(e[+-]?\d+)?|[+-]?(inf|infinity)"
    )
    for mark, group in (".,", ",.")
}
RECODED = {
    "%": "percentages as fractions",
    "days": "durations as numbers of days",
    "truth values": "true as 1 and false as 0",
}


def spelled(cell: object) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit."""
    if isinstance(cell, str) and PLAIN.fullmatch(cell):  # the usual cell, many times as fast
        return float(cell), nan if "." in cell else float(cell), ""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return float(cell), float(cell), ""
    text = folded(cell)
    if text in ("true", "false"):
        return float(text == "true"), float(text == "true"), "truth values"
    if isinstance(cell, timedelta) or DURATION.fullmatch(text):
        days = pd.Timedelta(text) / pd.Timedelta(days=1)
        return days, days, "days"
    text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)  # as accountants write negatives
    unit = "".join(UNIT.findall(text)).upper()
    text = UNIT.sub("", text).strip()
    point, comma = (
        float(re.sub(f"[{group} ']", "", text).replace(",", ".")) / (100 if unit == "%" else 1)
        if SPELLING[mark].fullmatch(text) and text.count(mark) < 2
        else nan
        for mark, group in (".,", ",.")
    )
    return point, comma, unit


def folded(cell: object) -> str:
    return str(cell).translate(TYPOGRAPHY).strip().lower()


def is_number(cell: object) -> bool:
    return not all(map(isnan, spelled(cell)[:2]))


def is_word(cell: object) -> bool:
    return not is_number(cell) and folded(cell) not in GAPS


def gap_words(record: Record, usual: Iterable[str] = MISSING) -> set[str]:
    return {"", *(str(word).strip() for word in (usual if record.na is None else record.na))}


def sample(column: pd.Series, record: Record) -> list[object]:
    """Up to 400 of the cells that are no gaps, from the whole length of a column."""
    present = column[~column.isin(gap_words(record))].dropna()
    return present.iloc[:: len(present) // 400 + 1].tolist()


def observe(cells: Sequence[object], record: Record) -> set[str]:
    """Record a column's words for gaps and the decimal marks that it settles; return the marks.

    The mark ";" stands for any sign that points separate thousands.
    """
    marks: set[str] = set()
    for cell in cells:
        point, comma, _ = spelled(cell)
        if isnan(point) != isnan(comma):
            marks.update("." if isnan(comma) else ",;" if "." in str(cell) else ",")
    record.marks = sorted({*record.marks, *marks})
    words = (cell for cell in cells if isinstance(cell, str))
    record.gaps = sorted({*record.gaps, *NO_NUMBER.intersection(words)} - {""})
    return marks


def holds_numbers(column: pd.Series, record: Record) -> bool:
    """Whether the numbers in a column are at least as many as the words."""
    if column.dtype != object:
        return column.dtype.kind in "iufc"
    cells = sample(column, record)
    if 2 * len(set(map(str, cells))) <= len(cells) and all(
        isinstance(cell, str) and cell.endswith(("day", "days")) for cell in cells
    ):
        return False  # "7 days" and "14 days" over and over are the levels of an experiment
    return sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))


def as_numbers(column: pd.Series, record: Record) -> pd.Series:
    """A column that `holds_numbers`, as floats; or an error that names the cell in the way."""
    codes, cells = pd.factorize(column.to_numpy(object, na_value=""))
    gaps = set(map(folded, gap_words(record, NO_NUMBER)))
    point, comma, units = map(np.array, zip(*map(spelled, cells), strict=True))
    unread = np.isnan(point) & np.isnan(comma)
    written = ~unread
    unread[unread] = [folded(cell) not in gaps for cell in cells[unread]]
    if unread.any():
        na = record.pass_na(add=[str(cells[unread][0]).strip()])
        refuse(column, unread[codes], f"which is not a number. If it means missing, {na}")
    mark = "," if np.isnan(comma)[codes].sum() < np.isnan(point)[codes].sum() else "."
    unsure = written & (point != comma)
    if unsure.any() and (np.isnan(point) == np.isnan(comma)).all():
        k = unsure.argmax()
        if not (mark := record.decimal or _usual_mark(cells[k], record.marks)):
            remedy = f'For {point[k]:g}, pass decimal="."; for {comma[k]:g}, pass decimal=","'
            refuse(column, unsure[codes], f"which is ambiguous. {remedy}")
    values, group = (comma, ".") if mark == "," else (point, ",")
    if (other := written & np.isnan(values)).any():
        refuse(column, other[codes], "which has another decimal mark than the rest")
    unit = str(next(filter(None, units), ""))
    counted = written & (values != 0) if unit in RECODED else units != ""  # $ may go unsaid
    if (other := counted & (units != unit)).any():
        refuse(column, other[codes], f"while other cells are in {unit}, and a column has one unit")
    text = "".join(cell for cell in cells[written] if isinstance(cell, str))
    steps = {
        "decimal commas": mark == "," and "," in text,
        f"{group!r} between thousands": group in text,
        RECODED.get(unit, f"{unit} removed"): unit != "",
    }
    record.recoded[str(column.name)] = " and ".join(step for step in steps if steps[step])
    return pd.Series(values[codes], column.index, name=column.name)


def _usual_mark(cell: str, marks: list[str]) -> str:
    """The decimal mark of a cell such as 1.234, going by the other columns; "" if unsure."""
    if "." in marks:
        return "" if "," in marks else "."
    if "," in marks:
        return "," if "," in cell or ";" in marks else ""
    return "." if "." in cell and ";" not in marks else ""


def refuse(column: pd.Series, faulty: np.ndarray, why: str) -> NoReturn:
    first = int(faulty.argmax())
    raise ValueError(
        f"Column {column.name!r} holds {str(column.iloc[first]).strip()!r:.60} "
        f"{place(column.index, first)}, {why}. You can also correct it, or do without the column."
    )


def place(index: pd.Index, first: int, *others: int) -> str:
    more = f" and {len(others)} more" if others else ""
    return f"{'on line' if index.name == 'line' else 'in row'} {index[first]}{more}"
