"""Where in a notebook an explorer is made, so that its menus can outlive a run of its cell."""

from collections import Counter
from typing import NamedTuple

from IPython import get_ipython

_made = Counter[str]()  # explorers, in each run of a cell


class Place(NamedTuple):
    cell: str
    number: int  #: among the explorers that the cell makes
    table: int  #: a hash, since an explorer of another table starts afresh


def this_place(source_code: str) -> Place | None:
    """The place of a new explorer for the table that this code makes; None outside a notebook."""
    request = getattr(get_ipython(), "parent_header", {})
    cell = request.get("metadata", {}).get("cellId")
    if not cell:
        return None
    run = request["header"]["msg_id"]
    _made[run] += 1
    return Place(cell, _made[run], hash(source_code))
