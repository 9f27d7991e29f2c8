"""The recipe behind `your_data`: the advice, and the curves that explain it."""

import numpy as np
import xarray as xr

import droplab as dl
from droplab.widgets.machinery.recipe import Steps


def sgd(
    problem: dl.Problem, batch: int | None, drop_last: bool, momentum: float, steps: int | None
) -> dl.SGD:
    """A framework's reshuffled epochs. Their advice is simulated, which needs a budget."""
    if batch is None or batch >= problem.n:
        return dl.SGD(None, momentum)
    if steps is None:
        return dl.SGD(batch, momentum)
    return dl.SGD(batch, momentum, sampling="epochs", drop_last=drop_last)


def advised(
    problem: dl.Problem,
    name: str,
    scheme: str,
    optimizer: dl.SGD,
    steps: int | None,
    p: float | None,
) -> xr.Dataset:
    """With leave-one-out error, weights and the largest stable step size, each against p."""
    advice = dl.advise(problem, scheme=scheme, optimizer=optimizer, steps=steps, p=p)
    p = advice.p.item()
    curves = curves_against_p(problem, scheme, optimizer, p)
    fit = dl.estimators(problem, p).drop_vars("beta_tilde_cov")
    about = {"table": name, "target": problem.target, "notes": " ".join(problem.notes)}
    return advice.assign({**fit, **curves}).assign_attrs(about)


def curves_against_p(
    problem: dl.Problem, scheme: str, optimizer: dl.SGD, advised_p: float
) -> dict[str, object]:
    is_large = problem.d > 40  # and so slow as to call for coarse grids
    # Evenly spaced in log-odds, since the best p often lies very near 1.
    odds = np.geomspace(min(0.01, advised_p / 2), 3e5, 25 if is_large else 79)
    spaced = odds / (1 + odds)
    p_grid = np.unique([*spaced, advised_p, 1])
    # A stable step size takes longest to find, so it gets fewer points.
    p_map = np.unique([*spaced[:: 6 if is_large else 3], advised_p, 1])
    fresh_batches = dl.SGD(optimizer.batch, optimizer.momentum)
    edges = dl.stability(problem, p_map, scheme=scheme, optimizer=fresh_batches)
    return {
        "loo_path": dl.cross_validate(problem, p_grid).loo_error.rename(p="p_grid"),
        "weights_path": dl.estimators(problem, p_grid).weights.rename(p="p_grid"),
        "alpha_critical": edges.alpha_critical.rename(p="p_map"),
        "spread": ("feature", problem.X.std(axis=0)),
    }


def beside_other_p(advice: xr.Dataset, problem: dl.Problem, other_p: float) -> xr.Dataset:
    other = dl.cross_validate(problem, other_p).loo_error.rename(p="other_p")
    return advice.assign(other_loo_error=other)


STEPS: Steps = {"optimizer": sgd, "advice": advised, "dataset": beside_other_p}
