"""What the user chose about a table, and what reading and fitting it have found out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Notation(NamedTuple):
    """How the numbers of one column were written."""

    mark: str = ""  # the decimal mark, if any cell showed it
    unit: str = ""
    in_words: str = ""  # what reading them took, for a note


@dataclass
class Record:
    """It travels in the attrs of the frame that `read` returns, and ends in the problem."""

    # The user's options.
    decimal: str | None = None
    na: list[str | float] | None = None
    totals: str | None = None
    levels: list[str] = field(default_factory=list)
    target: str = ""

    #: Sentences on what was left out or is in doubt. Each is also a warning.
    notes: list[str] = field(default_factory=list)
    #: Sentences on what was recoded. These do not warn.
    asides: list[str] = field(default_factory=list)

    #: By column, for those whose numbers came as text.
    written: dict[str, Notation] = field(default_factory=dict)
    #: What any column has shown about the table's decimal mark; see `numeric.observe`.
    marks: list[str] = field(default_factory=list)
    #: The usual words for a gap that were seen among numbers.
    gaps: list[str] = field(default_factory=list)
    #: The positions of the rows that were left out as totals, means and the like.
    summaries: list[int] = field(default_factory=list)
    #: How many rows stayed. Reading the frame again looks for totals only if it has grown.
    judged: int = 0

    #: By column, the number of gaps, for those that had any.
    missing: dict[str, int] = field(default_factory=dict)
    #: For the same columns, the number of rows that have their only gap there.
    sole_gaps: dict[str, int] = field(default_factory=dict)
    #: By fitted column, its levels, or a sorted sample of its numbers with both extremes.
    seen: dict[str, list] = field(default_factory=dict)
    #: By column, the level that each slip of the keyboard was read as.
    slips: dict[str, dict[str, str]] = field(default_factory=dict)

    def notation(self, name: str) -> Notation:
        # A frame that was saved and loaded may have a plain list here.
        return Notation(*self.written.get(name, ()))

    def pass_na(self, add: Sequence[str | float] = (), remove: Sequence[str] = ()) -> str:
        """The remedy "pass na=[…]". That replaces the usual words, so it repeats those in use."""
        in_use = self.gaps if self.na is None else self.na
        kept = [word for word in in_use if word not in remove]
        return f"pass na={[*kept, *add]!r}"

    def pass_levels(self, add: object) -> str:
        """The remedy "pass levels=[…]", with one more column than now."""
        return f"pass levels={[*self.levels, add]!r}"

    def causes(self, about: str = "") -> str:
        """The notes that contain `about`, to follow an error that they may explain."""
        return "".join(f" {note}" for note in self.notes + self.asides if about in note)
