"""Choose the columns and rows of a tidy frame, and make a design and a response of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, warn
from droplab.plumbing.centring import epsilons
from droplab.plumbing.memory import require_memory
from droplab.tables.cells import holds_numbers, place
from droplab.tables.columns import find, meaning, require_numbers, why_unusable, words_of
from droplab.tables.frames import detach, read
from droplab.tables.record import Record, listed

MOSTLY_EMPTY = "mostly empty"


class Selection(NamedTuple):
    """A design in the table's own units, and the positions of its rows in the table."""

    X: Array
    y: Array
    features: tuple[str, ...]
    target: str
    epsilon: Array
    groups: pd.Series | None
    rows: np.ndarray
    notes: tuple[str, ...]


def numeric_columns(frame: pd.DataFrame) -> list[str]:
    """The names of the columns that could be the response: numbers that vary, and no row labels.

    >>> numeric_columns(pd.DataFrame({"name": ["a", "b"], "dose": [1.5, 2], "year": [2020, 2020]}))
    ['dose']
    """
    frame, record = detach(read(frame))
    numeric = (name for name in frame if holds_numbers(frame[name], record))
    return [name for name in numeric if not why_unusable(frame[name], record)]


def left_out(frame: pd.DataFrame, target: str) -> dict[str, str]:
    """The columns that are no features unless `features` names them, each with the reason.

    >>> left_out(pd.DataFrame({"id": [1, 2, 3], "dose": [1.5, 2, 4], "y": [5, 7, 8]}), "y")
    {'id': 'row numbers'}
    """
    frame, record = detach(read(frame))
    response = frame.pop(find("target", target, frame.columns, record))
    return _verdicts([meaning(frame[name], record) for name in frame], response, record, False)


def select(
    frame: pd.DataFrame, target: str, features: Sequence[str] | None, groups: str | None, drop: bool
) -> Selection:
    """What ``Problem.from_table`` fits, of a frame from `read`. It warns of what is left out."""
    frame, record = detach(frame)
    if len(frame) < 2 or frame.empty:
        raise ValueError(f"The table has shape {frame.shape}; it needs two or more rows of data.")
    roles = {find("target", target, frame.columns, record): "target"}
    labels = []
    if groups is not None:
        column = frame[find("groups", groups, frame.columns, record)]
        if roles.setdefault(column.name, "groups") != "groups":
            raise ValueError(f"groups={groups!r} is the target. Name a column of labels.")
        labels = [words_of(column, record) if column.dtype == object else column]
    named = features is not None
    names = [next(iter(roles)), *_chosen(frame, features, roles, record)]
    columns, sparse = _usable([meaning(frame[n], record, named) for n in names], record, named)
    columns = [require_numbers(c, record) if holds_numbers(c, record) else c for c in columns]
    complete = _complete_rows(columns + labels, sparse, drop, record)
    if not complete.all():
        columns, _ = _usable([column[complete] for column in columns], record, named)
    rows = np.delete(np.arange(len(frame) + len(record.summaries)), record.summaries)[complete]
    for note in record.notes:
        warn(note)
    recoded = {c.name: record.recoded[c.name] for c in columns if record.recoded.get(c.name)}
    for how in dict.fromkeys(recoded.values()):
        record.asides.append(
            f"Read {listed([n for n in recoded if recoded[n] == how])} with {how}."
        )
    X, names, epsilon = _design(columns[1:], record)
    y = columns[0].to_numpy(float, copy=True)
    grouped = labels[0][complete] if labels else None
    told = tuple(record.notes + record.asides)
    return Selection(X, y, tuple(names), str(columns[0].name), epsilon, grouped, rows, told)


def _chosen(
    frame: pd.DataFrame, features: Sequence[str] | None, roles: dict[str, str], record: Record
) -> list[str]:
    if features is None:
        return [name for name in frame if name not in roles]
    wanted = features if pd.api.types.is_list_like(features) else [features]
    chosen = dict.fromkeys(find("features", name, frame.columns, record) for name in wanted)
    if taken := [name for name in chosen if name in roles]:
        raise ValueError(f"features holds the {roles[taken[0]]} column {taken[0]!r}. Remove it.")
    return list(chosen)


def _verdicts(
    features: list[pd.Series], response: pd.Series, record: Record, named: bool
) -> dict[str, str]:
    """Why each feature that cannot be used cannot."""
    answered, verdicts = response.notna().to_numpy(), {}
    for column in features:
        if why := why_unusable(column, record, named):
            verdicts[str(column.name)] = why
        elif not named and 2 * (column.isna().to_numpy() & answered).sum() > answered.sum():
            verdicts[str(column.name)] = MOSTLY_EMPTY
    return verdicts


def _usable(
    columns: list[pd.Series], record: Record, named: bool
) -> tuple[list[pd.Series], list[pd.Series]]:
    """The response, which comes first, with the features to use; and the mostly empty ones."""
    response, *features = columns
    why = why_unusable(response, record, named=True)
    if response.count() and not holds_numbers(response, record):
        why = f"text, levels or dates, such as {str(response.dropna().iloc[0])!r:.60}"
    if why:
        raise ValueError(
            f"The response {response.name!r} holds {why}. Choose a column of numbers that vary."
        )
    verdicts = _verdicts(features, response, record, named)
    for why in dict.fromkeys(verdicts.values()):
        names = listed([name for name in verdicts if verdicts[name] == why])
        if named:
            causes = record.causes("na=") + record.causes("Dropped")
            raise ValueError(f"Cannot use {names}: {why}. Leave that out of the features.{causes}")
        anyway = " To use such a column, choose it as a feature." if why == MOSTLY_EMPTY else ""
        record.notes.append(f"Left out {names}: {why}.{anyway}")
    if len(verdicts) == len(features):
        raise ValueError(
            f"No features are left.{record.causes()} The table needs a column of numbers or "
            "levels beside the response."
        )
    sparse = [column for column in features if verdicts.get(str(column.name)) == MOSTLY_EMPTY]
    return [column for column in columns if column.name not in verdicts], sparse


def _complete_rows(
    columns: list[pd.Series], sparse: list[pd.Series], drop: bool, record: Record
) -> np.ndarray:
    complete = ~np.any([column.isna().to_numpy() for column in columns], axis=0)
    gappy = [column for column in (columns if drop else columns + sparse) if column.hasnans]
    if not gappy:
        return complete
    counts = ", ".join(f"{column.isna().sum():,} in {column.name!r}" for column in gappy)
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
    return complete


def _design(columns: list[pd.Series], record: Record) -> tuple[Array, list[str], Array]:
    """Numbers as they are, and an indicator for every level but the first."""
    parts: list[tuple[str, pd.Series, object]] = []
    for column in columns:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            parts.append((str(column.name), column, None))
            continue
        first, *levels = column.cat.remove_unused_categories().cat.categories
        parts += [(f"{column.name}={level}", column, level) for level in levels]
        record.asides.append(
            f"Recoded {column.name!r} as indicators of {listed(levels)}, against {str(first)!r}."
        )
    n, d = len(columns[0]), len(parts)
    require_memory(16 * n * d, f"A design of {n:,} × {d:,}", "Choose fewer features.")
    X = np.empty((n, d), order="F")  # so that each column is quick to centre
    for j, (_, column, level) in enumerate(parts):
        X[:, j] = column if level is None else column == level
    return X, [name for name, _, _ in parts], np.concatenate([epsilons(c) for _, c, _ in parts])
