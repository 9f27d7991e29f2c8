"""Decide which number, if any, the cells of a column spell."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from math import isnan, nan
from numbers import Real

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
MEASURE = re.compile(r"[-−+]?[\d.,]*\d(\s[^\W\d]\S*|\s?°.?|[a-zµ]{1,3})")  # as in 39.1 mm
FEW = 20  # values with a unit that, over and over, are the levels of an experiment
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
    if len(present) > 400:
        present = present.iloc[np.sort(np.random.default_rng(0).choice(len(present), 400, False))]
    return present.tolist()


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
    words = {str(cell).strip() for cell in cells}
    few = len(words) <= min(FEW, max(3, len(cells) / 2), len(cells) - 1)
    ends = ("-", "+", " day", " days") if few else ("-", "+")  # 50-, 55- and 60+ are bands
    if all(isinstance(cell, str) and cell.strip().endswith(ends) for cell in cells):
        return False
    numbers = sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
    if numbers or (not few and _measure(cells) != ""):
        return True
    distinct = sample(pd.Series(column.unique(), dtype=object), record)
    return sum(map(is_word, distinct)) <= 10 < sum(map(is_number, distinct))


def _measure(cells: Sequence[object]) -> str:
    """The unit, unknown to `spelled`, that follows a number in nine cells of ten; or ""."""
    found = (MEASURE.fullmatch(str(cell).strip()) for cell in cells if is_word(cell))
    counts = Counter(match[1].strip() for match in found if match)
    numbers = sum(map(is_number, cells))
    for unit, count in counts.most_common(1):
        if count + numbers >= 0.9 * len(cells) and count > numbers:
            return unit
    return ""


def _without(unit: str, cell: object) -> object:
    return str(cell).strip().removesuffix(unit) if unit and is_word(cell) else cell


def as_numbers(column: pd.Series, record: Record) -> pd.Series:
    """A column that `holds_numbers`, as floats; or an error that names the cell in the way."""
    codes, cells = pd.factorize(column.to_numpy(object, na_value=""))
    gaps, measure = set(map(folded, gap_words(record, NO_NUMBER))), _measure(sample(column, record))
    spellings = (spelled(_without(measure, cell)) for cell in cells)
    point, comma, units = map(np.array, zip(*spellings, strict=True))
    unread = np.isnan(point) & np.isnan(comma)
    written = ~unread
    unread[unread] = [folded(cell) not in gaps for cell in cells[unread]]
    if unread.any():
        remedy = f"If it means missing, {record.pass_na(add=[str(cells[unread][0]).strip()])}"
        mostly = unread[codes].sum() > written[codes].sum()
        if (
            mostly or len(cells) <= min(FEW, max(4, len(column) / 2))
        ) and column.name != record.target:
            remedy = f"To use it as a level, pass levels={[*record.levels, column.name]}. {remedy}"
        refuse(column, unread[codes], f"which is not a number. {remedy}")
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
    unit = str(next(filter(None, units), measure))
    if measure:
        units = np.where([is_word(cell) for cell in cells], measure, units)
        unit = measure
    counted = written & (values != 0) if unit in RECODED or measure else units != ""
    if (other := counted & (units != unit)).any():
        refuse(column, other[codes], f"while other cells are in {unit}, and a column has one unit")
    text = "".join(cell for cell in cells[written] if isinstance(cell, str))
    steps = {
        "decimal commas": mark == "," and "," in text,
        f"{group!r} between thousands": group in text,
        RECODED.get(unit, f"{unit} removed"): unit != "",
    }
    how = " and ".join(step for step in steps if steps[step])
    record.written[str(column.name)] = mark if mark in text or group in text else "", unit, how
    return pd.Series(values[codes], column.index, name=column.name)


def value_of(cell: object, name: str, record: Record) -> float:
    """A cell's number, by the decimal mark and the unit of its column; NaN if it has none."""
    mark, unit, _ = record.written.get(name, ("", "", ""))
    point, comma, own = spelled(_without(unit, cell))
    if own not in ("", unit, "truth values"):
        return nan
    if point == comma or isnan(point + comma):
        return comma if isnan(point) else point
    mark = mark or record.decimal or _usual_mark(str(cell), record.marks)
    return {".": point, ",": comma, "": nan}[mark]


def lacks_unit(cell: object, unit: str) -> bool:
    if not isinstance(cell, str) or UNIT.fullmatch(unit.lower()) and unit != "%":
        return False
    point, comma, own = spelled(cell)
    return unit != "truth values" and is_number(cell) and not own and 0 not in (point, comma)


def _usual_mark(cell: str, marks: list[str]) -> str:
    """The decimal mark of a cell such as 1.234, going by the other columns; "" if unsure."""
    if "." in marks:
        return "" if "," in marks else "."
    if "," in marks:
        return "," if "," in cell or ";" in marks else ""
    return "." if "." in cell and ";" not in marks else ""


def refuse(column: pd.Series, faulty: np.ndarray, why: str, argument: str = "") -> None:
    first = int(faulty.argmax())
    of, part = (f" of {argument}", "row") if argument else ("", "column")
    raise ValueError(
        f"Column {column.name!r}{of} holds {str(column.iloc[first]).strip()!r:.60} "
        f"{place(column.index, first)}, {why}. You can correct it, or do without the {part}."
    )


def place(index: pd.Index, first: int, *others: int) -> str:
    more = f" and {len(others)} more" if others else ""
    return f"{'on line' if index.name == 'line' else 'in row'} {index[first]}{more}"
