"""Read a column of words as levels."""

import pandas as pd

from droplab.tables.cells import MISSING, as_word, gap_words, is_number, loosely
from droplab.tables.messages import listed
from droplab.tables.record import Record

SLIP_RARITY = 4  # the usual spelling is over so many times as common as a slip
SHORTEST_SLIP = 3  # letters; AA, Aa and aa are three genotypes


def words_of(column: pd.Series, record: Record) -> pd.Series:
    """A column as text without stray spaces, and with NaN for its gaps."""
    words = column.astype(object).map(as_word, na_action="ignore")
    gaps = gap_words(record) - kept_as_levels(words, record)
    return words.mask(words.isin(gaps)).astype(object)


def kept_as_levels(column: pd.Series, record: Record) -> set[str]:
    """The words for a gap that are levels here: `levels` keeps a region called NA."""
    if column.name in record.levels and not _has_a_number(column):
        return MISSING
    return set()


def _has_a_number(column: pd.Series) -> bool:
    return any(map(is_number, column.dropna().unique()))


def as_levels(words: pd.Series) -> pd.Series:
    levels = sorted(set(words.dropna()), key=lambda word: (word.casefold(), word))
    return words.astype(pd.CategoricalDtype(levels))


def note_gaps_that_may_be_levels(column: pd.Series, words: pd.Series, record: Record) -> None:
    """Say so if `words_of` the column took a word such as NA for a gap."""
    lost = set(column[words.isna()].dropna().map(as_word))
    unsure = sorted(lost & MISSING)
    if not unsure or words.isna().all():
        return
    if _has_a_number(words):
        remedy = record.pass_na(remove=unsure)
    elif record.na is None:
        everywhere = record.pass_na(remove=unsure)
        remedy = f"{record.pass_levels(column.name)}, or for every column {everywhere}"
    else:
        remedy = record.pass_levels(column.name)
    record.notes.append(
        f"In {column.name!r}, read {listed(unsure)} as missing. If that is a level, {remedy}."
    )


def without_slips(words: pd.Series, record: Record) -> pd.Series:
    """Read a rare "Gas" or "gas." as the usual "gas". Codes such as TSM0 and tSM0 stay apart."""
    counts = words.value_counts()
    usual_spellings: dict[str, str] = {}
    slips: dict[str, str] = {}
    kept_apart: set[str] = set()
    for word in counts.index:  # the most common first
        usual = usual_spellings.setdefault(loosely(word).removesuffix("."), word)
        if _is_typed_word(word) and SLIP_RARITY * counts[word] < counts[usual]:
            slips[word] = usual
        elif word != usual:
            kept_apart |= {usual, word}
    if slips:
        record.slips[str(words.name)] = slips
        readings = ", ".join(f"{slip!r} as {level!r}" for slip, level in slips.items())
        record.notes.append(f"In {words.name!r}, read {readings}.")
    if kept_apart:
        record.notes.append(
            f"In {words.name!r}, kept {listed(sorted(kept_apart))} apart, "
            "though some differ only in case or a full stop."
        )
    return words.replace(slips)


def _is_typed_word(word: str) -> bool:
    """Whether it is letters in lower case, upper case or capitalised, as a code seldom is."""
    letters = word.removesuffix(".")
    usual_case = letters.isupper() or letters[1:].islower()
    return len(letters) >= SHORTEST_SLIP and letters.isalpha() and usual_case
