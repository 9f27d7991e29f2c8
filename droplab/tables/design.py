"""Make a design of columns, and recode new rows in the same way, without guessing again."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Array, warn
from droplab.plumbing.centring import epsilons
from droplab.plumbing.matching import from_polars, in_row_order, rows_of
from droplab.plumbing.memory import require_memory
from droplab.tables import codes
from droplab.tables.cells import PERCENT, TRUTH, as_word, is_currency
from droplab.tables.columns import plain
from droplab.tables.messages import listed, place, refuse_any
from droplab.tables.names import find, unique_names
from droplab.tables.numeric import lacks_unit, value_of
from droplab.tables.record import Record
from droplab.tables.totals import summaries

BYTES_PER_ENTRY = 16  # a float64, and its copy in the problem
NUMBERS_REMEMBERED = 50  # of each column: enough to tell a code in a new row from its values


class Design(NamedTuple):
    X: Array
    names: tuple[str, ...]
    epsilon: Array  # the relative rounding error that each column came with


class _Feature(NamedTuple):
    name: str
    column: pd.Series
    level: object = None  # the one that it indicates, if it is no number


def design_of(table: pd.DataFrame, record: Record) -> Design:
    """Numbers as they are, and an indicator for every level but the first."""
    _note_notations(table, record)
    features = []
    for name, column in table.items():
        if column.dtype == "category":
            features += _indicators(name, column, record)
        else:
            record.seen[name] = _some_numbers(column.to_numpy())
            if name != record.target:
                features.append(_Feature(name, column))
    n = len(table)
    d = len(features)
    require_memory(BYTES_PER_ENTRY * n * d, f"A design of {n:,} × {d:,}", "Choose fewer features.")
    X = np.empty((n, d), order="F")  # so that each column is quick to centre
    for j, feature in enumerate(features):
        if feature.level is None:
            X[:, j] = feature.column
        else:
            X[:, j] = feature.column == feature.level
    names = tuple(feature.name for feature in features)
    return Design(X, names, np.hstack([epsilons(feature.column) for feature in features]))


def _note_notations(table: pd.DataFrame, record: Record) -> None:
    names_by_notation = defaultdict(list)
    for name in table:
        names_by_notation[record.notation(name).in_words].append(name)
    for in_words, names in names_by_notation.items():
        if in_words:
            record.asides.append(f"Read {listed(names)} with {in_words}.")


def _indicators(name: str, column: pd.Series, record: Record) -> list[_Feature]:
    first, *others = column.cat.remove_unused_categories().cat.categories
    record.seen[name] = [str(level) for level in (first, *others)]
    record.asides.append(
        f"Recoded {name!r} as indicators of {listed(others)}, against {str(first)!r}."
    )
    return [_Feature(f"{name}={level}", column, level) for level in others]


def _some_numbers(values: np.ndarray) -> list[float]:
    step = len(values) // NUMBERS_REMEMBERED + 1
    return np.unique([values.min(), values.max(), *values[::step]]).tolist()


def new_rows(X: Any, y: Any, features: tuple[str, ...], record: Record) -> tuple[Any, Any]:
    """X as a frame that holds the features, and y as numbers. Indicators may be made by hand."""
    y = in_row_order("y_new", from_polars(y), X)
    table = _as_frame(from_polars(X), features, record)
    made = {name: table[name] for name in features if name in table}
    for name, seen in record.seen.items():
        indicators = {f"{name}={level}": level for level in seen[1:] if isinstance(level, str)}
        made_by_hand = bool(indicators) and all(indicator in made for indicator in indicators)
        if name == record.target or made_by_hand:
            continue
        found = find("In X_new, the fitted column ", name, table.columns, Record())
        column = _recoded("X_new", table[found].rename(name), record)
        table[found] = column  # so that the search for totals sees numbers
        made[name] = column
        made |= {indicator: column == level for indicator, level in indicators.items()}
    if np.size(y) == len(table):  # any other shape is refused later
        y = _recoded("y_new", pd.Series(np.ravel(y), table.index, name=record.target), record)
        y = y.to_numpy()
        table[record.target] = y
    _require_no_totals(table, record)
    return pd.DataFrame(made), y


def _as_frame(X: Any, features: tuple[str, ...], record: Record) -> pd.DataFrame:
    if isinstance(X, pd.Series) and X.name in record.seen:  # the only column
        X = X.to_frame()
    elif isinstance(X, pd.Series) and X.dtype == object:  # one row
        X = X.to_frame().T
    if not _names_its_columns(X, record):
        X = pd.DataFrame(rows_of("X_new", X, features), columns=features)
    return X.set_axis(unique_names(X.columns, Record()), axis=1)


def _names_its_columns(X: Any, record: Record) -> bool:
    """pandas' default 0, 1, 2 are names only if the fitted table had such names too."""
    if not isinstance(X, pd.DataFrame):
        return False
    if isinstance(X.columns, pd.RangeIndex):
        return any(str(label) in record.seen for label in X.columns)
    return True


def _require_no_totals(table: pd.DataFrame, record: Record) -> None:
    if record.totals == "keep":
        return
    proved = summaries(table).proved
    if proved:
        where = place(table.index, proved)
        raise ValueError(f"X_new has a total, a mean or the like {where}. Leave that out.")


def _recoded(argument: str, column: pd.Series, record: Record) -> pd.Series:
    """The levels or the numbers that a fitted column's new cells stand for."""
    if isinstance(record.seen[str(column.name)][0], str):
        return _fitted_levels(argument, column, record)
    values = _fitted_numbers(column, record)
    why = "which is a gap, or no number as the fit read them"
    refuse_any(column, ~np.isfinite(values.to_numpy()), why, argument)
    _require_fitted_unit(argument, column, values, record)
    _require_no_new_code(argument, column, values, record)
    return values


def _fitted_levels(argument: str, column: pd.Series, record: Record) -> pd.Series:
    name = str(column.name)
    levels = record.seen[name]
    level_of = {as_word(level): level for level in levels} | record.slips.get(name, {})
    cells = column.astype(object)
    meant = cells.map(as_word, na_action="ignore").map(level_of)
    values = cells.where(column.isin(levels), meant)
    why = f"which is none of the fit's levels, {listed(levels)}"
    refuse_any(column, ~values.isin(levels).to_numpy(), why, argument)
    return values


def _fitted_numbers(column: pd.Series, record: Record) -> pd.Series:
    if column.dtype.kind not in "biuf":
        name = str(column.name)
        column = column.map(lambda cell: value_of(cell, name, record)).astype(float)
    return plain(column, record)


def _require_fitted_unit(
    argument: str, column: pd.Series, values: pd.Series, record: Record
) -> None:
    """Text needs its unit, as in a file. A number is in the fit's units, as `read` gives it."""
    name = str(column.name)
    unit = record.notation(name).unit
    if unit in ("", TRUTH) or is_currency(unit):
        return
    faulty = np.array([lacks_unit(cell) for cell in column], bool)
    if unit == PERCENT:
        is_text = np.array([isinstance(cell, str) for cell in column], bool)
        faulty |= ~is_text & (np.abs(values.to_numpy()) > _largest_fraction(record.seen[name]))
    why = f"while the fitted cells are in {unit}, and a column has one unit"
    refuse_any(column, faulty, why, argument)


def _largest_fraction(fitted: list[float]) -> float:
    """Above this, a number is likelier to be a percentage without its sign, as 30 for 0.3."""
    largest = max(abs(fitted[0]), abs(fitted[-1]))
    halfway_to_percent = 10 * largest  # on a scale of ratios
    beyond_the_whole = max(1, 2 * largest)
    return min(halfway_to_percent, beyond_the_whole)


def _require_no_new_code(
    argument: str, column: pd.Series, values: pd.Series, record: Record
) -> None:
    fitted = record.seen[str(column.name)]
    suspects = codes.suspects(np.concatenate([fitted, values]))
    unseen = [value for value in suspects if not fitted[0] <= value <= fitted[-1]]
    if not unseen:
        return
    if codes.are_data(record):
        warn(f"{argument} holds {unseen[0]} in column {column.name!r}, far from the fitted values.")
    else:
        remedy = codes.pass_as_data(record)
        why = f"which looks like a code for a gap. If it is data, {remedy} to the fit"
        refuse_any(column, values.isin(unseen).to_numpy(), why, argument)
