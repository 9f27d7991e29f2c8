"""Turn random words into draws from any law, at the speed of a table.

SciPy's own `ppf` takes from 0.1 microseconds to several milliseconds for each draw. Its
`NumericalInversePolynomial` takes seconds to set up, and fails where a density has a gap or a pole.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.streams import Words, uniforms
from droplab.training import MaskLaw

CELLS = 2**16  #: a word's high half picks a cell of the table, and its low half a place in it
TOLERANCE = 1e-6
MOST_ATOMS = 2**18  #: a wider lattice is thinned to this many
MOST_KNOTS = 2**11  #: a distribution function found by quadrature is too rough ever to settle
_ENDS = uniforms(np.array([0, 2**32 - 1], np.uint32))


class Quantiles:
    """A law's quantile function, shifted and scaled to mean 0 and variance 1."""

    @np.errstate(all="ignore")
    def __init__(self, masks: MaskLaw) -> None:
        law, mean, std = masks.distribution, masks.mean, masks.std
        discrete = not hasattr(law, "pdf")
        if hasattr(law, "icdf"):  # the newer kind always has a density, which is inf at an atom
            discrete = np.isinf(law.pdf(law.icdf(np.array([0.3, 0.6])))).all()
        self._inverse = _inverse_of_atoms(law) if discrete else _inverse_of_curve(law, mean, std)
        self._mean, self._std = mean, std
        first = np.arange(CELLS, dtype=np.uint32) * CELLS
        self._left, middle, right = (
            self._search(first + place) for place in (0, CELLS // 2, CELLS - 1)
        )
        self._slope = (right - self._left) / (CELLS - 1)
        bent = abs(self._left + self._slope * (CELLS // 2) - middle) > TOLERANCE
        self._slope[self._slope != 0 if discrete else bent] = np.nan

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


def _inverse_of_atoms(law: Any) -> Callable[[Array], Array | float]:
    family = getattr(law, "dist", law)
    if hasattr(family, "xk"):  # made from a list of values
        atoms, below = family.xk + (law.support()[0] - family.xk[0]), np.cumsum(family.pk)
    else:
        least, most = law.icdf(_ENDS) if hasattr(law, "icdf") else law.ppf(_ENDS)
        if not least <= most:
            raise ValueError("SciPy cannot find the quantiles of masks; choose a narrower law.")
        count = min(round(most - least) + 1, MOST_ATOMS)
        atoms = least + np.linspace(0, most - least, count).round()
        below = np.fmax(law.cdf(atoms), law.cdf(atoms + 1e-9))  # a shift may round an atom down
    return partial(np.interp, xp=np.repeat(below, 2)[:-1], fp=np.repeat(atoms, 2)[1:])


def _inverse_of_curve(law: Any, mean: float, std: float) -> Callable[[Array], Array | float]:
    """Halve intervals until a spline predicts the distribution function, and invert that."""
    from scipy.interpolate import CubicHermiteSpline

    def at(x: Array) -> Array:
        return np.array([x, law.cdf(x), np.nan_to_num(law.pdf(x), posinf=0)])

    knots = at(np.unique([*_walk_out(law, mean, -std), mean, *_walk_out(law, mean, std)]))
    unsettled = np.arange(knots.shape[1] - 1)
    while len(unsettled) and knots.shape[1] < MOST_KNOTS:
        left, right = knots[0, unsettled], knots[0, unsettled + 1]
        middle = (left + right) / 2
        room = (left < middle) & (middle < right)
        unsettled, new = unsettled[room], at(middle[room])
        allowed = TOLERANCE * np.minimum(new[1], 1 - new[1]) + _ENDS[0]
        missed = abs(CubicHermiteSpline(*knots)(new[0]) - new[1]) > allowed
        knots = np.insert(knots, unsettled + 1, new, axis=1)
        halves = (unsettled + np.arange(len(unsettled)))[missed]
        unsettled = np.union1d(halves, halves + 1)
    count = knots.shape[1]
    x = np.interp(np.linspace(0, count - 1, 2 * CELLS), np.arange(count), knots[0])
    return partial(np.interp, xp=np.maximum.accumulate(CubicHermiteSpline(*knots)(x)), fp=x)


def _walk_out(law: Any, mean: float, stride: float) -> Iterator[float]:
    """Ever wider steps into one tail, until no word reaches further or quadrature loses the law."""
    left_over = 1.0
    for x in np.clip(mean + stride * np.sinh(np.arange(1, 200) / 8), *law.support()):
        tail = law.cdf(x) if stride < 0 else 1 - law.cdf(x)
        if not tail <= left_over + TOLERANCE:
            return
        yield x
        if (left_over := tail) <= _ENDS[0]:
            return
