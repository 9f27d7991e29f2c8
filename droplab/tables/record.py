"""What the user chose about a table, and what reading and fitting it have found out."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Record:
    """It travels in the attrs of the frame that `read` returns, and ends in the problem."""

    decimal: str | None = None
    na: list[str | float] | None = None
    totals: str | None = None
    levels: list[str] = field(default_factory=list)
    target: str = ""
    notes: list[str] = field(default_factory=list)  # these also warn
    asides: list[str] = field(default_factory=list)  # these do not
    written: dict[str, tuple[str, str, str]] = field(default_factory=dict)  # mark, unit, in words
    marks: list[str] = field(default_factory=list)  # see cells.observe
    gaps: list[str] = field(default_factory=list)  # the usual words for missing that were seen
    summaries: list[int] = field(default_factory=list)  # the positions of rows left out as such
    judged: int = 0  # the number of rows that stayed; they are not searched for totals again
    missing: dict[str, int] = field(default_factory=dict)  # the gaps of each column that had any
    sole_gaps: dict[str, int] = field(default_factory=dict)  # rows whose only gap is there
    seen: dict[str, list] = field(default_factory=dict)  # a fitted column's levels or some numbers
    slips: dict[str, dict[str, str]] = field(default_factory=dict)  # the level that each meant

    def pass_na(self, add: Sequence[str | float] = (), remove: Sequence[str] = ()) -> str:
        """A list replaces the usual words, so it has to repeat those that the table needs."""
        now = self.gaps if self.na is None else self.na
        return f"pass na={[*(word for word in now if word not in remove), *add]!r}"

    def causes(self, option: str = "") -> str:
        """The notes, or those that name an option, to follow an error that they may explain."""
        return "".join(f" {note}" for note in self.notes + self.asides if option in note)


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return ", ".join(repr(str(name)) for name in names[:20]) + more
