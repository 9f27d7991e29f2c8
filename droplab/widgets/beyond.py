"""The explorers of chapters 06 to 08, which go past the talk."""

from typing import Any

import numpy as np

import droplab as dl
from droplab.plots.step_sizes import RESULTS, Bounds, Phases
from droplab.plots.variants import Averaging, Risk, Schemes
from droplab.widgets.controls import menu
from droplab.widgets.explorer import Explorer
from droplab.widgets.scales import Scales, rounded
from droplab.widgets.talk import MODEL, OBSERVED, RUNS

PHASES = """
    edges = dl.stability(problem, p_map, scheme=scheme)
    shares = 1 - np.geomspace(0.95, 0.001, len(p_map))  # of alpha_critical
    rates = [
        dl.stability(problem, keep, shares * critical, scheme=scheme)
        for keep, critical in zip(p_map, edges.alpha_critical.values)
    ]
    phases = xr.Dataset({
        "thresholds": edges.to_dataarray("threshold").rename(p="p_map"),
        "mean_rates": (("p_map", "share"), [one.rate_mean for one in rates]),
        "variance_rates": (("p_map", "share"), [one.rate_variance for one in rates]),
    }, {"share": shares})
"""


def phases(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """The four regimes over (p, alpha), and the runs and the exact error at a chosen point.

    Controls: `p`, `alpha` and `step`.

    >>> phases(p=0.2, alpha=3).dataset.regime.item()
    'variance_diverges'
    """
    scales = Scales(problem, MODEL)
    low = dl.stability(scales.problem, 0.2)
    scales.descent(reach=2.5 * low.alpha_mean.item() / scales.critical)
    points = 6 if scales.large else 48 if scales.problem.d < 5 else 28
    scales.fixed |= {"seeds": 20, "scheme": "shared", "points": points}
    recipe = f"""
    p_map = np.linspace(0.05**0.5, 1, points) ** 2{PHASES}{RUNS}\
    history = phases.assign(**run, **exact, **dl.stability(problem, p, alpha))
    """
    critical, mean = low.alpha_critical.item(), low.alpha_mean.item()
    between = 3.0 if problem is None else rounded(np.sqrt(critical * mean))
    presets = {
        "Covered by the theorem": {"alpha": rounded(0.8 * scales.limits.alpha_theorem.item())},
        "Variance lags": {"p": 0.2, "alpha": rounded(0.88 * critical)},
        "Mean converges, variance explodes": {"p": 0.2, "alpha": between},
        "Mean diverges": {"p": 0.2, "alpha": rounded(1.2 * mean)},
    }
    return scales.explorer(Phases, recipe, presets, settings)


def bounds(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """One of the paper's inequalities beside the exact value, and the slack of all seven.

    Controls: `p`, `alpha`, `step` and `result`, named as in :func:`droplab.bounds`.

    >>> bool(bounds(result="averaging").dataset.holds.sel(step=100).all())
    True
    """
    scales = Scales(problem, MODEL)
    theorem = scales.limits.alpha_theorem.item()
    scales.descent(share=0.6 * theorem / scales.critical, time=6)
    names = {f"{result.name}: {result.subject}": key for key, result in RESULTS.items()}
    scales.controls["result"] = menu("result", names, "second_moment")
    recipe = """
        history = dl.bounds(problem, p, alpha, steps).assign(dl.stability(problem, p))
    """
    presets = {
        "Edge of the theorem": {"alpha": rounded(0.9 * theorem)},
        "Past the theorem": {"alpha": scales.alpha(0.35)},
        "Little dropout": {"p": 0.95},
        "Too large a step": {"alpha": scales.alpha(1.25)},
    }
    return scales.explorer(Bounds, recipe, presets, settings)


def averaging(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """The exact error of the iterate, of its Ruppert–Polyak average and of simplified dropout.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> errors = averaging().dataset.mse.sel(step=10_000)
    >>> bool(errors.sel(estimate="average") < errors.sel(estimate="iterate") / 100)
    True
    """
    scales = Scales(problem, OBSERVED)
    scales.descent()
    counts = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80]
    steps = counts[::2] if scales.large else [*counts, *(k * 10 for k in counts[7:])]
    if not scales.large:
        steps += [1000, 1500, 2000, 3000, 5000, 7000, 10_000]
    scales.steps(steps, default=20)
    scales.features()
    recipe = """
        exact = [
            dl.moments(problem, p, alpha, steps),
            dl.moments(problem, p, alpha, steps, average=True),
            dl.moments(problem, p, alpha, steps, scheme="simplified"),
        ]
        kinds = pd.Index(["iterate", "average", "simplified"], name="estimate")
        stacked = xr.concat(exact, kinds, data_vars="all", coords="minimal", compat="override")
        history = stacked.drop_attrs(deep=False).assign(floor=dl.limit(problem, p, alpha).mse)
    """
    presets: dict[str, dict[str, Any]] = {
        "Long run": {"step": steps[-1]},
        "Large step": {"alpha": scales.alpha(0.8)},
        "Heavy dropout": {"p": 0.3},
        "No dropout": {"p": 1.0},
    }
    return scales.explorer(Averaging, recipe, presets, settings)


def risk(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """A model's prediction risk as bias, noise and dropout, beside tuned ridge and least squares.

    Controls: `p`, `alpha`, `step` and `sigma`.

    >>> data = risk(sigma=0.3).dataset
    >>> bool(data.risk.isel(step=-1).sum() > data.ols_risk)
    True
    """
    scales = Scales(problem, "problem = dl.examples.two_features(0.5, sigma=sigma)", sigma=1.0)
    if scales.problem.y is not None:
        raise ValueError(
            "problem has an observed y, but the risk needs the true coefficients. Pass "
            "Problem(X, beta_star=..., sigma=...), or see your_data for an observed table."
        )
    scales.descent(share=0.5)
    scales.sigma()
    fine = [0.05, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
    scales.fixed["p_grid"] = [0.05, 0.35, 0.7, 1.0] if scales.large else fine
    recipe = """
        parts = ["bias", "noise", "dropout"]
        here = dl.risk(problem, p, alpha, steps)[parts].to_dataarray("part")
        by_p = dl.risk(problem, p_grid, alpha, steps)[parts].to_dataarray("part").rename(p="p_grid")
        # Ridge keeps this share of the fit along each singular vector; try many penalties.
        _, singular, basis = np.linalg.svd(problem.X, full_matrices=False)
        share = singular**2 / (singular**2 + singular[0] ** 2 * np.c_[np.logspace(-12, 4, 800)])
        miss = (1 - share) * singular * (basis @ problem.beta_star)
        ridge = (miss**2 + (sigma * share) ** 2).sum(axis=1).min() / problem.n
        ols = sigma**2 * np.linalg.matrix_rank(problem.X) / problem.n
        history = xr.Dataset({
            "risk": here, "risk_by_p": by_p, "ridge_risk": ridge, "ols_risk": ols, "sigma": sigma,
            "stable": alpha < dl.stability(problem, p).alpha_critical,
        })
    """
    # The noise at which least squares does as well as predicting zero.
    even = np.linalg.norm(scales.problem.mean_response) / np.sqrt(min(scales.problem.X.shape)) or 1
    presets = {
        "Much noise: dropout helps": {"sigma": rounded(1.5 * even), "p": 0.4},
        "Little noise: dropout hurts": {"sigma": rounded(0.25 * even)},
        "Small step": {"alpha": scales.alpha(0.1)},
        "No dropout": {"p": 1.0},
    }
    return scales.explorer(Risk, recipe, presets, settings)


def schemes(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """One mask for all rows, as in the paper, against a mask for each row, as in the frameworks.

    Controls: `p`, `alpha`, `step`, the toy's `correlation`, and the features `x` and `y`.

    >>> shared, per_row = schemes().dataset.floor.values
    >>> bool(per_row < shared)
    True
    """
    toy = """
        angles = np.arange(12) * np.pi / 6  # twelve rows, whose columns have just this correlation
        X = np.c_[np.cos(angles), np.cos(angles - np.arccos(correlation))]
        problem = dl.Problem(X, X.sum(axis=1) + 1.5 * np.cos(2 * angles))
    """
    scales = Scales(problem, toy, correlation=0.8)
    scales.descent(time=8)
    scales.correlation()
    scales.features()
    draws = scales.problem.X.size * scales.fixed["steps"][-1]  # for each run with per-row masks
    scales.fixed["seeds"] = int(np.clip(2e7 // draws, 2, 128))
    recipe = """
        kinds = pd.Index(["shared", "per_row"], name="scheme")
        each = [
            dl.simulate(problem, p, alpha, steps, seeds, scheme=s).assign(
                **dl.moments(problem, p, alpha, steps, scheme=s),
                **dl.limit(problem, p, alpha, scheme=s).rename(mse="floor", beta_cov="limit_cov"),
            )
            for s in kinds
        ]
        differ = ["beta", "sq_error", "beta_mean", "beta_cov", "mse", "floor", "limit_cov"]
        both = xr.concat([one[differ] for one in each], kinds, coords="minimal", compat="override")
        history = both.drop_attrs(deep=False).assign(target_mean=each[0].target_mean, n=problem.n)
    """
    presets = {
        "Per-row is smaller": {"correlation": 0.9},
        "Per-row is larger": {"correlation": 0.2},
        "Light dropout": {"p": 0.9},
        "Large step": {"alpha": scales.alpha(0.8)},
    }
    return scales.explorer(Schemes, recipe, presets, settings)
