"""The optimiser: what is done with a direction of descent, wherever it came from."""

import numpy as np

from droplab.plumbing.arguments import Array
from droplab.simulation.ensemble import Ensemble


class Iterates:
    """The state of the chains of a tile of seeds, as (p, alpha, feature, seed)."""

    def __init__(self, ensemble: Ensemble, seeds: int) -> None:
        self.beta = ensemble.starts(seeds)
        #: What a run records: the iterates, or their running sums.
        self.reported = np.zeros_like(self.beta) if ensemble.average else self.beta
        alpha = ensemble.alpha
        self._alpha = alpha[:, :, None, None] if alpha.size > 1 else alpha[0, 0]  # which is quicker
        self._decay = ensemble.decay[:, None, None, None] if ensemble.decay.any() else None
        self._momentum = ensemble.training.optimizer.momentum
        self.velocity = np.zeros_like(self.beta) if self._momentum else None

    def update(self, descent: Array, multiplier: float) -> None:
        """Take one step, of the schedule's `multiplier` times α. It uses up `descent`."""
        if self._decay is not None:
            descent -= self._decay * self.beta
        if self.velocity is not None:
            self.velocity *= self._momentum
            self.velocity += descent
            descent[...] = self.velocity
        descent *= self._alpha if multiplier == 1 else self._alpha * multiplier
        self.beta += descent
        if self.reported is not self.beta:
            self.reported += self.beta
