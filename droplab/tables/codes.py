"""Find numbers that stand for a gap, such as -999."""

import re
from math import isfinite

import numpy as np

from droplab.tables.cells import spelled
from droplab.tables.record import Record

NINES = re.compile(r"-?9+[78]?|(-9+|9{3,})\.9+")  # 99, -998, -99.9; but 9.99 is a price
LONE_CODE_DIGITS = 3  # one 99 is more likely a measurement than one 999 is
MOST_CODES = 3  # surveys have one each for "refused", "don't know" and "not asked"
# A code lies outside the other values by so many times their span. A few distinct values say
# little about a column's range, so there it must lie much further out.
ENOUGH_VALUES = 10
SPANS_OUTSIDE_ENOUGH = 0.5
SPANS_OUTSIDE_FEW = 10
UNUSED_NUMBER = 1e30  # far from any data, and within float32


def suspects(values: np.ndarray) -> list[float]:
    """The values at a column's ends that look like codes, and lie far from the rest."""
    if not (_may_be_code(np.nanmin(values)) or _may_be_code(np.nanmax(values))):
        return []  # which spares sorting most columns
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    for size in range(MOST_CODES, 0, -1):
        for low in range(size + 1):  # so many from the low end, and the others from the high end
            high = len(distinct) - (size - low)
            if high - low < 2:  # the rest would have no span
                continue
            outer = [*range(low), *range(high, len(distinct))]
            alike = all(_looks_like_code(distinct[k], counts[k]) for k in outer)
            if alike and _far_outside(distinct[outer], distinct[low:high].astype(float)):
                return [_as_typed(value) for value in distinct[outer]]
    return []


def _may_be_code(value: float) -> bool:
    return _is_negative_whole(value) or str(value).lstrip("-").startswith("9")


def _is_negative_whole(value: float) -> bool:
    return value < 0 and value % 1 == 0


def _looks_like_code(value: float, count: int) -> bool:
    text = str(value).removesuffix(".0")
    in_nines = bool(NINES.fullmatch(text))
    if count > 1:
        return in_nines or _is_negative_whole(value)
    return in_nines and len(re.findall(r"\d", text)) >= LONE_CODE_DIGITS


def _far_outside(outer: np.ndarray, rest: np.ndarray) -> bool:
    distances = np.maximum(rest[0] - outer, outer - rest[-1])
    spans = SPANS_OUTSIDE_ENOUGH if len(rest) >= ENOUGH_VALUES else SPANS_OUTSIDE_FEW
    return distances.min() > spans * np.ptp(rest)


def _as_typed(value: float) -> float:
    if value % 1 == 0:
        return int(value)
    return float(str(value))  # -99.9, also from float32


def are_data(record: Record) -> bool:
    """Whether the user has ruled on codes, so that those which `na` does not list are data.

    A list of words alone, such as ["n.d."], says nothing about them.
    """
    if record.na is None:
        return False
    spellings = map(spelled, record.na)
    return not record.na or any(isfinite(s.point) or isfinite(s.comma) for s in spellings)


def pass_as_data(record: Record) -> str:
    """The remedy that makes suspects data, and keeps the words for gaps that the table needs."""
    if not record.gaps and not record.na:
        return record.pass_na()
    return f"{record.pass_na(add=[UNUSED_NUMBER])} (any unused number in the list will do)"
