"""The code behind an explorer: what "Show code" shows is the source of the functions that ran."""

import inspect
from collections.abc import Callable, Mapping
from typing import cast

import xarray as xr

from droplab.widgets.machinery import script

#: Functions in the order that they run, each under the name that its result is to have.
Steps = Mapping[str, Callable[..., object]]
Names = dict[str, object]


class Recipe:
    """Functions that make `dataset` from named inputs.

    Each parameter of a function names an input or an earlier result. As in a spreadsheet, a
    function is called again only when one of its arguments has changed.

    >>> def square(side):
    ...     return side**2
    >>> def total(area, extra):
    ...     return area + extra
    >>> Recipe({"area": square, "dataset": total}).run({"side": 3, "extra": 1})
    10
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._reads = {name: inspect.signature(step).parameters for name, step in steps.items()}
        self._inputs: Names = {}
        self._arguments: dict[str, Names] = {}  # of each step's last call
        self.names: Names = {}  #: the last inputs and results

    def run(self, inputs: Mapping[str, object]) -> xr.Dataset:
        """The dataset for these inputs. If a step raises, nothing has changed."""
        read = set().union(*self._reads.values())
        inputs = {name: value for name, value in inputs.items() if name in read}
        names = dict(inputs)
        arguments = {}
        for result, step in self._steps.items():
            given = {name: names[name] for name in self._reads[result] if name in names}
            if result in self._arguments and _unchanged(self._arguments[result], given):
                names[result] = self.names[result]
            else:
                names[result] = step(**given)
            arguments[result] = given
        self.names = names
        self._inputs = inputs
        self._arguments = arguments
        return cast(xr.Dataset, names["dataset"])

    def code(self, **spelled: str) -> str:
        """A script that makes the last dataset again. `spelled` gives the code for an input."""
        inputs = [
            spelled.get(name) or script.assignment(name, v) for name, v in self._inputs.items()
        ]
        calls = [
            f"{result} = {script.call(step, self._arguments[result])}"
            for result, step in self._steps.items()
        ]
        return script.assemble(self._steps.values(), inputs, [*calls, "dataset"])


def _unchanged(old: Names, new: Names) -> bool:
    return old.keys() == new.keys() and all(_same(old[name], new[name]) for name in new)


def _same(old: object, new: object) -> bool:
    """Plain values are compared. Arrays and datasets, which would be slow, must be one object."""
    if old is new:
        return True
    return isinstance(old, script.LITERALS) and type(old) is type(new) and old == new
