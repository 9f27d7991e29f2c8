"""How fast a product of random steps stretches a vector, from a population of unit vectors.

With a response of zero, a step of the simulator is its own linear part A. For the product Π of k
of them, the growth of order s is lim log(E‖Π‖ˢ) / (sk). It rises with s from the Lyapunov exponent
at s = 0, and crosses zero at the tail index.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.plumbing.progress import Progress
from droplab.plumbing.streams import BLOCK, Stream, uniforms
from droplab.simulation.ensemble import Ensemble
from droplab.simulation.gradients import Gradients
from droplab.simulation.regression import Sample
from droplab.simulation.updates import Iterates

ROUNDING = 1e-13  #: in the length of a unit vector
BURN_IN, STRETCHES = 5, 15  #: stretches of steps; their scatter gives the standard error
#: The population is as many blocks of seeds as keep the arrays of a step within these numbers.
MOST_BLOCKS, MOST_NUMBERS = 16, 2**15


class Estimate(NamedTuple):
    value: float
    error: float = 0.0


@dataclass
class Population:
    """For one p and one step size. Every run of it sees the same masks."""

    ensemble: Ensemble
    modes: Array  #: its columns span the directions that are pulled back, stiffest first
    curvatures: Array
    stretch: int  #: in steps
    progress: Progress

    def exponent(self) -> Estimate:
        # A vector can take very long to turn, so it starts where it may end: at either extreme.
        return max(self._exponent(end) for end in (0, -1))

    def _exponent(self, end: int) -> Estimate:
        """Where features hardly interact, a length follows the luckiest, and grows too fast.

        Every feature's share of it then falls. The least fall is taken off, and counts as error.
        """
        logs, shares, steps = np.zeros(()), [], STRETCHES * self.stretch
        for k, (lengths, squares) in enumerate(self._walk(end, 0), 1 - BURN_IN * self.stretch):
            if not np.isfinite(record := np.log(lengths)).all():
                return Estimate(-np.inf if lengths.min() == 0 else np.inf)
            logs = logs + record * (k > 0)
            if k in (0, steps):
                shares.append(np.log(squares / lengths**2 + 1e-300).mean(axis=1) / 2)
        fall = max(0, (shares[0] - shares[1]).min())
        error = np.hypot(logs.std() / np.sqrt(logs.size), fall)
        return Estimate((logs.mean() - fall) / steps, error / steps)

    def growth(self, order: float) -> Estimate:
        """From the stiffest mode. Vectors leave it for any other that grows faster."""
        records = []
        for powers, _ in self._walk(0, order):
            records.append(np.log(powers.sum() / len(powers)) / order)
            if not np.isfinite(records[-1]):
                return Estimate(-np.inf if records[-1] < 0 else np.inf)
        means = np.reshape(records, (-1, self.stretch))[BURN_IN:].mean(axis=1)
        # As the start fades the stretches rise to their level, which is no noise: only falls are.
        spread = min(means.std(ddof=1), means.max() - means.mean())
        variance = np.mean(np.diff(means).clip(max=0) ** 2)
        # The population's size is unbiased, so its logarithm falls short by half its variance.
        short = order * self.stretch * variance / 2
        return Estimate(means.mean() + short, np.hypot(spread / STRETCHES**0.5, short))

    def _walk(self, start: int, order: float) -> Iterator[tuple[Array, Array]]:
        """After each step, each ‖Au‖ˢ (‖Au‖ at order 0), and each feature's part of ‖Au‖².

        A plain mean of ‖Πu‖ˢ would miss the rare runs of bad luck that carry it. So after each step
        the vectors are drawn afresh from among themselves, in proportion to ‖Au‖ˢ.
        """
        ensemble, modes, steps = self.ensemble, self.modes, (BURN_IN + STRETCHES) * self.stretch
        size = BLOCK * int(np.clip(MOST_NUMBERS // (BLOCK * ensemble.entries), 1, MOST_BLOCKS))
        seeds = np.arange(-2 * size, -size)  # no run has a negative seed, so none has these masks
        iterates, stream = Iterates(ensemble, size), Stream("tails", seeds)
        vectors, *velocity = (x[0, 0] for x in (iterates.beta, iterates.velocity) if x is not None)
        vectors += 1e-3 * (uniforms(stream.read(len(modes))) - 0.5)  # so that no mode is left out
        vectors += modes[:, [start]]
        # A velocity counts as the way that it will coast, so that a length does not swing with it.
        alpha, friction = ensemble.alpha.item(), 1 - ensemble.training.optimizer.momentum
        coast = modes * (alpha / np.sqrt(alpha * self.curvatures + friction**2)) @ modes.T
        X, gram = ensemble.regression.X, ensemble.regression.gram
        sample = Sample(X, gram, np.zeros((len(X), 1)), size)
        gradients = Gradients(ensemble, seeds, sample, max(8, 2 * MOST_NUMBERS // vectors.size))
        offsets = iter(uniforms(Stream("tails", np.zeros(1, int)).read(steps)[:, 0]))
        chosen = places = np.arange(size)
        for _ in range(steps // 20):
            self.progress.advance(20)
            for descent in gradients.descents(iterates.beta, 20):
                iterates.update(descent, 1.0)
                if modes.shape[1] < len(modes):
                    vectors[...] = modes @ (modes.T @ vectors)
                squares = sum(((coast @ part) ** 2 for part in velocity), vectors**2)
                lengths = np.sqrt(squares.sum(axis=0))
                lengths[lengths < ROUNDING] = 0  # a singular step has wiped the vector out
                yield (powers := lengths ** (order or 1)), squares
                if order:  # evenly spaced draws add less noise than independent ones
                    weights = powers.cumsum()
                    chosen = weights.searchsorted((places + next(offsets)) * (weights[-1] / size))
                for part in (vectors, *velocity):
                    np.divide(part.take(chosen, axis=1), lengths[chosen], out=part)
