"""Read a column of text as numbers, with one decimal mark and one unit."""

import re
from collections import Counter
from collections.abc import Sequence
from math import isnan, nan

import numpy as np
import pandas as pd

from droplab.plumbing.arguments import Flags
from droplab.tables.cells import (
    DAYS,
    NO_NUMBER,
    PERCENT,
    THOUSANDS,
    TRUTH,
    count_numbers,
    count_words,
    folded,
    gap_words,
    is_number,
    is_word,
    spelled,
)
from droplab.tables.messages import refuse_any
from droplab.tables.record import Notation, Record

SAMPLE_SIZE = 400  # cells: enough to judge a column, however long
FEW_AMOUNTS = 20  # so many amounts, over and over, may be the levels of an experiment
MANY_NUMBERS = 10  # more distinct numbers than on any rating scale
MOST_CELLS = 0.9  # a share that allows for some faulty cells, which are then refused by name
BAND_ENDINGS = ("-", "+")  # as in the ages 50-, 55- and 60+
#: A number and then a unit that `spelled` does not know, as in 39.1 mm, 20°C or 51k.
MEASUREMENT = re.compile(r"[-−+]?[\d.,]*\d(?P<unit>\s[^\W\d]\S*|\s?°.?|[a-zµ]{1,3})")
#: In `Record.marks`, any sign that points separate thousands: 1.234,5, or semicolons between cells.
POINTS_GROUP = ";"
CONVERSIONS = {
    PERCENT: "percentages as fractions",
    DAYS: "durations as numbers of days",
    TRUTH: "true as 1 and false as 0",
}


def sample(column: pd.Series, record: Record) -> list[object]:
    """Some cells that are no gaps, from the whole length of a column."""
    present = column[~column.isin(gap_words(record))].dropna()
    if len(present) <= SAMPLE_SIZE:
        return present.tolist()
    # Not at even steps: every twelfth row of a monthly table is a January.
    positions = np.random.default_rng(0).choice(len(present), SAMPLE_SIZE, replace=False)
    return present.iloc[np.sort(positions)].tolist()


def holds_numbers(column: pd.Series, record: Record) -> bool:
    """Whether a column is meant to hold numbers, even if some of its cells are faulty."""
    if column.dtype != object:
        return column.dtype.kind in "iufc"
    cells = sample(column, record)
    distinct = len({str(cell).strip() for cell in cells})
    few = are_few(distinct, len(cells), FEW_AMOUNTS)
    if _all_end_in(BAND_ENDINGS, cells):
        return False
    if few and _all_end_in((*BAND_ENDINGS, " day", " days"), cells):
        return False
    if count_numbers(cells) >= max(1, count_words(cells)):
        return True
    if not few and _shared_unit(cells):
        return True
    return _many_numbers_among_few_words(column, record)


def are_few(distinct: int, rows: int, most: int) -> bool:
    """Whether values recur as levels do: twice on average, or at all if there are only three."""
    recur = 2 * distinct <= rows or (distinct <= 3 and distinct < rows)
    return recur and distinct <= most


def _all_end_in(endings: tuple[str, ...], cells: Sequence[object]) -> bool:
    return all(isinstance(cell, str) and cell.strip().endswith(endings) for cell in cells)


def _shared_unit(cells: Sequence[object]) -> str:
    """The unit, such as mm, that is unknown to `spelled` and follows most numbers; or ""."""
    matches = (MEASUREMENT.fullmatch(str(cell).strip()) for cell in cells if is_word(cell))
    units = Counter(match["unit"].strip() for match in matches if match)
    if not units:
        return ""
    [(unit, count)] = units.most_common(1)
    plain = count_numbers(cells)
    if count > plain and count + plain >= MOST_CELLS * len(cells):
        return unit
    return ""


def _many_numbers_among_few_words(column: pd.Series, record: Record) -> bool:
    """As with measurements of which most are "<0.5" or "unknown"."""
    distinct = sample(pd.Series(column.unique(), dtype=object), record)
    return count_words(distinct) <= MANY_NUMBERS < count_numbers(distinct)


def observe(cells: Sequence[object], record: Record) -> set[str]:
    """Record a column's words for gaps, and the decimal marks that it settles; return the marks.

    A cell settles the mark if it is a number in one way only, as 1,5 is and 1,500 is not.
    """
    marks = set()
    for cell in cells:
        spelling = spelled(cell)
        if isnan(spelling.comma) and not isnan(spelling.point):
            marks.add(".")
        elif isnan(spelling.point) and not isnan(spelling.comma):
            marks.add(",")
            if "." in str(cell):
                marks.add(POINTS_GROUP)
    record.marks = sorted({*record.marks, *marks})
    words = {cell for cell in cells if isinstance(cell, str)}
    record.gaps = sorted({*record.gaps, *(words & NO_NUMBER)})
    return marks


class _DistinctCells:
    """Each distinct cell of a column, spelled once. Every array has an entry for each."""

    def __init__(self, column: pd.Series, record: Record) -> None:
        self.column = column
        self.cell_of_row, self.cells = pd.factorize(column.to_numpy(object, na_value=""))
        self.shared_unit = _shared_unit(sample(column, record))
        spellings = [spelled(_without(self.shared_unit, cell)) for cell in self.cells]
        self.point = np.array([spelling.point for spelling in spellings])
        self.comma = np.array([spelling.comma for spelling in spellings])
        self.units = np.array([spelling.unit for spelling in spellings])
        if self.shared_unit:
            had_it = [is_word(cell) for cell in self.cells]
            self.units = np.where(had_it, self.shared_unit, self.units)
        self.is_number = ~(np.isnan(self.point) & np.isnan(self.comma))

    def count_rows(self, flags: Flags) -> int:
        return int(np.count_nonzero(flags[self.cell_of_row]))

    def refuse_any(self, faulty: Flags, why: str) -> None:
        refuse_any(self.column, faulty[self.cell_of_row], why)


def as_numbers(column: pd.Series, record: Record) -> pd.Series:
    """A column that `holds_numbers`, as floats; or an error that names the cell in the way."""
    distinct = _DistinctCells(column, record)
    _require_no_words(distinct, record)
    mark = _decimal_mark(distinct, record)
    values = distinct.comma if mark == "," else distinct.point
    unreadable = distinct.is_number & np.isnan(values)
    distinct.refuse_any(unreadable, "which has another decimal mark than the rest")
    unit = _only_unit(distinct, values)
    record.written[str(column.name)] = _notation(distinct, mark, unit)
    return pd.Series(values[distinct.cell_of_row], column.index, name=column.name)


def _require_no_words(distinct: _DistinctCells, record: Record) -> None:
    gaps = {folded(word) for word in gap_words(record, NO_NUMBER)}
    words = ~distinct.is_number
    words[words] = [folded(cell) not in gaps for cell in distinct.cells[words]]
    if not words.any():
        return
    first = str(distinct.cells[words][0]).strip()
    remedy = f"If it means missing, {record.pass_na(add=[first])}"
    name = distinct.column.name
    if name != record.target and _could_be_levels(distinct, words):
        remedy = f"To use it as a level, {record.pass_levels(name)}. {remedy}"
    distinct.refuse_any(words, f"which is not a number. {remedy}")


def _could_be_levels(distinct: _DistinctCells, words: Flags) -> bool:
    if distinct.count_rows(words) > distinct.count_rows(distinct.is_number):
        return True
    most = max(4, len(distinct.column) / 2)  # 0, 1, 2 and 3+ are levels in the shortest table
    return len(distinct.cells) <= min(FEW_AMOUNTS, most)


def _decimal_mark(distinct: _DistinctCells, record: Record) -> str:
    """The mark that reads most rows. If no cell settles it, the user or the other columns do."""
    fails_with_point = np.isnan(distinct.point)
    fails_with_comma = np.isnan(distinct.comma)
    settled = (fails_with_point != fails_with_comma).any()
    ambiguous = distinct.is_number & (distinct.point != distinct.comma)
    if settled or not ambiguous.any():
        commas_win = distinct.count_rows(fails_with_comma) < distinct.count_rows(fails_with_point)
        return "," if commas_win else "."
    first = ambiguous.argmax()
    mark = record.decimal or _usual_mark(distinct.cells[first], record.marks)
    if not mark:
        distinct.refuse_any(
            ambiguous,
            f'which is ambiguous. For {distinct.point[first]:g}, pass decimal="."; '
            f'for {distinct.comma[first]:g}, pass decimal=","',
        )
    return mark


def _usual_mark(cell: str, marks: list[str]) -> str:
    """The decimal mark of a cell such as 1.234, going by the other columns; "" if unsure."""
    if "." in marks and "," in marks:
        return ""
    if "." in marks:
        return "."
    if "," in marks and ("," in cell or POINTS_GROUP in marks):
        return ","
    if not marks and "." in cell:  # as most programs write a number
        return "."
    return ""


def _only_unit(distinct: _DistinctCells, values: np.ndarray) -> str:
    unit = distinct.shared_unit or str(next(filter(None, distinct.units), ""))
    if distinct.shared_unit or unit in CONVERSIONS:
        needs_unit = distinct.is_number & (values != 0)  # zero is the same in any unit
    else:
        needs_unit = distinct.units != ""  # a currency may go unsaid
    distinct.refuse_any(
        needs_unit & (distinct.units != unit),
        f"while other cells are in {unit}, and a column has one unit",
    )
    return unit


def _notation(distinct: _DistinctCells, mark: str, unit: str) -> Notation:
    text = "".join(cell for cell in distinct.cells[distinct.is_number] if isinstance(cell, str))
    steps = []
    if mark == "," and "," in text:
        steps.append("decimal commas")
    if THOUSANDS[mark] in text:
        steps.append(f"{THOUSANDS[mark]!r} between thousands")
    if unit:
        steps.append(CONVERSIONS.get(unit, f"{unit} removed"))
    shows_mark = "." in text or "," in text
    return Notation(mark if shows_mark else "", unit, " and ".join(steps))


def _without(unit: str, cell: object) -> object:
    if unit and is_word(cell):
        return str(cell).strip().removesuffix(unit)
    return cell


def value_of(cell: object, name: str, record: Record) -> float:
    """One more cell's number, as the column `name` was read; NaN if it has none."""
    notation = record.notation(name)
    spelling = spelled(_without(notation.unit, cell))
    if spelling.unit not in ("", notation.unit, TRUTH):
        return nan
    if isnan(spelling.point):
        return spelling.comma
    if isnan(spelling.comma) or spelling.point == spelling.comma:
        return spelling.point
    mark = notation.mark or record.decimal or _usual_mark(str(cell), record.marks)
    return {".": spelling.point, ",": spelling.comma}.get(mark, nan)


def lacks_unit(cell: object) -> bool:
    """Whether a cell is text that spells a bare number other than zero."""
    if not isinstance(cell, str) or not is_number(cell):
        return False
    spelling = spelled(cell)
    return not spelling.unit and 0 not in (spelling.point, spelling.comma)
