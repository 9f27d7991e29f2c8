"""A menu of a table's columns or sheets."""

from pathlib import Path

import anywidget
from traitlets import Tuple, Unicode, Union


class NameMenu(anywidget.AnyWidget):
    """Holds one name, or a tuple of ticked ones. The name "" is shown as "automatic".

    The browser sends the name. A Dropdown sends its position, where the next table has another.
    """

    _esm = Path(__file__).with_suffix(".js").read_text("utf-8")
    _css = Path(__file__).with_suffix(".css").read_text("utf-8")
    description = Unicode().tag(sync=True)
    options = Tuple().tag(sync=True)
    value = Union([Unicode(), Tuple()]).tag(sync=True)

    def __init__(self, **traits: object) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _, chosen, __: self.choose(**chosen))

    def choose(self, name: str, checked: bool | None = None) -> None:
        """Pick a name, or tick or untick it. A name from an earlier table changes nothing."""
        if name not in self.options:
            return
        if checked is None:
            self.value = name
            return
        ticked = set(self.value)
        if checked:
            ticked.add(name)
        else:
            ticked.discard(name)
        self.value = tuple(each for each in self.options if each in ticked)
