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
#: The settings that the compiled kernels cover. NumPy runs the chains of any other.
KNOWN_TO_THE_KERNELS = {
    "scheme", "batch", "momentum", "weight_decay", "schedule", "sampling", "drop_last",
}  # fmt: skip


def choose_engine(name: str, ensembles: Sequence[Ensemble]) -> type[Chains]:
    """The choice depends on the call alone, so repeating a call repeats its every digit."""
    uncovered = _without_a_kernel(ensembles)
    if name == "numba":
        _require_numba()
        if uncovered:
            warn(
                "engine='numba' has kernels for Bernoulli masks and whole batches only, and none "
                f"for {uncovered}. NumPy runs these chains; pass engine='auto' to be spared this "
                "warning."
            )
    if name == "numpy" or uncovered or _blas_is_faster(ensembles[0]):
        return NumpyChains
    if name == "auto":
        pays = sum(map(_seconds_saved, ensembles)) > COMPILE_SECONDS
        if not pays or _numba_obstacle():
            return NumpyChains
    from droplab.simulation.compiled.engine import NumbaChains

    return NumbaChains


def _without_a_kernel(ensembles: Sequence[Ensemble]) -> str | None:
    """What these runs have that the kernels do not cover, if anything."""
    for ensemble in ensembles:
        unknown = ensemble.training.unknown_to(KNOWN_TO_THE_KERNELS)
        if unknown:
            return f"the setting {unknown[0]}"
        if ensemble.has_short_batch:
            return "a short last batch"
    return None


def _require_numba() -> None:
    obstacle = _numba_obstacle()
    if obstacle:
        raise ValueError(
            f"engine='numba' needs Numba 0.61 or newer, {obstacle}. Install droplab's extra 'fast' "
            "(or pip install --upgrade numba), or pass engine='auto'."
        )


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
    if ensemble.rows_visited or d <= 32:  # too small a product to repay a call of BLAS
        return False
    outgrows_the_cache = d > 128
    quicker_through_X = d > 2 * n
    return outgrows_the_cache or quicker_through_X


def _seconds_saved(ensemble: Ensemble) -> float:
    """A rough estimate for one core, from measured times for each part of a step."""
    seeds = len(ensemble.seeds)
    cells = ensemble.alpha.size
    # Both engines draw words for every seed of a block, wanted or not. The kernel also runs them.
    blocks = 1 + int(np.count_nonzero(np.diff(np.sort(ensemble.seeds) // BLOCK)))
    lanes = blocks * BLOCK
    words = ensemble.entries * lanes
    numpy_step = 5e-6 + words * 1e-9 + ensemble.entries * cells * seeds * 3e-9
    kernel_step = words * 0.3e-9 + words * cells * 0.5e-9
    idle_lane = cells * ensemble.multiply_adds * 5e-11 + (ensemble.batch or 0) * 2e-8
    return int(ensemble.steps[-1]) * (numpy_step - kernel_step - (lanes - seeds) * idle_lane)
