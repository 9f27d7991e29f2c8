"""The book's explorers. Each takes any problem, and first values for its controls by name."""

from droplab.widgets.beyond import averaging, bounds, phases, risk, schemes
from droplab.widgets.explorer import Explorer
from droplab.widgets.talk import cloud, ellipses, floor, neuron, operator, paths, ridge
from droplab.widgets.upload import your_data

__all__ = [
    "Explorer",
    "averaging",
    "bounds",
    "cloud",
    "ellipses",
    "floor",
    "neuron",
    "operator",
    "paths",
    "phases",
    "ridge",
    "risk",
    "schemes",
    "your_data",
]
