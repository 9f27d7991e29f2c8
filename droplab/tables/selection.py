"""Choose the columns and rows of a tidy frame to fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Flags, as_list
from droplab.tables.columns import meaning, require_numbers, why_unusable
from droplab.tables.frames import detach, read
from droplab.tables.messages import listed, place
from droplab.tables.names import find
from droplab.tables.numeric import holds_numbers
from droplab.tables.record import Record

Names = Sequence[str] | None
Columns = dict[str, pd.Series]

MOSTLY_EMPTY = "mostly empty"
LEAST_ROWS = 2  # in one row, every column is constant
# Phrases that pick out, for `Record.causes`, the notes on gaps.
WORDS_AS_GAPS = "as missing"
ROWS_DROPPED = "Dropped"


class Selection(NamedTuple):
    table: pd.DataFrame  # the response, any labels of groups, and the features
    complete: Flags  # which rows of the frame it holds


class _Roles(NamedTuple):
    needed: list[str]  # the response, and any labels of groups
    chosen: list[str] | None  # the features, if the user named them


class _Survey(NamedTuple):
    table: pd.DataFrame  # the `meaning` of every column, on every row
    used: list[str]  # the columns whose gaps cost rows
    unusable: dict[str, str]  # the columns that are no features, each with the reason
    complete: Flags  # the rows with no gap in a used column


def numeric_columns(frame: pd.DataFrame) -> list[str]:
    """The names of the columns that could be the response: numbers that vary, and no row labels.

    >>> numeric_columns(pd.DataFrame({"name": ["a", "b"], "dose": [1.5, 2], "year": [2020, 2020]}))
    ['dose']
    """
    frame, record = detach(read(frame))
    numeric = (name for name in frame if holds_numbers(frame[name], record))
    return [name for name in numeric if not why_unusable(frame[name], record)]


def left_out(
    frame: pd.DataFrame, target: str, features: Names = None, groups: str | None = None
) -> dict[str, str]:
    """The columns that are no features on the rows that would be fitted, each with the reason.

    >>> left_out(pd.DataFrame({"id": [1, 2, 3], "dose": [1.5, 2, 4], "y": [5, 7, 8]}), "y")
    {'id': 'row numbers'}
    """
    frame, record = detach(read(frame, groups=groups))
    roles = _roles(frame, target, features, groups, record)
    return _survey(frame, roles, record).unusable


def select(
    frame: pd.DataFrame, target: str, features: Names, group: str | None, drop: bool, record: Record
) -> Selection:
    """What to fit. Incomplete rows are left out if `drop`, and are otherwise refused."""
    if len(frame) < LEAST_ROWS or frame.empty:
        raise ValueError(f"The table has shape {frame.shape}; it needs two or more rows of data.")
    roles = _roles(frame, target, features, group, record)
    if roles.chosen is not None:
        frame = frame[roles.needed + roles.chosen]
    survey = _survey(frame, roles, record)
    _require_response(survey.table[record.target], record)
    for name in survey.used:
        if survey.table[name].dtype != "category":
            require_numbers(frame[name], record)
    if not drop:
        _require_no_gaps(survey, record)
    table = _complete_rows(survey, record)
    _report_unusable(survey.unusable, roles, record)
    kept = [name for name in survey.used if name not in survey.unusable]
    if len(kept) == len(roles.needed):
        raise ValueError(
            f"No features are left.{record.causes()} The table needs a column of numbers or "
            "levels beside the response."
        )
    return Selection(table[kept], survey.complete)


def _roles(
    frame: pd.DataFrame, target: str, features: Names, groups: str | None, record: Record
) -> _Roles:
    record.target = find("target=", target, frame.columns, record)
    labels = [find("groups=", name, frame.columns, record) for name in as_list(groups)]
    chosen = [find("features=", name, frame.columns, record) for name in as_list(features)]
    if record.target in labels:
        raise ValueError(f"groups={groups!r} is the target. Name a column of labels.")
    if record.target in chosen:
        raise ValueError(f"features holds the target column {record.target!r}. Remove it.")
    if labels and labels[0] in chosen:
        raise ValueError(f"features holds the groups column {labels[0]!r}. Remove it.")
    needed = [record.target, *labels]
    if features is None:
        return _Roles(needed, None)
    return _Roles(needed, list(dict.fromkeys(chosen)))


def _survey(frame: pd.DataFrame, roles: _Roles, record: Record) -> _Survey:
    """Judge each column on all rows, and again on the complete ones."""
    named = set(roles.chosen or ())
    others = list(frame.columns.drop(roles.needed))
    columns = {name: meaning(frame[name], record, name in named) for name in roles.needed + others}
    reasons = {name: why_unusable(columns[name], record, name in named) for name in others}
    for name in _usable(others, reasons):
        if name not in named and _is_mostly_empty(columns[name], columns[record.target]):
            reasons[name] = MOSTLY_EMPTY

    if roles.chosen is None:
        reasons |= _constant_at_a_cost(columns, roles.needed, _usable(others, reasons), record)
        used = roles.needed + _usable(others, reasons)
    else:
        used = roles.needed + _usable(roles.chosen, reasons)
    complete = _gaps_per_row([columns[name] for name in used]) == 0

    unusable = _judged_again(columns, complete, reasons, record)
    return _Survey(pd.DataFrame(columns, copy=False), used, unusable, complete)


def _usable(names: list[str], reasons: dict[str, str]) -> list[str]:
    return [name for name in names if not reasons[name]]


def _is_mostly_empty(column: pd.Series, response: pd.Series) -> bool:
    """Among the rows that have a response, since the others go anyway."""
    if not column.hasnans:
        return False
    gaps = column.isna().to_numpy()[response.notna().to_numpy()]
    return bool(2 * np.count_nonzero(gaps) > len(gaps))


def _gaps_per_row(columns: list[pd.Series]) -> np.ndarray:
    counts = np.zeros(len(columns[0]), int)
    for column in columns:
        if column.hasnans:
            counts[column.isna().to_numpy()] += 1
    return counts


def _constant_at_a_cost(
    columns: Columns, needed: list[str], features: list[str], record: Record
) -> dict[str, str]:
    """The features whose gaps cost rows, though they are constant on the rows that are left.

    They go one by one, the emptiest first, since another may vary on the rows that come back.
    """
    with_gaps = [name for name in features if columns[name].hasnans]
    gaps_per_row = _gaps_per_row([columns[name] for name in needed + with_gaps])
    reasons = {}
    for name in sorted(with_gaps, key=lambda name: columns[name].count()):
        complete = gaps_per_row == 0
        if np.count_nonzero(complete) < LEAST_ROWS:
            break
        why = why_unusable(columns[name][complete], record, named=True)
        if why:
            reasons[name] = why
            gaps_per_row[columns[name].isna().to_numpy()] -= 1
    return reasons


def _judged_again(
    columns: Columns, complete: Flags, reasons: dict[str, str], record: Record
) -> dict[str, str]:
    """The unusable columns, with those that only the loss of rows has made so."""
    rows_are_lost = LEAST_ROWS <= np.count_nonzero(complete) < len(complete)
    unusable = {}
    for name, why in reasons.items():
        if not why and rows_are_lost:
            why = why_unusable(columns[name][complete], record, named=True)
        if why:
            unusable[name] = why
    return unusable


def _require_response(response: pd.Series, record: Record) -> None:
    why = why_unusable(response, record, named=True)
    if response.count() and not holds_numbers(response, record):
        why = f"text, levels or dates, such as {str(response.dropna().iloc[0])!r:.60}"
    if why:
        raise ValueError(
            f"The response {response.name!r} holds {why}. Choose a column of numbers that vary."
        )


def _require_no_gaps(survey: _Survey, record: Record) -> None:
    sparse = [name for name, why in survey.unusable.items() if why == MOSTLY_EMPTY]
    if survey.complete.all() and not sparse:
        return
    gaps = survey.table[survey.used + sparse].isna()
    first = place(gaps.index, [gaps.any(axis=1).argmax()])
    loss = _rows_lost(survey.complete)
    if sparse:
        loss = f"the mostly empty {listed(sparse)} and {loss}"
    raise ValueError(
        f"Values are missing: {_in_words(_count_by_column(gaps))}; the first is {first}. "
        f'Fill them in, or pass missing="drop" to leave out {loss}.{record.causes(WORDS_AS_GAPS)}'
    )


def _complete_rows(survey: _Survey, record: Record) -> pd.DataFrame:
    if survey.complete.all():
        return survey.table
    gaps = survey.table[survey.used].isna()
    record.missing = _count_by_column(gaps)
    sole_gaps = gaps[gaps.sum(axis=1).to_numpy() == 1]
    record.sole_gaps = dict.fromkeys(record.missing, 0) | _count_by_column(sole_gaps)
    lost = _rows_lost(survey.complete)
    counts = _in_words(record.missing)
    if np.count_nonzero(survey.complete) < LEAST_ROWS:
        raise ValueError(
            f"Too few rows are left, as {lost} have missing values: {counts}. "
            f"Leave the emptiest columns out of the features.{record.causes(WORDS_AS_GAPS)}"
        )
    record.notes.append(f"{ROWS_DROPPED} {lost} for missing values: {counts}.")
    table = survey.table[survey.complete]
    _require_response(table[record.target], record)
    return table


def _count_by_column(gaps: pd.DataFrame) -> dict[str, int]:
    return {name: count for name, count in gaps.sum().items() if count}


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())


def _rows_lost(complete: Flags) -> str:
    return f"{np.count_nonzero(~complete):,} of {len(complete):,} rows"


def _report_unusable(unusable: dict[str, str], roles: _Roles, record: Record) -> None:
    """A note for each reason; but a column that the user named is used or refused."""
    for why in dict.fromkeys(unusable.values()):
        names = listed([name for name in unusable if unusable[name] == why])
        if roles.chosen is not None:
            causes = record.causes(WORDS_AS_GAPS) + record.causes(ROWS_DROPPED)
            raise ValueError(f"Cannot use {names}: {why}. Leave that out of the features.{causes}")
        note = f"Left out {names}: {why}."
        if why == MOSTLY_EMPTY:
            note += " To use such a column, choose it as a feature."
        record.notes.append(note)
