"""Turn random words into draws from any law, at the speed of a table.

SciPy's own `ppf` takes from 0.1 microseconds to several milliseconds for each draw. Its
`NumericalInversePolynomial` takes seconds to set up, and fails where a density has a gap or a pole.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.streams import Words, uniforms
from droplab.training import MaskLaw

CELLS = 2**16  #: a word's high half picks a cell of the table, and its low half a place in it
TOLERANCE = 1e-6  #: in deviations for a quantile, and as a share of a tail for a probability
MOST_ATOMS = 2**18  #: a wider lattice is thinned to this many
MOST_KNOTS = 2**11  #: a distribution function found by quadrature is too rough ever to settle
_ENDS = uniforms(np.array([0, 2**32 - 1], np.uint32))  #: the least and the most that a word gives


class Quantiles:
    """A law's quantile function, shifted and scaled to mean 0 and variance 1."""

    @np.errstate(all="ignore")
    def __init__(self, masks: MaskLaw) -> None:
        law = masks.distribution
        self._mean = masks.mean
        self._std = masks.std
        discrete = _is_discrete(law)
        if discrete:
            self._inverse = _inverse_of_atoms(law)
        else:
            self._inverse = _inverse_of_curve(law, masks.mean, masks.std)
        # A straight line across each cell. Where that will not do, its slope is NaN.
        first_words = np.arange(CELLS, dtype=np.uint32) * CELLS
        self._left = self._search(first_words)
        self._slope = (self._search(first_words + (CELLS - 1)) - self._left) / (CELLS - 1)
        if discrete:
            is_no_line = self._slope != 0
        else:
            middle = self._search(first_words + CELLS // 2)
            is_no_line = abs(self._left + self._slope * (CELLS // 2) - middle) > TOLERANCE
        self._slope[is_no_line] = np.nan

    def __call__(self, words: Words) -> Array:
        cells = (words >> 16).astype(np.intp)
        values = self._slope.take(cells)
        values *= words.astype(np.uint16)
        values += self._left.take(cells)
        unknown = np.flatnonzero(np.isnan(values))  # in the tails and at jumps
        values.flat[unknown] = self._search(words.flat[unknown])
        return values

    def _search(self, words: Words) -> Array:
        return (np.asarray(self._inverse(uniforms(words))) - self._mean) / self._std


def _is_discrete(law: Any) -> bool:
    if hasattr(law, "icdf"):  # the newer kind always has a density, which is inf at an atom
        return bool(np.isinf(law.pdf(law.icdf(np.array([0.3, 0.6])))).all())
    return not hasattr(law, "pdf")


def _inverse_of_atoms(law: Any) -> Callable[[Array], Array | float]:
    family = getattr(law, "dist", law)
    if hasattr(family, "xk"):  # made from a list of values
        shift = law.support()[0] - family.xk[0]
        atoms = family.xk + shift
        below = np.cumsum(family.pk)
    else:
        least, most = law.icdf(_ENDS) if hasattr(law, "icdf") else law.ppf(_ENDS)
        if not least <= most:
            raise ValueError("SciPy cannot find the quantiles of masks; choose a narrower law.")
        count = min(round(most - least) + 1, MOST_ATOMS)
        atoms = least + np.linspace(0, most - least, count).round()
        below = np.fmax(law.cdf(atoms), law.cdf(atoms + 1e-9))  # a shift may round an atom down
    # A staircase: at each value of the distribution function it jumps to the next atom.
    return partial(np.interp, xp=np.repeat(below, 2)[:-1], fp=np.repeat(atoms, 2)[1:])


class _Knots(NamedTuple):
    """Points on a distribution function, in the order of a Hermite spline's arguments."""

    x: Array
    cdf: Array
    pdf: Array

    @classmethod
    def at(cls, law: Any, x: Array) -> "_Knots":
        return cls(x, law.cdf(x), np.nan_to_num(law.pdf(x), posinf=0))


def _inverse_of_curve(law: Any, mean: float, std: float) -> Callable[[Array], Array | float]:
    """Halve intervals until a spline predicts the distribution function, and invert that."""
    from scipy.interpolate import CubicHermiteSpline

    first = np.unique([*_walk_out(law, mean, -std), mean, *_walk_out(law, mean, std)])
    knots = _Knots.at(law, first)
    unsettled = np.arange(len(first) - 1)  # intervals, by the knot on their left
    while len(unsettled) and len(knots.x) < MOST_KNOTS:
        left, right = knots.x[unsettled], knots.x[unsettled + 1]
        middle = (left + right) / 2
        has_room = (left < middle) & (middle < right)
        unsettled = unsettled[has_room]
        new = _Knots.at(law, middle[has_room])
        allowed = TOLERANCE * np.minimum(new.cdf, 1 - new.cdf) + _ENDS[0]
        missed = abs(CubicHermiteSpline(*knots)(new.x) - new.cdf) > allowed
        knots = _Knots(*np.insert(knots, unsettled + 1, new, axis=1))
        # Each new knot has moved the later intervals up by one.
        left_halves = (unsettled + np.arange(len(unsettled)))[missed]
        unsettled = np.union1d(left_halves, left_halves + 1)
    # Many points, as dense as the knots are, between which straight lines will do.
    count = len(knots.x)
    x = np.interp(np.linspace(0, count - 1, 2 * CELLS), np.arange(count), knots.x)
    return partial(np.interp, xp=np.maximum.accumulate(CubicHermiteSpline(*knots)(x)), fp=x)


def _walk_out(law: Any, mean: float, stride: float) -> Iterator[float]:
    """Ever wider steps into one tail, until no word reaches further or quadrature loses the law."""
    last_tail = 1.0
    for x in np.clip(mean + stride * np.sinh(np.arange(1, 200) / 8), *law.support()):
        tail = law.cdf(x) if stride < 0 else 1 - law.cdf(x)
        if not tail <= last_tail + TOLERANCE:
            return
        yield x
        if tail <= _ENDS[0]:
            return
        last_tail = tail
