"""Decide what each column means: a number, a set of levels, or nothing to regress on."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from droplab.plumbing.centring import epsilons, is_constant
from droplab.tables import codes, levels
from droplab.tables.cells import gap_words, loosely
from droplab.tables.messages import refuse_any
from droplab.tables.numeric import are_few, as_numbers, holds_numbers, value_of
from droplab.tables.record import Record

# Why a column is nothing to regress on, as the messages put it.
EMPTY = "no values"
CONSTANT = "one constant value"
DATES = "dates or times"
FREE_TEXT = "names, or text with too many levels"
ROW_NUMBERS = "row numbers"

MOST_LEVELS = 50  # the states of the USA; more are likelier to be names

#: Names that mean row labels, whatever stands under them.
LABEL_NAME = re.compile(r"id|row[._ ]?names")
#: What pandas and readr call a first column without a name. It may also hold measurements.
FIRST_UNNAMED = re.compile(r"unnamed: 0(\.\d+)?|\.\.\.1")
#: Words that mean row labels above a running count: "Sr. No.", but not "Number of doses".
NUMBERING_NAME = re.compile(
    r"\b(id|index|idx|row|obs|s?no|nr|num|number|serial|unnamed)\b(?! of)|#"
)
WORD_BREAK = re.compile(r"(?<=\w)[_.]|(?<=[a-z])(?=[A-Z])")  # as in car_ID and SaleDate

_DATE_WORD = "(date|datum|fecha|timestamp)"
#: Names that start or end with such a word, but not "sales to date".
DATE_NAME = re.compile(rf"^{_DATE_WORD}\b|(?<!\bto) {_DATE_WORD}$")
LEAST_SERIAL_DATE = 10_000  # a spreadsheet's day in 1927; years and days of the month are smaller

_SHORT_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_LONG_MONTH = (
    "january|february|march|april|june|july|august|sept|september|october|november|december"
)
_MONTH = f"({_SHORT_MONTH}|{_LONG_MONTH})"
_DATE_FORMS = [
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(\b|T)",  # 2024-01-31, 31.01.2024
    r"\d{4}-\d\d$",  # 2024-01
    r"\d\d?:\d\d(?!\d)",  # 9:30
    rf"(\d\d?|\d{{4}})[-. ]+{_MONTH}\b",  # 3 Jan, 1975 Jan
    rf"\d\d?[-. ]+({_SHORT_MONTH})\w*[-. ]+\d{{4}}",  # 3. Januar 2024
    rf"{_MONTH}[-. ]+\d",  # Jan 3
]
DATE = re.compile("|".join(_DATE_FORMS), re.IGNORECASE)
PERIOD = re.compile(r"\d{4}-(00|1[3-9]|[2-9]\d)")  # 1960-64 is a level: there is no month 64
DATES_SAMPLED = 100  # distinct cells; a column of dates shows in far fewer


def plain(column: pd.Series, record: Record) -> pd.Series:
    """A column in one of four types: numbers, levels, dates or objects. Codes in `na` are gaps."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        gaps = gap_words(record, usual=()) - levels.kept_as_levels(column, record)
        return column.cat.remove_categories([c for c in column.cat.categories if str(c) in gaps])
    if column.dtype.kind in "biuf":
        return _plain_numbers(column, record)
    if column.dtype == object:  # pandas cannot count lists among the cells
        hashable = [cell if isinstance(cell, Hashable) else str(cell) for cell in column]
        return pd.Series(hashable, column.index, object, column.name)
    if column.dtype.kind in "Mc":  # complex numbers stay, to be refused by name
        return column
    return column.astype(object)


def _plain_numbers(column: pd.Series, record: Record) -> pd.Series:
    """In NumPy's type of the same precision, by which constancy and rank are judged."""
    dtype = np.asarray(column).dtype
    column = column.astype(dtype if dtype.kind in "iuf" else float)
    for code in record.na or ():
        column = column.mask(column == value_of(code, str(column.name), record))
    return column


def meaning(column: pd.Series, record: Record, named: bool = False) -> pd.Series:
    """A `plain` column with NaN for its gaps, and as levels if it holds few words.

    In a column that the user `named` as a feature, a few dates are levels too.
    """
    if column.dtype != object:
        return column
    words = levels.words_of(column, record)
    if holds_numbers(column, record):
        return column.where(words.notna())
    if not are_few(words.nunique(), len(words), MOST_LEVELS):
        return words
    if not named and _are_dates(words):
        return words
    levels.note_gaps_that_may_be_levels(column, words, record)
    return levels.as_levels(levels.without_slips(words, record))


def why_unusable(column: pd.Series, record: Record, named: bool = False) -> str:
    """What a column from `meaning` holds, if that is nothing to regress on; else "".

    What is only guessed from a column's name does not count against a `named` one.
    """
    present = column.dropna() if column.hasnans else column
    if present.empty:
        return EMPTY
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CONSTANT if present.nunique() == 1 else ""
    if not holds_numbers(column, record):
        return DATES if column.dtype.kind == "M" or _are_dates(present) else FREE_TEXT
    if not named and _holds_labels(column):
        return ROW_NUMBERS
    if _has_faulty_cell(present):
        return ""  # `require_numbers` will name it
    values = present.to_numpy(float)
    if is_constant(values, epsilons(column)[0]):
        return CONSTANT
    if named:
        return ""
    return _guess_from_name(column, values)


def _holds_labels(column: pd.Series) -> bool:
    """By its name alone, or as an unnamed first column with the likes of 2b among its numbers."""
    name = loosely(column.name)
    if LABEL_NAME.fullmatch(name):
        return True
    return bool(FIRST_UNNAMED.fullmatch(name)) and column.dtype == object


def _has_faulty_cell(present: pd.Series) -> bool:
    return present.dtype.kind in "Oc" or bool(np.isinf(present.to_numpy(float)).any())


def _guess_from_name(column: pd.Series, values: np.ndarray) -> str:
    """Dates or row numbers, if the name suggests them and the values agree; else ""."""
    name = loosely(WORD_BREAK.sub(" ", str(column.name)))
    if DATE_NAME.search(name) and values.min() > LEAST_SERIAL_DATE:
        return DATES
    if NUMBERING_NAME.search(name) and "year" not in name.split() and _counts_up(column, values):
        return ROW_NUMBERS
    if FIRST_UNNAMED.fullmatch(loosely(column.name)) and (values % 1 == 0).all():
        return ROW_NUMBERS
    return ""


def _counts_up(column: pd.Series, values: np.ndarray) -> bool:
    """By one for each value, or by one for each row, gaps included."""
    steps = np.diff(values)
    rows_between = np.diff(np.flatnonzero(column.notna()))
    return bool((steps == 1).all() or (steps == rows_between).all())


def _are_dates(words: pd.Series) -> bool:
    distinct = [str(word) for word in words.dropna().unique()[:DATES_SAMPLED]]
    dates = [word for word in distinct if DATE.match(word)]
    return 2 * len(dates) > len(distinct) and not any(map(PERIOD.fullmatch, distinct))


def require_numbers(column: pd.Series, record: Record) -> None:
    """Refuse a faulty or infinite cell, and a number that seems to stand for a gap."""
    if column.dtype.kind in "Oc":
        column = as_numbers(column, record)
    values = column.to_numpy()
    infinite = np.isinf(values)
    if infinite.any():
        remedy = record.pass_na(add=[str(values[infinite][0])])
        refuse_any(column, infinite, f"which is not finite. If it means missing, {remedy}")
    suspects = codes.suspects(values)
    if not suspects:
        return
    doubt = (
        f"{column.name!r} holds {' and '.join(map(str, suspects))}, far from its other values. "
        f"If that means missing, {record.pass_na(add=suspects)}"
    )
    if not codes.are_data(record):
        raise ValueError(f"{doubt}; if it is data, {codes.pass_as_data(record)}.")
    record.notes.append(f"{doubt}.")
