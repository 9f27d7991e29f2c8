"""Decide what each column means: a number, a set of levels, or nothing to regress on."""

import re
import unicodedata
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from droplab.tables.cells import MISSING, Reading, as_numbers

MAX_LEVELS = 50
ROW_LABELS = re.compile(r"unnamed: 0(\.\d+)?|row[._ ]?names|\.\.\.1")
COUNTERS = re.compile(r"unnamed: \d+|index|id|row|obs|no\.?|nr\.?|#")
DATE_NAME = re.compile(r"(^|[ _])(date|datum|fecha|timestamp)$")
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b|\d{4}-\d\d$|\d\d?:\d\d"
    rf"|\d\d?[-. ]+{MONTH}\b|{MONTH}[-. ]+\d",
    re.IGNORECASE,
)


def find(argument: str, wanted: Any, names: pd.Index) -> str:
    """The column that `wanted` names, whatever its letter case and spacing."""
    if str(wanted).strip() in names:
        return str(wanted).strip()
    matches = [name for name in names if _key(name) == _key(wanted)]
    if len(matches) == 1:
        return matches[0]
    keyed = {_key(name): name for name in names}
    nearest = matches or [keyed[key] for key in get_close_matches(_key(wanted), keyed, 5, 0)]
    raise ValueError(
        f"{argument}={wanted!r} matches {'several columns' if matches else 'no column'}. "
        f"The nearest names are {listed(nearest)}."
    )


def meaning(column: pd.Series, signs: list[str], notes: list[str]) -> pd.Series:
    """A tidy frame's column as floats or as levels, where it can be; a faulty cell is refused."""
    if (reading := near_numbers(column, signs)) and reading.fault:
        refuse(column, *reading.fault)
    if column.dtype.kind == "c":
        refuse(column, 0, "which is complex. Pass real numbers")
    if column.dtype != object:
        return column
    words = _one_spelling(column.map(_word), notes)
    levels = sorted(set(words.dropna()) - MISSING, key=lambda word: (word.casefold(), word))
    few = len(levels) <= min(MAX_LEVELS, max(3, words.count() / 2)) and len(levels) < len(words)
    words = words.where(words.isin(levels))
    return words.astype(pd.CategoricalDtype(levels)) if few and not _dates(words) else words


def _one_spelling(words: pd.Series, notes: list[str]) -> pd.Series:
    """Read "Gas" and "gas." as the commoner "gas", but leave codes such as Aa and aa apart."""
    spellings, usual, changes = words.value_counts().index, dict[str, str](), {}
    for word in spellings if len(spellings) <= 4 * MAX_LEVELS else []:
        key = _key(word).removesuffix(".")
        if len(key) > 2 and word not in MISSING and usual.setdefault(key, word) != word:
            changes[word] = usual[key]
    if changes:
        read = ", ".join(f"{word!r} as {level!r}" for word, level in changes.items())
        notes.append(f"In {words.name!r}, read {read}.")
    return words.replace(changes)


def near_numbers(column: pd.Series, signs: list[str]) -> Reading | None:
    """Why a column that is mostly numbers was left as text."""
    return as_numbers(column.tolist(), set(signs)) if column.dtype == object else None


def why_unusable(column: pd.Series) -> str:
    """What a column from `meaning` holds, if that is nothing to regress on; else ""."""
    present, name = column.dropna(), _key(column.name)
    if present.empty:
        return "no values"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "one constant value" if present.nunique() == 1 else ""
    if column.dtype != float:
        dates = column.dtype.kind in "mM" or _dates(present)
        return "dates or times" if dates else "names, or text with too many levels"
    values = present.to_numpy()
    low, high = values.min(), values.max()
    if np.isinf([low, high]).any():
        return ""
    if high - low <= 4 * np.spacing(max(abs(low), abs(high))):  # 0.1 + 0.2 beside 0.3, too
        return "one constant value"
    if DATE_NAME.search(name) and low > 10_000:  # a spreadsheet's day numbers, or 20240131
        return "dates or times"
    counts = COUNTERS.fullmatch(name) and (np.diff(values) == 1).all()
    labels = ROW_LABELS.fullmatch(name) and (values % 1 == 0).all()
    return "row numbers" if counts or labels else ""


def refuse(column: pd.Series, position: int, why: str) -> None:
    raise ValueError(
        f"Column {column.name!r} holds {str(column.iloc[position])!r:.60} "
        f"{place(column.index, position)}, {why}, or do without the column."
    )


def place(index: pd.Index, position: int) -> str:
    return f"{'on line' if index.name == 'line' else 'in row'} {index[position]}"


def listed(names: list[Any]) -> str:
    more = f" and {len(names) - 20} more" if names[20:] else ""
    return ", ".join(repr(str(name)) for name in names[:20]) + more


def _word(cell: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def _key(name: Any) -> str:
    return unicodedata.normalize("NFKC", _word(name)).casefold()


def _dates(words: pd.Series) -> bool:
    sample = words.dropna().iloc[:100]
    return 2 * sum(bool(DATE.match(str(word))) for word in sample) > len(sample)
