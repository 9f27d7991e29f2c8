"""Find the rows that summarise others. Arithmetic has to prove it: a label only raises a doubt."""

import re

import numpy as np
import pandas as pd

from droplab.tables.cells import place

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


def summaries(frame: pd.DataFrame, totals: str | None) -> Rows:
    """The positions of the rows to leave out. Rows in doubt are refused, unless `totals` says."""
    if len(frame) < 3 or totals == "keep":
        return []
    with np.errstate(all="ignore"):
        proved, doubtful = _statistics(frame)
        rest = np.delete(np.arange(len(frame)), proved + doubtful)
        sums, unsure = _totals(frame.iloc[rest] if proved + doubtful else frame)
    if (doubtful := sorted(doubtful + rest[unsure].tolist())) and totals is None:
        raise ValueError(
            f"The label {place(frame.index, *doubtful)} speaks of a total, a mean or the like, but "
            'the numbers do not prove it one. To fit every row, pass totals="keep"; to leave such '
            'rows out, pass totals="drop".'
        )
    return sorted(proved + rest[sums].tolist() + doubtful) or (labelled(frame) if totals else [])


def labelled(frame: pd.DataFrame, pattern: re.Pattern = TOTAL) -> Rows:
    found = np.zeros(len(frame), bool)
    for column in _text(frame):
        found |= column.isin([w for w in column.unique() if pattern.search(str(w))]).to_numpy()
    return np.flatnonzero(found).tolist()


def _totals(frame: pd.DataFrame) -> tuple[Rows, Rows]:
    numbers, rows, last = _numbers(frame), labelled(frame), len(frame) - 1
    added, filled = _columns_added(numbers, rows), numbers.iloc[rows].count(axis=1).to_numpy()
    proved = (added >= 2) & (2 * added >= filled)
    if rows and proved.all():
        return rows, []
    # One column is enough for a doubt where there is no other, or where the label is no brand.
    likely = proved | (added > 0) & ((filled == 1) | np.isin(rows, labelled(frame, SUBTOTAL)))
    if 2 * likely.sum() > len(rows) and rows != [last]:
        return [], rows
    [whole], [before] = _columns_added(numbers, [last]), _columns_added(numbers, [last - 1])
    misses = (
        abs(x.iloc[last] - x.iloc[:last].sum()) / abs(x.iloc[last]) for _, x in numbers.items()
    )
    # In a series that doubles, the row before is just as much a sum.
    exact = whole >= 2 and before < whole and not any(miss > EXACTLY for miss in misses)
    if last >= 5 and (exact or (_own_label(frame, last, TOTAL) and (whole or added[-1]))):
        return [last], []
    return [], [last] if _own_label(frame, last, JUST_TOTAL) else []


def _columns_added(numbers: pd.DataFrame, rows: Rows) -> np.ndarray:
    """In how many columns each row adds up those since the previous one, or all others above."""
    counts = np.zeros((2, len(rows)), int)
    for x in (column.to_numpy(float) for _, column in numbers.items()):
        terms = np.where(np.isnan(x), 0, x)
        terms[rows] = 0
        since = [np.add.reduceat(part, [0, *rows])[:-1] for part in (terms, terms != 0)]
        for count, (sums, nonzero) in zip(counts, (since, np.cumsum(since, axis=1)), strict=True):
            count += (nonzero >= 2) & (abs(sums - x[rows]) < ROUGHLY * abs(x[rows]))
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
        numbers = _numbers(frame).reset_index(drop=True)
        true, shown = numbers[:end].drop(labelled(frame[:end])).agg(name), numbers.loc[row]
        close = [abs(true.round(k) - shown) < ROUGHLY * abs(shown) for k in (1, 2, 3, 4, 15)]
        proved += [row] if 2 * np.any(close, axis=0).sum() > (abs(shown) > 0).sum() else []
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


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Without row numbers."""
    numeric = frame.select_dtypes("number", exclude="complex")
    return numeric[[name for name, x in numeric.items() if (np.diff(x) != 1).any()]]
