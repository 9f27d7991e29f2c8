"""The book's explorers, and `check`, which marks an exercise.

An explorer takes first values for its controls, and most take any problem.
"""

from droplab.widgets.checker import check
from droplab.widgets.explorers.averaging import averaging
from droplab.widgets.explorers.bounds import bounds
from droplab.widgets.explorers.cloud import cloud
from droplab.widgets.explorers.contest import contest
from droplab.widgets.explorers.density import density
from droplab.widgets.explorers.ellipses import ellipses
from droplab.widgets.explorers.floor import floor
from droplab.widgets.explorers.minibatches import minibatches
from droplab.widgets.explorers.neuron import neuron
from droplab.widgets.explorers.operator import operator
from droplab.widgets.explorers.paths import paths
from droplab.widgets.explorers.phases import phases
from droplab.widgets.explorers.playground.widget import Playground, playground
from droplab.widgets.explorers.ridge import ridge
from droplab.widgets.explorers.risk import risk
from droplab.widgets.explorers.schemes import schemes
from droplab.widgets.explorers.units import units
from droplab.widgets.explorers.your_data.advice_explorer import YourData, your_data
from droplab.widgets.machinery.explorer import Explorer

__all__ = [
    "Explorer",
    "Playground",
    "YourData",
    "averaging",
    "bounds",
    "check",
    "cloud",
    "contest",
    "density",
    "ellipses",
    "floor",
    "minibatches",
    "neuron",
    "operator",
    "paths",
    "phases",
    "playground",
    "ridge",
    "risk",
    "schemes",
    "units",
    "your_data",
]
