"""Choose the columns and rows of a tidy frame, and make a design and a response of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Flags, as_list
from droplab.tables.cells import holds_numbers, place
from droplab.tables.columns import find, meaning, require_numbers, why_unusable, words_of
from droplab.tables.frames import detach, read
from droplab.tables.record import Record, listed

MOSTLY_EMPTY = "mostly empty"
Names = Sequence[str] | None
Columns = list[pd.Series]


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
    needed, chosen = _roles(frame, target, features, groups, record)
    others = frame.drop(columns=[column.name for column in needed])
    columns = [meaning(column, record, name in (chosen or ())) for name, column in others.items()]
    return _verdicts(needed, columns, chosen, record)[0]


def select(
    frame: pd.DataFrame,
    target: str,
    features: Names,
    groups: str | None,
    drop: bool,
    record: Record,
) -> tuple[Columns, Columns, Flags]:
    """The response with any labels of groups, the features, and which rows these hold."""
    if len(frame) < 2 or frame.empty:
        raise ValueError(f"The table has shape {frame.shape}; it needs two or more rows of data.")
    needed, chosen = _roles(frame, target, features, groups, record)
    _require_response(needed[0], record)
    names = frame.columns.drop([column.name for column in needed]) if chosen is None else chosen
    columns = [meaning(frame[name], record, chosen is not None) for name in names]
    verdicts, complete, counted = _verdicts(needed, columns, chosen, record)
    for name in [column.name for column in [needed[0], *counted] if column.dtype != "category"]:
        require_numbers(frame[name], record)
    sparse = [column for column in columns if verdicts.get(str(column.name)) == MOSTLY_EMPTY]
    columns = [column for column in columns if column.name not in verdicts]
    if not complete.all() or (sparse and not drop):
        _report_gaps(needed + counted, sparse, complete, drop, record)
        needed, columns = [c[complete] for c in needed], [c[complete] for c in columns]
        _require_response(needed[0], record)
    for why in dict.fromkeys(verdicts.values()):
        unusable = listed([name for name in verdicts if verdicts[name] == why])
        if chosen is not None:
            causes = record.causes("na=") + record.causes("Dropped")
            raise ValueError(
                f"Cannot use {unusable}: {why}. Leave that out of the features.{causes}"
            )
        anyway = " To use such a column, choose it as a feature." if why == MOSTLY_EMPTY else ""
        record.notes.append(f"Left out {unusable}: {why}.{anyway}")
    if not columns:
        raise ValueError(
            f"No features are left.{record.causes()} The table needs a column of numbers or "
            "levels beside the response."
        )
    return needed, columns, complete


def _roles(
    frame: pd.DataFrame, target: str, features: Names, groups: str | None, record: Record
) -> tuple[Columns, Names]:
    """The response with any labels of groups, and the names of the chosen features."""
    record.target = find("target=", target, frame.columns, record)
    needed = [meaning(frame[record.target], record)]
    chosen = [find("features=", name, frame.columns, record) for name in as_list(features)]
    if groups is not None:
        labels = frame[find("groups=", groups, frame.columns, record)]
        if labels.name == record.target:
            raise ValueError(f"groups={groups!r} is the target. Name a column of labels.")
        needed.append(words_of(labels, record) if labels.dtype == object else labels)
    for role, column in zip(("target", "groups"), needed, strict=False):
        if column.name in chosen:
            raise ValueError(f"features holds the {role} column {column.name!r}. Remove it.")
    return needed, None if features is None else list(dict.fromkeys(chosen))


def _verdicts(
    needed: Columns, columns: Columns, chosen: Names, record: Record
) -> tuple[dict[str, str], Flags, Columns]:
    """Why each column that cannot be used cannot; the complete rows; the columns that set them."""
    answered, verdicts, named = needed[0].notna().to_numpy(), {}, set(chosen or ())
    for column in columns:
        empty = 2 * (column.isna().to_numpy() & answered).sum() > answered.sum()
        why = why_unusable(column, record, column.name in named)
        verdicts[str(column.name)] = why or (
            MOSTLY_EMPTY if empty and column.name not in named else ""
        )
    usable = [column for column in columns if not verdicts[str(column.name)]]
    counted = [column for column in usable if chosen is None or column.name in named]
    complete = ~np.any([column.isna().to_numpy() for column in needed + counted], axis=0)
    for column in usable if 1 < complete.sum() < len(complete) else []:
        verdicts[str(column.name)] = why_unusable(column[complete], record, column.name in named)
    return {name: why for name, why in verdicts.items() if why}, complete, counted


def _require_response(response: pd.Series, record: Record) -> None:
    why = why_unusable(response, record, named=True)
    if response.count() and not holds_numbers(response, record):
        why = f"text, levels or dates, such as {str(response.dropna().iloc[0])!r:.60}"
    if why:
        raise ValueError(
            f"The response {response.name!r} holds {why}. Choose a column of numbers that vary."
        )


def _report_gaps(
    columns: Columns, sparse: Columns, complete: Flags, drop: bool, record: Record
) -> None:
    gappy = [column for column in (columns if drop else columns + sparse) if column.hasnans]
    record.missing = {str(column.name): int(column.isna().sum()) for column in gappy}
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in record.missing.items())
    lost = f"{(~complete).sum():,} of {len(complete):,} rows"
    if not drop:
        first = place(columns[0].index, min(int(column.isna().argmax()) for column in gappy))
        whole = f"the mostly empty {listed([c.name for c in sparse])} and " if sparse else ""
        raise ValueError(
            f"Values are missing: {counts}; the first is {first}. Fill them in, or "
            f'pass missing="drop" to leave out {whole}{lost}.{record.causes("na=")}'
        )
    if complete.sum() < 2:
        raise ValueError(
            f"Too few rows are left, as {lost} have missing values: {counts}. "
            f"Leave the emptiest columns out of the features.{record.causes('na=')}"
        )
    record.notes.append(f"Dropped {lost} for missing values: {counts}.")
