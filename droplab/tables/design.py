"""Make a design of columns, and recode new rows in the same way, without guessing again."""

from typing import Any

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, warn
from droplab.plumbing.centring import epsilons
from droplab.plumbing.matching import from_polars, rows_of
from droplab.plumbing.memory import require_memory
from droplab.tables import cells, columns
from droplab.tables.frames import plain, unique_names
from droplab.tables.record import Record, listed
from droplab.tables.totals import summaries


def table_design(
    response: pd.Series, features: list[pd.Series], record: Record
) -> tuple[Array, tuple[str, ...], Array]:
    """Numbers as they are, and an indicator for every level but the first; names; precisions."""
    hows = {c.name: record.written.get(c.name, ("", "", ""))[2] for c in [response, *features]}
    for how in filter(None, dict.fromkeys(hows.values())):
        record.asides.append(f"Read {listed([n for n in hows if hows[n] == how])} with {how}.")
    parts: list[tuple[str, pd.Series, object]] = []
    for column in [response, *features]:
        if column.dtype != "category":
            some = np.r_[column.min(), column.max(), column.iloc[:: len(column) // 50 + 1]]
            record.seen[str(column.name)] = np.unique(some).tolist()
            parts += [] if column is response else [(str(column.name), column, None)]
            continue
        first, *levels = column.cat.remove_unused_categories().cat.categories
        record.seen[str(column.name)] = list(map(str, [first, *levels]))
        parts += [(f"{column.name}={level}", column, level) for level in levels]
        record.asides.append(
            f"Recoded {column.name!r} as indicators of {listed(levels)}, against {str(first)!r}."
        )
    n, d = len(response), len(parts)
    require_memory(16 * n * d, f"A design of {n:,} × {d:,}", "Choose fewer features.")
    X = np.empty((n, d), order="F")  # so that each column is quick to centre
    for j, (_, column, level) in enumerate(parts):
        X[:, j] = column if level is None else column == level
    return X, tuple(name for name, _, _ in parts), np.hstack([epsilons(c) for _, c, _ in parts])


def new_design(X_new: Any, features: tuple[str, ...], record: Record) -> Array:
    """Of the table's own columns, or of the features, where indicators were made by hand."""
    table = from_polars(X_new)
    if isinstance(table, pd.Series) and (table.name in record.seen or table.dtype == object):
        table = table.to_frame() if table.name in record.seen else table.to_frame().T
    if not isinstance(table, pd.DataFrame) or not _has_names(table, record):
        table = pd.DataFrame(rows_of("X_new", table, features), columns=features)
    table = table.set_axis(unique_names(table.columns, Record()), axis=1)
    recoded = {name: table[name] for name in features if name in table}
    for name in [name for name in record.seen if name != record.target]:
        indicators = {f"{name}={x}": x for x in record.seen[name][1:] if isinstance(x, str)}
        if not (indicators and indicators.keys() <= recoded.keys()):
            found = columns.find("In X_new, the fitted column ", name, table.columns, Record())
            table[found] = column = new_column("X_new", table[found].rename(name), record)
            recoded |= {name: column} | {k: column == level for k, level in indicators.items()}
    if record.totals != "keep" and (sums := summaries(table)[0]):
        where = cells.place(table.index, *sums)
        raise ValueError(f"X_new has a total, a mean or the like {where}. Leave that out.")
    return rows_of("X_new", pd.DataFrame(recoded), features)


def new_response(y_new: Any, record: Record) -> Any:
    y_new = y_new.squeeze(axis=1) if isinstance(y_new, pd.DataFrame) else from_polars(y_new)
    if np.ndim(y_new) != 1:
        return y_new
    column = y_new if isinstance(y_new, pd.Series) else pd.Series(np.asarray(y_new))
    values = new_column("y_new", column.rename(record.target), record)
    return values if column is y_new else values.to_numpy()


def new_column(argument: str, column: pd.Series, record: Record) -> pd.Series:
    """The levels or the numbers that the cells stand for."""
    name, seen = str(column.name), record.seen[str(column.name)]
    if isinstance(seen[0], str):
        meant = {columns.as_word(x): x for x in seen} | record.slips.get(name, {})
        values = column.astype(object).map(
            lambda x: str(x) if str(x) in seen else meant.get(columns.as_word(x)), "ignore"
        )
        faulty, why = ~values.isin(seen), f"which is none of the fit's levels, {listed(seen)}"
    else:
        values = plain(column, record)
        if values.dtype.kind not in "iuf":
            values = values.astype(object).map(lambda cell: cells.as_before(cell, name, record))
        values = cells.without_codes(values, record)
        faulty, why = ~np.isfinite(values), "which is a gap, or no number as the fit read them"
        unseen = [x for x in columns.codes(np.r_[seen, values]) if not seen[0] <= x <= seen[-1]]
        if unseen and record.na is not None:
            warn(f"{argument} holds {unseen[0]} in column {name!r}, far from the fitted values.")
        elif unseen and not faulty.any():
            faulty = values.isin(unseen)
            why = f"which looks like a code for a gap. If it is data, {record.pass_na()} to the fit"
    if faulty.any():
        cells.refuse(column, faulty.to_numpy(), why, argument)
    return values


def _has_names(table: pd.DataFrame, record: Record) -> bool:
    numbered = isinstance(table.columns, pd.RangeIndex)
    return not numbered or any(str(label) in record.seen for label in table.columns)
