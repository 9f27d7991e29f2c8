"""Give every column a name of its own, and find the column that a user means."""

from collections import Counter
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import count

from droplab.tables.cells import loosely
from droplab.tables.messages import listed
from droplab.tables.record import Record

MOST_SUGGESTIONS = 5


def unique_names(labels: Iterable[object], record: Record) -> list[str]:
    names = [_as_name(label) or f"Unnamed: {j}" for j, label in enumerate(labels)]
    taken = set(names)
    repeated = [name for name, times in Counter(names).items() if times > 1]
    for name in repeated:
        numbered = (f"{name} ({k})" for k in count(1))
        free = (candidate for candidate in numbered if candidate not in taken)
        names = [next(free) if other == name else other for other in names]
        record.notes.append(f"Several columns are named {name!r}, so each got a number.")
    return names


def _as_name(label: object) -> str:
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label).strip()


def matching(wanted: object, names: Collection[str]) -> list[str]:
    """The column named exactly so; or else all that differ only in letter case and spacing."""
    exact = str(wanted).strip()
    if exact in names:
        return [exact]
    return [name for name in names if loosely(name) == loosely(wanted)]


def find(lead: str, wanted: object, names: Collection[str], record: Record) -> str:
    """The one column that `wanted` names; or an error that opens with `lead`, such as "target="."""
    matches = matching(wanted, names)
    if len(matches) == 1:
        return matches[0]
    fault = "several columns" if matches else "no column"
    raise ValueError(
        f"{lead}{wanted!r} matches {fault}. "
        f"The nearest names are {listed(matches or _nearest(wanted, names))}.{record.causes()}"
    )


def _nearest(wanted: object, names: Collection[str]) -> list[str]:
    name_of = {loosely(name): name for name in names}
    closest = get_close_matches(loosely(wanted), name_of, MOST_SUGGESTIONS, cutoff=0)
    return [name_of[key] for key in closest]
