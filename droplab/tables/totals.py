"""Find the rows that summarise others. Arithmetic has to prove it: a label only raises a doubt."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, Flags, Integers

Positions = list[int]

TOTAL = re.compile(r"(?i)\b(?P<sub>sub[- ]?)?(totaa?l[es]?|sums?)\b|summe\b|gesamt\b|[合小]計")
JUST_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
STATISTIC = re.compile(  # each group is named for the method of pandas that computes it
    r"(?i)\s*(?:(?P<mean>mean|average|avg|mittelwert|moyenne)|(?P<median>median)"
    r"|(?P<min>min|minimum)|(?P<max>max|maximum)|(?P<std>sd|std?\.? ?(dev\.?)?)):?\s*"
)
ALSO_NAMES = ("min", "max", "sd")  # alone, Max may be a person and SD a state

ROUGHLY = 1e-3  # relative: a labelled summary may have been rounded
EXACTLY = 1e-6  # relative: one without a label may only have been added up in float32
LEAST_TERMS = 2  # a sum of one term is a repeated row
LEAST_COLUMNS = 2  # one column may add up by chance
LEAST_ROWS_ABOVE = 5  # fewer small numbers add up by chance, even in two columns
ROW_NUMBERS_SAMPLED = 99  # the last values of a column show whether it just counts the rows
#: The decimals to which a statistic may be rounded. A whole number is too easily met by chance.
DECIMALS = range(1, 12)


class Summaries(NamedTuple):
    proved: Positions
    doubtful: Positions
    mentions: Positions  # every row whose label mentions a total, whatever its numbers


class _Verdict(NamedTuple):
    proved: Positions
    doubtful: Positions


class _Labels(NamedTuple):
    totals: dict[int, re.Match]  # by position, each mention of a total
    unique: dict[int, str]  # by position, a summary's label that no other row has, unlike a brand


def is_label(cell: str) -> bool:
    return bool(TOTAL.search(cell) or STATISTIC.fullmatch(cell))


@np.errstate(all="ignore")
def summaries(frame: pd.DataFrame) -> Summaries:
    labels = _labels(frame)
    numbers = _columns_of_numbers(frame)
    last = len(frame) - 1
    statistics = _statistics(numbers, labels, last)
    set_aside = statistics.proved + statistics.doubtful
    if set_aside:  # a total above or below a mean does not include it
        is_aside = np.isin(np.arange(len(frame)), set_aside)
        numbers = [np.where(is_aside, np.nan, column) for column in numbers]
        last = int(np.flatnonzero(~is_aside)[-1])
    totals = _totals(numbers, labels, last)
    return Summaries(
        proved=sorted(statistics.proved + totals.proved),
        doubtful=sorted(statistics.doubtful + totals.doubtful),
        mentions=sorted(labels.totals),
    )


def _labels(frame: pd.DataFrame) -> _Labels:
    found = _Labels(totals={}, unique={})
    for column in (frame.index.to_series(), *(column for _, column in frame.items())):
        if column.dtype.kind != "O":
            continue
        text = column.reset_index(drop=True).astype(str)
        labels = text[text.isin([word for word in text.unique() if is_label(str(word))])]
        found.unique.update(labels.drop_duplicates(keep=False).to_dict())
        for position, label in labels.items():
            match = TOTAL.search(label)
            if match:
                found.totals[position] = match
    return found


def _columns_of_numbers(frame: pd.DataFrame) -> list[Array]:
    """Without any row numbers, which count on past a total."""
    columns = [column.to_numpy(float) for _, column in frame.items() if column.dtype.kind in "iuf"]
    return [column for column in columns if (np.diff(column[-ROW_NUMBERS_SAMPLED:]) != 1).any()]


def _totals(numbers: list[Array], labels: _Labels, last: int) -> _Verdict:
    """The rows that mention a total are judged together. Failing that, the last is judged alone."""
    if last < LEAST_TERMS:
        return _Verdict([], [])
    if labels.totals:
        verdict = _labelled_totals(numbers, labels, last)
        if verdict.proved or verdict.doubtful:
            return verdict
    if last >= LEAST_ROWS_ABOVE and (
        _is_exact_sum(numbers, last) or _is_total_in_some_column(numbers, labels, last)
    ):
        return _Verdict(proved=[last], doubtful=[])
    if JUST_TOTAL.fullmatch(labels.unique.get(last, "")):
        return _Verdict(proved=[], doubtful=[last])
    return _Verdict([], [])


def _labelled_totals(numbers: list[Array], labels: _Labels, last: int) -> _Verdict:
    """All are proved if each adds up in half its columns, and in doubt if most are likely to."""
    rows = sorted(labels.totals)
    added = _columns_added(numbers, rows)
    filled = np.count_nonzero([~np.isnan(column[rows]) for column in numbers], axis=0)
    proved = (added >= LEAST_COLUMNS) & (2 * added >= filled)
    if proved.all():
        return _Verdict(proved=rows, doubtful=[])
    # One column is enough for a doubt where there is no other, or where the label is no brand.
    is_subtotal = np.array([bool(labels.totals[row]["sub"]) for row in rows])
    likely = proved | ((added > 0) & ((filled == 1) | is_subtotal))
    if 2 * np.count_nonzero(likely) > len(rows) and rows != [last]:
        return _Verdict(proved=[], doubtful=rows)
    return _Verdict([], [])


def _is_exact_sum(numbers: list[Array], last: int) -> bool:
    """Whether the last row is the sum of the others in every column. That needs no label."""
    for column in numbers:
        if abs(np.nansum(column[:last]) - column[last]) > EXACTLY * abs(column[last]):
            return False
    well_filled = [
        column
        for column in numbers
        if np.count_nonzero(~np.isnan(column[:last])) >= LEAST_ROWS_ABOVE
    ]
    if _columns_totalled_by(well_filled, last) < LEAST_COLUMNS:
        return False
    # In a series that doubles, the row before is such a sum too.
    return _columns_totalled_by(numbers, last - 1) < _columns_totalled_by(numbers, last)


def _is_total_in_some_column(numbers: list[Array], labels: _Labels, last: int) -> bool:
    """Whether a last row with a label of its own, such as "Total sales", adds up anywhere."""
    if not TOTAL.search(labels.unique.get(last, "")):
        return False
    beside_other_totals = _columns_added(numbers, sorted(labels.totals))[-1]
    return bool(beside_other_totals > 0) or _columns_totalled_by(numbers, last) > 0


def _columns_totalled_by(numbers: list[Array], row: int) -> int:
    """In how many columns one row adds up all those above it."""
    return int(_columns_added(numbers, [row])[0])


def _columns_added(numbers: list[Array], rows: Positions) -> Integers:
    """In how many columns each of `rows` adds up others, either as a subtotal or as a total.

    A subtotal adds the block since the previous of `rows`, and a total all the blocks above it.
    """
    as_subtotal = np.zeros(len(rows), int)
    as_total = np.zeros(len(rows), int)
    block_starts = [0, *rows]
    for column in numbers:
        terms = np.where(np.isnan(column), 0, column)
        terms[rows] = 0
        sums = np.add.reduceat(terms, block_starts)[:-1]
        counts = np.add.reduceat(np.where(terms == 0, 0, 1), block_starts)[:-1]
        as_subtotal[_add_up(sums, counts, column[rows])] += 1
        as_total[_add_up(sums.cumsum(), counts.cumsum(), column[rows])] += 1
    return np.maximum(as_subtotal, as_total)


def _add_up(sums: Array, nonzero_terms: Integers, shown: Array) -> Flags:
    return (nonzero_terms >= LEAST_TERMS) & _roughly(sums, shown)


def _roughly(true: Array, shown: Array) -> Flags:
    """Never where zero is shown: rows of zeros prove nothing."""
    return abs(true - shown) < ROUGHLY * abs(shown)


def _statistics(numbers: list[Array], labels: _Labels, last: int) -> _Verdict:
    """Means and the like among the labelled rows at the end, which may also hold a total."""
    ending = []
    for row in range(last, LEAST_TERMS - 1, -1):
        if row not in labels.unique:
            break
        ending.append(row)
    no_data = ending + sorted(labels.totals)
    proved = []
    unproved = []
    names = []
    for row in ending:
        match = STATISTIC.fullmatch(labels.unique[row])
        if match is None:
            continue
        names.append(match[0].strip().lower())
        if _is_statistic(str(match.lastgroup), numbers, row, no_data):
            proved.append(row)
        else:
            unproved.append(row)
    if len(names) == 1 and names[0] in ALSO_NAMES:
        return _Verdict(proved=[], doubtful=proved)
    return _Verdict(proved, doubtful=unproved)


def _is_statistic(method: str, numbers: list[Array], row: int, no_data: Positions) -> bool:
    """Whether most of a row's numbers, zeros apart, are that statistic of their columns."""
    shown = np.array([column[row] for column in numbers])
    true = np.array([pd.Series(np.delete(column, no_data)).agg(method) for column in numbers])
    met = np.any([_roughly(true.round(decimals), shown) for decimals in DECIMALS], axis=0)
    return bool(2 * np.count_nonzero(met) > np.count_nonzero(abs(shown) > 0))
