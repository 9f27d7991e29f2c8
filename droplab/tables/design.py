"""Make a design of columns, and recode new rows in the same way, without guessing again."""

from typing import Any

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, warn
from droplab.plumbing.centring import epsilons
from droplab.plumbing.matching import from_polars, in_row_order, rows_of
from droplab.plumbing.memory import require_memory
from droplab.tables import cells, columns
from droplab.tables.frames import plain, unique_names
from droplab.tables.record import Record, listed
from droplab.tables.totals import summaries


def design_of(table: pd.DataFrame, record: Record) -> tuple[Array, tuple[str, ...], Array]:
    """Numbers as they are, and an indicator for every level but the first; names; precisions."""
    hows = {name: record.written[name][2] for name in table if name in record.written}
    for how in filter(None, dict.fromkeys(hows.values())):
        record.asides.append(f"Read {listed([n for n in hows if hows[n] == how])} with {how}.")
    parts: list[tuple[str, pd.Series, object]] = []
    for name, column in table.items():
        if column.dtype == "category":
            first, *levels = column.cat.remove_unused_categories().cat.categories
            record.seen[name] = list(map(str, [first, *levels]))
            parts += [(f"{name}={level}", column, level) for level in levels]
            against = f"{listed(levels)}, against {str(first)!r}"
            record.asides.append(f"Recoded {name!r} as indicators of {against}.")
        else:
            x = column.to_numpy()
            record.seen[name] = np.unique([x.min(), x.max(), *x[:: len(x) // 50 + 1]]).tolist()
            parts += [] if name == record.target else [(name, column, None)]
    n, d = len(table), len(parts)
    require_memory(16 * n * d, f"A design of {n:,} × {d:,}", "Choose fewer features.")
    X = np.empty((n, d), order="F")  # so that each column is quick to centre
    for j, (_, column, level) in enumerate(parts):
        X[:, j] = column if level is None else column == level
    return X, tuple(name for name, _, _ in parts), np.hstack([epsilons(c) for _, c, _ in parts])


def new_rows(X: Any, y: Any, features: tuple[str, ...], record: Record) -> tuple[Any, Any]:
    """X as a frame that holds the features, and y as numbers. Indicators may be made by hand."""
    table, y = from_polars(X), in_row_order("y_new", from_polars(y), X)
    if isinstance(table, pd.Series) and (table.name in record.seen or table.dtype == object):
        table = table.to_frame() if table.name in record.seen else table.to_frame().T
    labels = table.columns if isinstance(table, pd.DataFrame) else pd.RangeIndex(0)
    if isinstance(labels, pd.RangeIndex) and record.seen.keys().isdisjoint(map(str, labels)):
        table = pd.DataFrame(rows_of("X_new", table, features), columns=features)
    table = table.set_axis(unique_names(table.columns, Record()), axis=1)
    made = {name: table[name] for name in features if name in table}
    for name in [name for name in record.seen if name != record.target]:
        indicators = {f"{name}={x}": x for x in record.seen[name][1:] if isinstance(x, str)}
        if not (indicators and indicators.keys() <= made.keys()):
            found = columns.find("In X_new, the fitted column ", name, table.columns, Record())
            table[found] = column = _recoded("X_new", table[found].rename(name), record)
            made |= {name: column} | {key: column == level for key, level in indicators.items()}
    if np.size(y) == len(table):  # any other shape is refused later
        y = pd.Series(np.ravel(y), table.index, name=record.target)
        y = table[record.target] = _recoded("y_new", y, record).to_numpy()
    if record.totals != "keep" and (sums := summaries(table)[0]):
        where = cells.place(table.index, *sums)
        raise ValueError(f"X_new has a total, a mean or the like {where}. Leave that out.")
    return pd.DataFrame(made), y


def _recoded(argument: str, column: pd.Series, record: Record) -> pd.Series:
    """The levels or the numbers that the cells stand for."""
    name, seen = str(column.name), record.seen[str(column.name)]
    if isinstance(seen[0], str):
        meant = {columns.as_word(x): x for x in seen} | record.slips.get(name, {})
        words = column.astype(object).map(columns.as_word, na_action="ignore")
        values = column.astype(object).where(column.isin(seen), words.map(meant))
        faulty, why = ~values.isin(seen), f"which is none of the fit's levels, {listed(seen)}"
    else:
        numeric = column.dtype.kind in "biuf"
        values = column if numeric else column.map(lambda cell: cells.value_of(cell, name, record))
        values = plain(values if numeric else values.astype(float), record)
        faulty, why = ~np.isfinite(values), "which is a gap, or no number as the fit read them"
        unit = record.written.get(name, ("", "", ""))[1]
        if unit and not faulty.any():
            faulty = column.map(lambda cell: cells.lacks_unit(cell, unit)).astype(bool)
            if unit == "%":
                largest = max(abs(seen[0]), abs(seen[-1]))
                bare = column.map(lambda cell: not isinstance(cell, str)).astype(bool)
                faulty |= bare & (values.abs() > min(10 * largest, max(1, 2 * largest)))
            why = f"while the fitted cells are in {unit}, and a column has one unit"
        unseen = [x for x in columns.codes(np.r_[seen, values]) if not seen[0] <= x <= seen[-1]]
        if unseen and not faulty.any() and columns.codes_are_settled(record):
            warn(f"{argument} holds {unseen[0]} in column {name!r}, far from the fitted values.")
        elif unseen and not faulty.any():
            faulty = values.isin(unseen)
            remedy = columns.pass_codes_as_data(record)
            why = f"which looks like a code for a gap. If it is data, {remedy} to the fit"
    if faulty.any():
        cells.refuse(column, faulty.to_numpy(), why, argument)
    return values
