"""Choose between the NumPy engine and the compiled one."""

from importlib.util import find_spec

import numpy as np

from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.numpy_engine import NumpyChains
from droplab.streams import BLOCK

ENGINES = {name: name for name in ("auto", "numpy", "numba")}
COMPILE_SECONDS = 2.0


def choose_engine(name: str, ensemble: Ensemble) -> type[Chains]:
    """The choice depends on the ensemble alone, so repeating a call repeats its every digit."""
    if name == "numba" and not find_spec("numba"):
        raise ValueError(
            "engine='numba' needs Numba, which is not installed. Install droplab's extra 'fast' "
            "(or pip install numba), or pass engine='auto'."
        )
    if name == "auto" and _seconds_saved(ensemble) > COMPILE_SECONDS:
        name = "numba" if find_spec("numba") else "numpy"
    if name != "numba" or _blas_is_faster(ensemble):
        return NumpyChains
    from droplab.simulation.numba_engine import NumbaChains

    return NumbaChains


def _blas_is_faster(ensemble: Ensemble) -> bool:
    """The kernel multiplies by all of XᵀX, and wants one step's vectors in the nearest cache."""
    n, d = ensemble.regression.X.shape
    return not ensemble.rows_visited and d > max(32, min(2 * n, 128))


def _seconds_saved(ensemble: Ensemble) -> float:
    """A rough estimate for one core. The kernel pays for every seed of a block, wanted or not."""
    blocks = 1 + int(np.count_nonzero(np.diff(np.sort(ensemble.seeds) // BLOCK)))
    words = ensemble.entries
    numpy = 5e-6 + words * (
        blocks * BLOCK * 1e-9 + ensemble.alpha.size * len(ensemble.seeds) * 3e-9
    )
    kernel = words * blocks * BLOCK * (0.3e-9 + ensemble.alpha.size * 0.5e-9)
    idle = (
        (blocks * BLOCK - len(ensemble.seeds))
        * ensemble.alpha.size
        * ensemble.multiply_adds
        * 5e-11
    )
    return int(ensemble.steps[-1]) * (numpy - kernel - idle)
