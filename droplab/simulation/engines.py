"""Choose between the NumPy engine and the compiled one."""

import re
from collections.abc import Sequence
from importlib import import_module

import numpy as np

from droplab.plumbing.arguments import warn
from droplab.plumbing.streams import BLOCK
from droplab.simulation.ensemble import Chains, Ensemble
from droplab.simulation.numpy_engine import NumpyChains

ENGINES = {name: name for name in ("auto", "numpy", "numba")}
COMPILE_SECONDS = 2.0
OLDEST_NUMBA = (0, 61)


def choose_engine(name: str, ensembles: Sequence[Ensemble]) -> type[Chains]:
    """The choice depends on the call alone, so repeating a call repeats its every digit."""
    first = ensembles[0]
    if name == "numba" and (obstacle := _numba_obstacle()):
        raise ValueError(
            f"engine='numba' needs Numba 0.61 or newer, {obstacle}. Install droplab's extra 'fast' "
            "(or pip install --upgrade numba), or pass engine='auto'."
        )
    has_kernel = not first.quantiles and not any(each.has_short_batch for each in ensembles)
    if name == "numba" and not has_kernel:
        warn(
            "engine='numba' has kernels for Bernoulli masks and whole batches only, so NumPy runs "
            "these chains. Pass engine='auto' to be spared this warning."
        )
    if name == "numpy" or not has_kernel or _blas_is_faster(first):
        return NumpyChains
    if name == "auto" and (
        sum(map(_seconds_saved, ensembles)) <= COMPILE_SECONDS or _numba_obstacle()
    ):
        return NumpyChains
    from droplab.simulation.compiled.engine import NumbaChains

    return NumbaChains


def _numba_obstacle() -> str | None:
    try:
        import numba

        if tuple(map(int, re.findall(r"\d+", numba.__version__)[:2])) < OLDEST_NUMBA:
            return f"but {numba.__version__} is installed"
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return "but NUMBA_DISABLE_JIT has switched its compiler off"
        import_module("droplab.simulation.compiled.engine")
    except ImportError as error:  # also what an old Numba raises beside a newer NumPy
        return f"which cannot be imported ({error})"
    except RuntimeError as error:
        return f"and a folder to cache in, such as NUMBA_CACHE_DIR ({error})"
    return None


def _blas_is_faster(ensemble: Ensemble) -> bool:
    """The kernel multiplies by all of XᵀX, and wants one step's vectors in the nearest cache."""
    n, d = ensemble.regression.X.shape
    return not ensemble.rows_visited and d > max(32, min(2 * n, 128))


def _seconds_saved(ensemble: Ensemble) -> float:
    """A rough estimate for one core. The kernel pays for every seed of a block, wanted or not."""
    lanes = BLOCK * (1 + int(np.count_nonzero(np.diff(np.sort(ensemble.seeds) // BLOCK))))
    cells, seeds, entries = ensemble.alpha.size, len(ensemble.seeds), ensemble.entries
    numpy = 5e-6 + entries * (lanes * 1e-9 + cells * seeds * 3e-9)
    kernel = entries * lanes * (0.3e-9 + cells * 0.5e-9)
    idle = (lanes - seeds) * (cells * ensemble.multiply_adds * 5e-11 + (ensemble.batch or 0) * 2e-8)
    return int(ensemble.steps[-1]) * (numpy - kernel - idle)
