"""How fast a product of random steps stretches a vector, from a population of unit vectors.

With a response of zero, a step of the simulator is its own linear part A. For the product Π of k
of them, the growth of order s is lim log(E‖Π‖ˢ) / (sk). It rises with s from the Lyapunov exponent
at s = 0, and crosses zero at the tail index.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array, Integers
from droplab.plumbing.progress import Progress
from droplab.plumbing.streams import BLOCK, Stream, uniforms
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.gradients import Gradients
from droplab.simulation.regression import Sample
from droplab.simulation.updates import Iterates

ROUNDING = 1e-13  #: in the length of a unit vector
#: A walk is this many stretches of steps: some to forget its start, and some to measure.
#: The scatter of those gives the standard error.
BURN_IN = 5
STRETCHES = 15
STEPS_AT_ONCE = 20  #: whose masks are drawn together; a stretch is a whole number of these
#: The population is as many blocks of seeds as keep the arrays of a step within these numbers.
MOST_BLOCKS = 16
MOST_NUMBERS = 2**15


class Estimate(NamedTuple):
    value: float
    error: float = 0.0


class Stretched(NamedTuple):
    """What one step A did to each unit vector u."""

    powers: Array  #: ‖Au‖ˢ, or ‖Au‖ at order 0
    squares: Array  #: each feature's part of ‖Au‖², as (feature, vector)


@dataclass
class Population:
    """For one p and one step size. Every run of it sees the same masks."""

    ensemble: Ensemble
    modes: Array  #: its columns span the directions that are pulled back, stiffest first
    curvatures: Array
    memory: float  #: about how many steps a run takes to forget its start
    progress: Progress

    @property
    def stretch(self) -> int:
        """In steps: two or three memories, but no more than 320, for the sake of time."""
        return STEPS_AT_ONCE * int(np.clip(self.memory / 8, 1, 16))

    def exponent(self) -> Estimate:
        # A vector can take very long to turn, so it starts where it may end: at either extreme.
        return max(self._exponent(mode) for mode in (0, -1))

    def _exponent(self, first_mode: int) -> Estimate:
        """Where features hardly interact, a length follows the luckiest, and grows too fast.

        Every feature's share of it then falls. The least fall is taken off, and counts as error.
        """
        steps = STRETCHES * self.stretch
        total = np.zeros(())
        shares = {}
        # The burn-in ends with k = 0.
        for k, step in enumerate(self._walk(first_mode, 0), 1 - BURN_IN * self.stretch):
            lengths = step.powers
            logs = np.log(lengths)
            if not np.isfinite(logs).all():
                return Estimate(-np.inf if lengths.min() == 0 else np.inf)
            if k > 0:
                total = total + logs
            if k in (0, steps):
                shares[k] = np.log(step.squares / lengths**2 + 1e-300).mean(axis=1) / 2
        fall = max(0, (shares[0] - shares[steps]).min())
        error = np.hypot(total.std() / np.sqrt(total.size), fall)
        return Estimate((total.mean() - fall) / steps, error / steps)

    def growth(self, order: float) -> Estimate:
        """From the stiffest mode. Vectors leave it for any other that grows faster."""
        records = []
        for step in self._walk(0, order):
            record = np.log(step.powers.sum() / len(step.powers)) / order
            if not np.isfinite(record):
                return Estimate(-np.inf if record < 0 else np.inf)
            records.append(record)
        means = np.reshape(records, (-1, self.stretch))[BURN_IN:].mean(axis=1)
        # As the start fades the stretches rise to their level, which is no noise: only falls are.
        spread = min(means.std(ddof=1), means.max() - means.mean())
        variance = np.mean(np.diff(means).clip(max=0) ** 2)
        # The population's size is unbiased, so its logarithm falls short by half its variance.
        short = order * self.stretch * variance / 2
        return Estimate(means.mean() + short, np.hypot(spread / STRETCHES**0.5, short))

    def _walk(self, first_mode: int, order: float) -> Iterator[Stretched]:
        """A plain mean of ‖Πu‖ˢ would miss the rare runs of bad luck that carry it.

        So after each step the vectors are drawn afresh from among themselves, in proportion to
        ‖Au‖ˢ.
        """
        steps = (BURN_IN + STRETCHES) * self.stretch
        vectors = _Vectors(self, first_mode)
        offsets = iter(uniforms(Stream("tails", np.zeros(1, int)).read(steps)[:, 0]))
        places = np.arange(vectors.count)
        chosen = places
        for _ in range(steps // STEPS_AT_ONCE):
            self.progress.advance(STEPS_AT_ONCE)
            for squares in vectors.advance(STEPS_AT_ONCE):
                lengths = np.sqrt(squares.sum(axis=0))
                lengths[lengths < ROUNDING] = 0  # a singular step has wiped the vector out
                powers = lengths ** (order or 1)
                yield Stretched(powers, squares)
                if order:  # evenly spaced draws add less noise than independent ones
                    weights = powers.cumsum()
                    spacing = weights[-1] / vectors.count
                    chosen = weights.searchsorted((places + next(offsets)) * spacing)
                vectors.renew(chosen, lengths)


class _Vectors:
    """Chains of the simulator on a response of zero, which start near one mode."""

    def __init__(self, population: Population, first_mode: int) -> None:
        ensemble = population.ensemble
        self._modes = modes = population.modes
        blocks = int(np.clip(MOST_NUMBERS // (BLOCK * ensemble.entries), 1, MOST_BLOCKS))
        self.count = blocks * BLOCK
        # No run has a negative seed, so none has these masks.
        seeds = np.arange(-2 * self.count, -self.count)
        self._iterates = iterates = Iterates(ensemble, self.count)
        #: Views of the chains' state, as (feature, vector).
        self._errors = iterates.beta[0, 0]
        self._velocities = None if iterates.velocity is None else iterates.velocity[0, 0]
        jitter = uniforms(Stream("tails", seeds).read(len(modes))) - 0.5
        self._errors += 1e-3 * jitter  # so that no mode is left out
        self._errors += modes[:, [first_mode]]

        # A velocity counts as the way that it will coast, so that a length does not swing with it.
        alpha = ensemble.alpha.item()
        friction = 1 - ensemble.training.optimizer.momentum
        ways = alpha / np.sqrt(alpha * population.curvatures + friction**2)
        self._coast = modes * ways @ modes.T

        X = ensemble.regression.X
        no_response = Sample(X, ensemble.regression.gram, np.zeros((len(X), 1)), self.count)
        rows_at_once = max(8, 2 * MOST_NUMBERS // self._errors.size)
        self._gradients = Gradients(ensemble, seeds, no_response, rows_at_once)

    def advance(self, steps: int) -> Iterator[Array]:
        """After each step, each feature's part of each squared length."""
        has_null_space = self._modes.shape[1] < len(self._modes)
        for descent in self._gradients.descents(self._iterates.beta, steps):
            self._iterates.update(descent, 1.0)
            if has_null_space:
                self._errors[...] = self._modes @ (self._modes.T @ self._errors)
            squares = self._errors**2
            if self._velocities is not None:
                squares += (self._coast @ self._velocities) ** 2
            yield squares

    def renew(self, chosen: Integers, lengths: Array) -> None:
        """Go on from the chosen vectors, scaled to length 1."""
        for part in (self._errors, self._velocities):
            if part is not None:
                np.divide(part.take(chosen, axis=1), lengths[chosen], out=part)
