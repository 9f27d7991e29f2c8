"""Choose between the NumPy engine and the compiled one."""

from importlib.util import find_spec
from math import prod

import numpy as np

from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.schemes import PerRow, Shared, Simplified
from droplab.simulation.sweep import Chains, Sweep
from droplab.streams import BLOCK

ENGINES = {name: name for name in ("auto", "numpy", "numba")}
HAVE_KERNELS = (Shared, Simplified, PerRow)
COMPILE_SECONDS = 2.0


def choose_engine(name: str, sweep: Sweep) -> type[Chains]:
    """The choice depends on the sweep alone, so repeating a call repeats its every digit."""
    has_kernel = type(sweep.scheme) in HAVE_KERNELS
    if name == "numba" and not has_kernel:
        raise ValueError("engine='numba' has no kernel for this scheme; pass engine='auto'.")
    if name == "numba" and not find_spec("numba"):
        raise ValueError(
            "engine='numba' needs Numba, which is not installed. Install droplab's extra 'fast' "
            "(or pip install numba), or pass engine='auto'."
        )
    if name == "auto" and has_kernel and _seconds_saved(sweep) > COMPILE_SECONDS:
        name = "numba" if find_spec("numba") else "numpy"
    if name != "numba" or _blas_is_faster(sweep):
        return NumpyChains
    from droplab.simulation.numba_engine import NumbaChains

    return NumbaChains


def _blas_is_faster(sweep: Sweep) -> bool:
    """The kernel multiplies by all of XᵀX, and wants one step's vectors in the nearest cache."""
    n, d = sweep.regression.X.shape
    return not sweep.scheme.needs_rows and d > max(32, min(2 * n, 128))


def _seconds_saved(sweep: Sweep) -> float:
    """A rough estimate for one core. The kernel pays for every seed of a block, wanted or not."""
    blocks = 1 + int(np.count_nonzero(np.diff(np.sort(sweep.seeds) // BLOCK)))
    words = prod(sweep.mask_shape)
    numpy = 5e-6 + words * (blocks * BLOCK * 1e-9 + sweep.alpha.size * len(sweep.seeds) * 3e-9)
    kernel = words * blocks * BLOCK * (0.3e-9 + sweep.alpha.size * 0.5e-9)
    idle = (blocks * BLOCK - len(sweep.seeds)) * sweep.alpha.size * sweep.multiply_adds * 5e-11
    return int(sweep.steps[-1]) * (numpy - kernel - idle)
