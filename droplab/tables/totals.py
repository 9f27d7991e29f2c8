"""Find the rows that summarise others. Arithmetic has to prove it: a label only raises a doubt."""

import re

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array

TOTAL = re.compile(r"(?i)\b(sub)?(totaa?l[es]?|sums?)\b|summe\b|gesamt\b|[合小]計")
SUBTOTAL = re.compile(r"(?i)\bsub[- ]?total")
JUST_TOTAL = re.compile(r"(?i)^\s*(grand )?totals?:?\s*$")
STATISTIC = re.compile(  # each group is named for the method of pandas that computes it
    r"(?i)^\s*((?P<mean>mean|average|avg|mittelwert|moyenne)|(?P<median>median)"
    r"|(?P<min>min(imum)?)|(?P<max>max(imum)?)|(?P<std>sd|std?\.? ?(dev\.?)?)):?\s*$"
)
NAME = re.compile(r"(?i)^\s*(min|max|sd)\s*$")  # alone, Max may be a person and SD a state
ROUGHLY, EXACTLY = 1e-3, 1e-6  # the second allows for a sum in float32
Rows = list[int]


def summaries(frame: pd.DataFrame) -> tuple[Rows, Rows]:
    """The positions of the rows that are proved to be summaries, and of those left in doubt."""
    proved, doubtful = _statistics(frame)
    rest = np.delete(np.arange(len(frame)), proved + doubtful)
    with np.errstate(all="ignore"):
        sums, unsure = _totals(frame.iloc[rest]) if len(rest) > 2 else ([], [])
    return sorted([*proved, *rest[sums].tolist()]), sorted([*doubtful, *rest[unsure].tolist()])


def labelled(frame: pd.DataFrame, pattern: re.Pattern = TOTAL) -> Rows:
    found = np.zeros(len(frame), bool)
    for column in _text(frame):
        found |= column.isin([w for w in column.unique() if pattern.search(str(w))]).to_numpy()
    return np.flatnonzero(found).tolist()


def _totals(frame: pd.DataFrame) -> tuple[Rows, Rows]:
    numbers = [x.to_numpy(float) for x in _numbers(frame)]
    rows, last = labelled(frame), len(frame) - 1
    exact = not any(abs(np.nansum(x[:-1]) - x[-1]) > EXACTLY * abs(x[-1]) for x in numbers)
    if not (rows or exact):
        return [], []
    added, filled = _columns_added(numbers, rows), sum(~np.isnan(x[rows]) for x in numbers)
    proved = (added >= 2) & (2 * added >= filled)
    if rows and proved.all():
        return rows, []
    # One column is enough for a doubt where there is no other, or where the label is no brand.
    likely = proved | (added > 0) & ((filled == 1) | np.isin(rows, labelled(frame, SUBTOTAL)))
    if 2 * likely.sum() > len(rows) and rows != [last]:
        return [], rows
    [whole], [before] = _columns_added(numbers, [last]), _columns_added(numbers, [last - 1])
    exact &= whole >= 2 and before < whole  # in a series that doubles, every row is a sum
    if last >= 5 and (exact or (_own_label(frame, last, TOTAL) and (whole or added[-1]))):
        return [last], []
    return [], [last] if _own_label(frame, last, JUST_TOTAL) else []


def _columns_added(numbers: list[Array], rows: Rows) -> np.ndarray:
    """In how many columns each row adds up those since the previous one, or all others above."""
    counts = np.zeros((2, len(rows)), int)
    for x in numbers:
        terms = np.where(np.isnan(x), 0, x)
        terms[rows] = 0
        since = np.add.reduceat([terms, terms != 0], [0, *rows], axis=1)[:, :-1]
        sums, nonzero = np.stack([since, since.cumsum(axis=1)], axis=1)
        counts += (nonzero >= 2) & (abs(sums - x[rows]) < ROUGHLY * abs(x[rows]))
    return counts.max(axis=0)


def _statistics(frame: pd.DataFrame) -> tuple[Rows, Rows]:
    """Means and the like among the last rows, which may also hold a total."""
    names, end = {}, len(frame)
    while end > max(2, len(frame) - 10):
        if match := _own_label(frame, end - 1, STATISTIC):
            names[end - 1] = next(name for name, said in match.groupdict().items() if said)
        elif not _own_label(frame, end - 1, TOTAL):
            break
        end -= 1
    proved = []
    for row, name in names.items():
        data = np.delete(np.arange(end), labelled(frame.iloc[:end]))
        pairs = [(x.iloc[data].agg(name), x.iloc[row]) for x in _numbers(frame)]
        # A value rounded to a whole number, or to zero, is too easily met by chance.
        met = [
            any(abs(round(true, digits) - shown) < ROUGHLY * abs(shown) for digits in range(1, 12))
            for true, shown in pairs
            if abs(shown) > 0
        ]
        proved += [row] if 2 * sum(met) > len(met) else []
    if len(names) == 1 and _own_label(frame, min(names), NAME):
        return [], proved
    return proved, [row for row in names if row not in proved]


def _own_label(frame: pd.DataFrame, row: int, pattern: re.Pattern) -> re.Match | None:
    for column in _text(frame):
        match = pattern.search(str(cell := column.iloc[row]))
        if match and column.isin([cell]).sum() == 1:
            return match
    return None


def _text(frame: pd.DataFrame) -> list[pd.Series]:
    columns = [frame.index.to_series(), *(column for _, column in frame.items())]
    return [column for column in columns if column.dtype.kind == "O"]


def _numbers(frame: pd.DataFrame) -> list[pd.Series]:
    """Without row numbers."""
    return [x for _, x in frame.items() if x.dtype.kind in "iuf" and any(np.diff(x.tail(99)) != 1)]
