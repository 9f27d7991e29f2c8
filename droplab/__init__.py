"""Dropout in linear regression: simulations and exact theory as labelled xarray datasets."""

from droplab import examples
from droplab.problem import Problem
from droplab.version import __version__

__all__ = ["Problem", "__version__", "examples"]
