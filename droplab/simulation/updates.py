"""The optimiser: what is done with a direction of descent, wherever it came from."""

import numpy as np

from droplab.arguments import Array
from droplab.simulation.ensemble import Ensemble


class Iterates:
    """The state of the chains of a tile of seeds, as (p, alpha, feature, seed)."""

    def __init__(self, ensemble: Ensemble, seeds: int) -> None:
        self.beta = ensemble.starts(seeds)
        #: What a run records: the iterates, or their running sums.
        self.reported = np.zeros_like(self.beta) if ensemble.average else self.beta
        alpha = ensemble.alpha
        self._alpha = alpha[:, :, None, None] if alpha.size > 1 else alpha[0, 0]

    def update(self, descent: Array) -> None:
        """Take one step, using up `descent`."""
        descent *= self._alpha
        self.beta += descent
        if self.reported is not self.beta:
            self.reported += self.beta
