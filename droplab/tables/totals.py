"""Find the rows that only summarise the rows above them.

Any row may equal a sum by chance. So a match is weighed by how seldom an observation would land
that close, and a label such as "Total" only lowers the bar.
"""

import re

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array

TOTAL = re.compile(r"(?i)tota+l|\bsum\b|summe\b|gesamt")
STATISTIC = re.compile(
    r"(?i)\s*(mean|average|avg|median|minimum|maximum|std?\.? ?(dev\.?)?"
    r"|(?P<or_a_name>min|max|sd)):?\s*"  # Max on its own may be a person, and SD a state
)
FIRST, LAST = 500, 10  # rows at either end that are checked even without a label


def summaries(frame: pd.DataFrame) -> list[int]:
    """The positions of subtotals, and of totals, means and the like at the end."""
    columns, n = [column for _, column in frame.items()], len(frame)
    numeric = [column.to_numpy(float) for column in columns if column.dtype.kind in "iuf"]
    if not numeric or n < 3:
        return []
    text = [column for column in (frame.index.to_series(), *columns) if column.dtype.kind == "O"]
    labelled = np.zeros(n, bool)
    for column in text:
        labelled |= column.isin([w for w in column.unique() if TOTAL.search(str(w))]).to_numpy()
    with np.errstate(all="ignore"):
        found = _by_arithmetic(numeric, labelled)

    def is_large(row: int) -> bool:
        return 2 * sum(x[row] > 0.9 * np.nansum(abs(x[:row])) for x in numeric) > len(numeric)

    # Other statistics go by their label, and so does a total of more rows than are shown.
    named, doubtful = [], False
    for row in reversed(range(max(2, n - LAST), n)):
        unique = [str(c.iloc[row]) for c in text if c.isin([c.iloc[row]]).sum() == 1]
        match = next(filter(None, map(STATISTIC.fullmatch, unique)), None)
        if not (match or row in found or (any(map(TOTAL.search, unique)) and is_large(row))):
            break
        named.append(row)
        doubtful = len(named) == 1 and bool(match and match["or_a_name"])
    return found if doubtful else sorted({*found, *named})


def _by_arithmetic(columns: list[Array], labelled: np.ndarray) -> list[int]:
    """Rows that add up those since the previous such row, or all above; or that average them."""
    n = len(labelled)
    rows = np.flatnonzero(labelled | (np.arange(n) < FIRST) | (np.arange(n) >= n - LAST))
    cells, labelled = np.transpose([x[rows] for x in columns]), labelled[rows]
    between = np.transpose([np.add.reduceat(np.where(np.isfinite(x), x, 0), rows) for x in columns])
    running, own = np.cumsum(between, axis=0) - between, np.where(np.isfinite(cells), cells, 0)
    filled = np.isfinite(cells).sum(axis=1)
    unit = 1e-6 * abs(cells)  # of each cell's last decimal place
    for place in 10.0 ** np.arange(-8, 1):
        unit[(abs(cells / place - np.round(cells / place)) < 1e-4) & (place > unit)] = place
    # Of each cell among the observations: a Cauchy density, since tables have outliers.
    distance = abs(own - np.median(own, axis=0))
    density = distance.mean(axis=0) / (distance.mean(axis=0) ** 2 + distance**2)
    # The chance that is accepted, shared out among the rows that are tried.
    bar = np.where(rows >= n - 2, 1e-4, 1e-5 / len(rows))
    bar[labelled] = 0.03 / max(1, labelled.sum())

    def chance(statistic: Array, terms: np.ndarray | int) -> Array:
        """That an observation comes as close; NaN if a cell misses by more than its rounding."""
        miss = abs(cells - statistic)
        close = miss <= 0.51 * unit * np.sqrt(terms)
        return np.where(close, np.fmin(1, np.maximum(unit, 2 * miss) * density), np.nan)

    def summarise(sums: Array, count: np.ndarray) -> np.ndarray:
        as_sum = chance(sums, count[:, None])
        as_either = np.fmin(as_sum, chance(sums / count[:, None], 1))
        matched = np.isfinite(as_either).sum(axis=1)
        # Means are evidence only if all match: a centre point is the mean of the factors alone.
        by_means = (rows >= n - LAST) & (matched == filled) & ~labelled
        evidence = np.nanprod(np.where(by_means[:, None], as_either, as_sum), axis=1)
        return (2 * matched >= filled) & (count > np.where(labelled, 0, 3)) & (evidence < bar)

    found: list[int] = []  # positions in `rows`
    start, before = 0, np.zeros(len(columns))
    while True:
        total = summarise(running - own[found].sum(axis=0), rows - len(found))
        hits = (rows >= start) & (total | summarise(running - before, rows - start))
        if not hits.any():
            return rows[found].tolist()
        found.append(k := int(hits.argmax()))
        start, before = rows[k] + 1, running[k] + own[k]
