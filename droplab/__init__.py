"""Dropout in linear regression: simulations and exact theory as labelled xarray datasets."""

from droplab import examples
from droplab.advice.advise import advise
from droplab.advice.cross_validation import cross_validate
from droplab.enumeration import mask_average
from droplab.frameworks import from_framework, to_framework
from droplab.problem import Problem
from droplab.results.asymptotic import limit, stability
from droplab.results.comparison import compare
from droplab.results.estimators import estimators
from droplab.results.operator import SecondMomentMap
from droplab.results.simulated import simulate
from droplab.results.stepwise import bounds, moments, risk
from droplab.results.tails import tails
from droplab.training import SGD
from droplab.version import __version__

__all__ = [
    "SGD",
    "Problem",
    "SecondMomentMap",
    "__version__",
    "advise",
    "bounds",
    "compare",
    "cross_validate",
    "estimators",
    "examples",
    "from_framework",
    "limit",
    "mask_average",
    "moments",
    "risk",
    "simulate",
    "stability",
    "tails",
    "to_framework",
]
