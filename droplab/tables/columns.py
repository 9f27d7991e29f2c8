"""Decide what each column means: a number, a set of levels, or nothing to regress on."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
import pandas as pd

from droplab.plumbing.centring import epsilons, is_constant
from droplab.tables.cells import (
    MISSING,
    as_numbers,
    gap_words,
    holds_numbers,
    is_number,
    refuse,
    spelled,
)
from droplab.tables.record import Record, listed

MAX_LEVELS = 50
ROW_LABELS = re.compile(r"unnamed: 0(\.\d+)?|\.\.\.1")
NUMBERING = re.compile(r"\b(id|index|idx|row|obs|s?no|nr|num|number|serial|unnamed)\b(?! of)|#")
DATE_NAME = re.compile(r"^(date|datum|fecha|timestamp)\b|(?<!\bto) (date|datum|fecha|timestamp)$")
IDENTIFIER = re.compile(r"id|row[._ ]?names")
MONTHS = "january february march april may june july august september october november december"
SHORT = "|".join(month[:3] for month in MONTHS.split())
MONTH = f"({MONTHS.replace(' ', '|')}|{SHORT}|sept)"
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(\b|T)|\d{4}-\d\d$|\d\d?:\d\d(?!\d)"
    rf"|\d\d?[-. ]+({MONTH}\b|({SHORT})\w*[-. ]+\d{{4}})|{MONTH}[-. ]+\d"
    rf"|\d{{4}}[-. ]+{MONTH}\b",
    re.IGNORECASE,
)
PERIOD = re.compile(r"\d{4}-(00|1[3-9]|[2-9]\d)")  # there is no month 64
NINES = re.compile(r"-?9+[78]?|(-9+|9{3,})\.9+")


def matching(wanted: object, names: Collection[str]) -> list[str]:
    """The columns that `wanted` names, whatever its letter case and spacing."""
    if str(wanted).strip() in names:
        return [str(wanted).strip()]
    return [name for name in names if _key(name) == _key(wanted)]


def find(argument: str, wanted: object, names: Collection[str], record: Record) -> str:
    if len(matches := matching(wanted, names)) == 1:
        return matches[0]
    keyed = {_key(name): name for name in names}
    nearest = matches or [keyed[key] for key in get_close_matches(_key(wanted), keyed, 5, 0)]
    raise ValueError(
        f"{argument}{wanted!r} matches {'several columns' if matches else 'no column'}. "
        f"The nearest names are {listed(nearest)}.{record.causes()}"
    )


def words_of(column: pd.Series, record: Record) -> pd.Series:
    """A column as text without stray spaces, and with NaN for its gaps."""
    words = column.astype(object).map(as_word, na_action="ignore")
    gaps = gap_words(record) - kept_as_levels(words, record)
    return words.mask(words.isin(gaps)).astype(object)


def kept_as_levels(column: pd.Series, record: Record) -> set[str]:
    if column.name in record.levels and not any(map(is_number, column.dropna().unique())):
        return MISSING - {""}
    return set()


def as_levels(words: pd.Series) -> pd.Series:
    levels = sorted(set(words.dropna()), key=lambda word: (word.casefold(), word))
    return words.astype(pd.CategoricalDtype(levels))


def meaning(column: pd.Series, record: Record, named: bool = False) -> pd.Series:
    """A tidy frame's column as levels, if it holds few words. A `named` one holds no dates."""
    if column.dtype != object:
        return column
    words = words_of(column, record)
    if holds_numbers(column, record):
        return column.where(words.notna())
    most = min(MAX_LEVELS, max(3, len(words) / 2), len(words) - 1)
    if words.nunique() > most or (_are_dates(words) and not named):
        return words
    unsure = sorted(set(column[words.isna()].dropna().map(as_word)) & MISSING - {""})
    if unsure and words.notna().any():
        remedy = f"pass levels={[*record.levels, column.name]}"
        if any(map(is_number, words.dropna().unique())):
            remedy = record.pass_na(remove=unsure)
        elif record.na is None:
            remedy += f", or for every column {record.pass_na(remove=unsure)}"
        record.notes.append(
            f"In {column.name!r}, read {listed(unsure)} as missing. If that is a level, {remedy}."
        )
    return as_levels(_one_spelling(words, record))


def why_unusable(column: pd.Series, record: Record, named: bool = False) -> str:
    """What a column from `meaning` holds, if that is nothing to regress on; else "".

    What is only guessed from a column's name does not count against a `named` one.
    """
    present = column.dropna() if column.hasnans else column
    if present.empty:
        return "no values"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "one constant value" if present.nunique() == 1 else ""
    if not holds_numbers(column, record):
        dates = column.dtype.kind == "M" or _are_dates(present)
        return "dates or times" if dates else "names, or text with too many levels"
    if IDENTIFIER.fullmatch(_key(column.name)) and not named:
        return "row numbers"
    if (labels := ROW_LABELS.fullmatch(_key(column.name))) and column.dtype == object and not named:
        return "row numbers"  # with the likes of 2b among them
    if column.dtype.kind in "Oc" or np.isinf(values := present.to_numpy(float)).any():
        return ""  # `require_numbers` will name the faulty cell
    if is_constant(values, epsilons(column)[0]):
        return "one constant value"
    if named:
        return ""
    name_in_words = _key(re.sub(r"(?<=\w)[_.]|(?<=[a-z])(?=[A-Z])", " ", str(column.name)))
    if DATE_NAME.search(name_in_words) and values.min() > 10_000:  # 45000, or 20240131
        return "dates or times"
    steps = np.diff(values)
    running = (steps == 1).all() or (steps == np.diff(np.flatnonzero(column.notna()))).all()
    counts = NUMBERING.search(name_in_words) and "year" not in name_in_words.split() and running
    return "row numbers" if counts or (labels and (values % 1 == 0).all()) else ""


def require_numbers(column: pd.Series, record: Record) -> None:
    """Refuse a faulty or infinite cell, and a number that seems to stand for a gap."""
    if column.dtype.kind in "Oc":
        column = as_numbers(column, record)
    if (infinite := np.isinf(values := column.to_numpy())).any():
        na = record.pass_na(add=[str(values[infinite][0])])
        refuse(column, infinite, f"which is not finite. If it means missing, {na}")
    if found := codes(values):
        said = f"{column.name!r} holds {' and '.join(map(str, found))}, far from its other values"
        said += f". If that means missing, {record.pass_na(add=found)}"
        if not codes_are_settled(record):
            raise ValueError(f"{said}; if it is data, {pass_codes_as_data(record)}.")
        record.notes.append(f"{said}.")


def codes_are_settled(record: Record) -> bool:
    if record.na is None:
        return False
    return not record.na or any(np.isfinite(spelled(x)[:2]).any() for x in record.na)


def pass_codes_as_data(record: Record) -> str:
    if not record.gaps and not record.na:
        return record.pass_na()
    return f"{record.pass_na(add=[1e30])} (any unused number in the list will do)"


def codes(values: np.ndarray) -> list[float]:
    """Up to three values at a column's ends that look like -999, and lie far from the rest."""
    ends = np.nanmin(values), np.nanmax(values)
    if not any((end < 0 and end % 1 == 0) or str(end).lstrip("-")[0] == "9" for end in ends):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)

    def is_code(k: int) -> bool:
        text = str(distinct[k]).removesuffix(".0")
        if counts[k] > 1:
            return bool(NINES.fullmatch(text)) or (distinct[k] < 0 and distinct[k] % 1 == 0)
        return bool(NINES.fullmatch(text)) and sum(map(str.isdigit, text)) > 2

    for low, high in ((low, size - low) for size in (3, 2, 1) for low in range(size + 1)):
        rest = distinct[low : max(0, len(distinct) - high)].astype(float)
        outer = [*range(low), *range(len(distinct) - high, len(distinct))]
        if len(rest) > 1 and all(map(is_code, outer)):
            distances = np.maximum(rest[0] - distinct[outer], distinct[outer] - rest[-1])
            if distances.min() > np.ptp(rest) * (0.5 if len(rest) >= 10 else 10):
                return [int(x) if x % 1 == 0 else float(str(x)) for x in distinct[outer]]
    return []


def _one_spelling(words: pd.Series, record: Record) -> pd.Series:
    """Read a rare "Gas" or "gas." as the usual "gas". Codes such as TSM0, tSM and Aa stay apart."""
    counts, usual, slips, apart = words.value_counts(), dict[str, str](), {}, []
    for word in counts.index:
        level, stem = usual.setdefault(_key(word).removesuffix("."), word), word.removesuffix(".")
        typed = len(stem) > 2 and stem.isalpha() and (stem.isupper() or stem[1:].islower())
        if typed and 4 * counts[word] < counts[level]:
            slips[word] = level
        elif word != level:
            apart += [level, word]
    if slips:
        record.slips[str(words.name)] = slips
        read = ", ".join(f"{word!r} as {level!r}" for word, level in slips.items())
        record.notes.append(f"In {words.name!r}, read {read}.")
    if apart := sorted(set(apart)):
        kept = f"kept {listed(apart)} apart, though some differ only in case or a full stop"
        record.notes.append(f"In {words.name!r}, {kept}.")
    return words.replace(slips)


def as_word(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer()
    return " ".join(unicodedata.normalize("NFC", f"{cell:.0f}" if whole else str(cell)).split())


def _key(name: object) -> str:
    return unicodedata.normalize("NFKC", as_word(name)).casefold()


def _are_dates(words: pd.Series) -> bool:
    first = [str(word) for word in words.dropna().unique()[:100]]
    dates = 2 * sum(bool(DATE.match(word)) for word in first) > len(first)
    return dates and not any(map(PERIOD.fullmatch, first))
