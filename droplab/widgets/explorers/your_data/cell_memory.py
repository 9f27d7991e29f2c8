"""Where in a notebook an explorer is made, so that an upload can outlive a run of its cell."""

from collections import Counter

from IPython import get_ipython

_made = Counter[str]()  # explorers, in each run of a cell


def this_place(source: str) -> tuple | None:
    """The running cell, a new explorer's number in it, and its table; None outside a notebook."""
    request = getattr(get_ipython(), "parent_header", {})
    if not (cell := request.get("metadata", {}).get("cellId")):
        return None
    run = request["header"]["msg_id"]
    _made[run] += 1
    return cell, _made[run], hash(source)
