"""Find the rows that summarise others. Arithmetic has to prove it: a label only raises a doubt."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array

TOTAL = re.compile(r"(?i)\b(?P<sub>sub[- ]?)?(totaa?l[es]?|sums?)\b|summe\b|gesamt\b|[合小]計")
JUST_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
STATISTIC = re.compile(  # each group is named for the method of pandas that computes it
    r"(?i)\s*(?:(?P<mean>mean|average|avg|mittelwert|moyenne)|(?P<median>median)"
    r"|(?P<min>min|minimum)|(?P<max>max|maximum)|(?P<std>sd|std?\.? ?(dev\.?)?)):?\s*"
)
ROUGHLY, EXACTLY = 1e-3, 1e-6  # the second allows for a sum in float32
Rows = list[int]


@np.errstate(all="ignore")
def summaries(frame: pd.DataFrame) -> tuple[Rows, Rows, Rows]:
    """The positions of proved summaries, of rows left in doubt, and of all that mention a total."""
    columns = [column for _, column in frame.items()]
    mentions, own = dict[int, re.Match](), dict[int, str]()
    for column in (c for c in (frame.index.to_series(), *columns) if c.dtype.kind == "O"):
        text = column.reset_index(drop=True).astype(str)
        labels = text[text.isin([word for word in text.unique() if is_label(str(word))])]
        mentions |= {row: match for row, label in labels.items() if (match := TOTAL.search(label))}
        own |= labels.drop_duplicates(keep=False).to_dict()  # no other row is called that
    numbers = [x.to_numpy(float) for x in columns if x.dtype.kind in "iuf"]
    numbers = [x for x in numbers if any(np.diff(x[-99:]) != 1)]  # row numbers apart
    rows, last = sorted(mentions), len(frame) - 1
    means, doubtful = _statistics(numbers, rows, own, last)
    if aside := means + doubtful:
        numbers = [np.where(np.isin(range(last + 1), aside), np.nan, x) for x in numbers]
        last = max({*range(last + 1)} - {*aside})
    subtotals = [bool(mentions[row]["sub"]) for row in rows]
    sums, unsure = _totals(numbers, rows, subtotals, last, own.get(last, ""))
    return sorted(means + sums), sorted(doubtful + unsure), rows


def is_label(cell: str) -> bool:
    return bool(TOTAL.search(cell) or STATISTIC.fullmatch(cell))


def _totals(
    numbers: list[Array], rows: Rows, subtotals: list[bool], last: int, own: str
) -> tuple[Rows, Rows]:
    exact = not any(abs(np.nansum(x[:last]) - x[last]) > EXACTLY * abs(x[last]) for x in numbers)
    if last < 2 or not (rows or exact):
        return [], []
    added, filled = _columns_added(numbers, rows), sum(~np.isnan(x[rows]) for x in numbers)
    proved = (added >= 2) & (2 * added >= filled)
    if rows and proved.all():
        return rows, []
    # One column is enough for a doubt where there is no other, or where the label is no brand.
    likely = proved | (added > 0) & np.logical_or(filled == 1, subtotals)
    if 2 * likely.sum() > len(rows) and rows != [last]:
        return [], rows
    [whole], [before] = _columns_added(numbers, [last]), _columns_added(numbers, [last - 1])
    long = [x for x in numbers if np.count_nonzero(~np.isnan(x[:last])) >= 5]
    exact &= (
        _columns_added(long, [last])[0] >= 2 and before < whole
    )  # in a series that doubles, every row is a sum
    if last >= 5 and (exact or (TOTAL.search(own) and (whole or added[-1]))):
        return [last], []
    return [], [last] if JUST_TOTAL.fullmatch(own) else []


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


def _statistics(
    numbers: list[Array], totals: Rows, own: dict[int, str], last: int
) -> tuple[Rows, Rows]:
    """Means and the like among the last rows, which may also hold a total."""
    end, proved = list(takewhile(own.get, range(last, 1, -1))), []
    named = {row: match for row in end if (match := STATISTIC.fullmatch(own[row]))}
    for row, match in named.items():
        shown = np.array([x[row] for x in numbers])
        true = np.array(
            [pd.Series(np.delete(x, end + totals)).agg(match.lastgroup) for x in numbers]
        )
        # A value rounded to a whole number, or to zero, is too easily met by chance.
        met = [abs(true.round(digits) - shown) < ROUGHLY * abs(shown) for digits in range(1, 12)]
        proved += [row] if 2 * np.any(met, axis=0).sum() > (abs(shown) > 0).sum() else []
    if [match[0].strip().lower() for match in named.values()] in (["min"], ["max"], ["sd"]):
        return [], proved  # alone, Max may be a person and SD a state
    return proved, [row for row in named if row not in proved]
