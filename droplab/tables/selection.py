"""Choose the columns and rows of a tidy frame to fit."""

from collections.abc import Sequence

import pandas as pd

from droplab.plumbing.arguments import Flags, as_list
from droplab.tables.cells import holds_numbers, place
from droplab.tables.columns import find, meaning, require_numbers, why_unusable
from droplab.tables.frames import detach, read
from droplab.tables.record import Record, listed

MOSTLY_EMPTY = "mostly empty"
Names = Sequence[str] | None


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
    return _survey(frame, needed, chosen, record)[2]


def select(
    frame: pd.DataFrame, target: str, features: Names, group: str | None, drop: bool, record: Record
) -> tuple[pd.DataFrame, Flags]:
    """The response, any labels of groups and the features; and which rows these hold."""
    if len(frame) < 2 or frame.empty:
        raise ValueError(f"The table has shape {frame.shape}; it needs two or more rows of data.")
    needed, chosen = _roles(frame, target, features, group, record)
    frame = frame if chosen is None else frame[needed + chosen]
    table, used, verdicts, complete = _survey(frame, needed, chosen, record)
    _require_response(table[record.target], record)
    for name in [name for name in used if table[name].dtype != "category"]:
        require_numbers(frame[name], record)
    sparse = [] if drop else [name for name in verdicts if verdicts[name] == MOSTLY_EMPTY]
    if sparse or not complete.all():
        _report_gaps(table[used + sparse].isna(), sparse, complete, drop, record)
        _require_response((table := table[complete])[record.target], record)
    for why in dict.fromkeys(verdicts.values()):
        names = listed([name for name in verdicts if verdicts[name] == why])
        if chosen is not None:
            causes = record.causes("as missing") + record.causes("Dropped")
            raise ValueError(f"Cannot use {names}: {why}. Leave that out of the features.{causes}")
        anyway = " To use such a column, choose it as a feature." if why == MOSTLY_EMPTY else ""
        record.notes.append(f"Left out {names}: {why}.{anyway}")
    if len(frame.columns) == len(needed) + len(verdicts):
        raise ValueError(
            f"No features are left.{record.causes()} The table needs a column of numbers or "
            "levels beside the response."
        )
    return table[[name for name in used if name not in verdicts]], complete


def _roles(
    frame: pd.DataFrame, target: str, features: Names, groups: str | None, record: Record
) -> tuple[list[str], list[str] | None]:
    """The names of the response with any labels of groups, and of the chosen features."""
    record.target = find("target=", target, frame.columns, record)
    labels = [find("groups=", name, frame.columns, record) for name in as_list(groups)]
    chosen = [find("features=", name, frame.columns, record) for name in as_list(features)]
    if record.target in labels:
        raise ValueError(f"groups={groups!r} is the target. Name a column of labels.")
    for role, name in zip(("target", "groups"), needed := [record.target, *labels], strict=False):
        if name in chosen:
            raise ValueError(f"features holds the {role} column {name!r}. Remove it.")
    return needed, None if features is None else list(dict.fromkeys(chosen))


def _survey(
    frame: pd.DataFrame, needed: list[str], chosen: Names, record: Record
) -> tuple[pd.DataFrame, list[str], dict[str, str], Flags]:
    """What the columns mean; those whose gaps cost rows; why some are unusable; complete rows."""
    named, others = set(chosen or ()), frame.columns.drop(needed)
    columns = {name: meaning(frame[name], record, name in named) for name in [*needed, *others]}
    verdicts = {name: why_unusable(columns[name], record, name in named) for name in others}
    answered = columns[record.target].notna().to_numpy()
    for name in [name for name in others if not verdicts[name] and name not in named]:
        if 2 * (columns[name].isna().to_numpy() & answered).sum() > answered.sum():
            verdicts[name] = MOSTLY_EMPTY
    used = [name for name in (others if chosen is None else chosen) if not verdicts[name]]
    table = pd.DataFrame(columns, copy=False)
    gaps = table[needed + used].isna()
    per_row = gaps.sum(axis=1).to_numpy()
    if chosen is None and per_row.any():
        for name in sorted(used, key=lambda name: -gaps[name].sum()):
            if gaps[name].any() and (per_row == 0).sum() > 1:
                verdicts[name] = why_unusable(table[name][per_row == 0], record, named=True)
                if verdicts[name]:
                    per_row = per_row - gaps[name].to_numpy()
                    used.remove(name)
    complete = per_row == 0
    for name in others if 1 < complete.sum() < len(complete) else []:
        verdicts[name] = verdicts[name] or why_unusable(table[name][complete], record, named=True)
    return table, needed + used, {name: why for name, why in verdicts.items() if why}, complete


def _require_response(response: pd.Series, record: Record) -> None:
    why = why_unusable(response, record, named=True)
    if response.count() and not holds_numbers(response, record):
        why = f"text, levels or dates, such as {str(response.dropna().iloc[0])!r:.60}"
    if why:
        raise ValueError(
            f"The response {response.name!r} holds {why}. Choose a column of numbers that vary."
        )


def _report_gaps(
    gaps: pd.DataFrame, sparse: list[str], complete: Flags, drop: bool, record: Record
) -> None:
    record.missing = {name: count for name, count in gaps.sum().items() if count}
    alone = gaps.drop(columns=sparse).sum(axis=1) == 1
    record.sole_gaps = {name: int(gaps[name][alone].sum()) for name in record.missing}
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in record.missing.items())
    lost = f"{(~complete).sum():,} of {len(complete):,} rows"
    if not drop:
        first = place(gaps.index, gaps.any(axis=1).argmax())
        whole = f"the mostly empty {listed(sparse)} and " if sparse else ""
        raise ValueError(
            f"Values are missing: {counts}; the first is {first}. Fill them in, or "
            f'pass missing="drop" to leave out {whole}{lost}.{record.causes("as missing")}'
        )
    if complete.sum() < 2:
        raise ValueError(
            f"Too few rows are left, as {lost} have missing values: {counts}. "
            f"Leave the emptiest columns out of the features.{record.causes('as missing')}"
        )
    record.notes.append(f"Dropped {lost} for missing values: {counts}.")
