"""The explorers of chapters 00 to 05, which follow the authors' talk."""

from typing import Any

import numpy as np

import droplab as dl
from droplab.plots.averaged import Neuron, Ridge
from droplab.plots.convergence import Cloud, Ellipses, Floor, Paths
from droplab.plots.operator import Operator
from droplab.widgets.controls import button, menu, slider
from droplab.widgets.explorer import Explorer
from droplab.widgets.scales import Scales, rounded

OBSERVED = "problem = dl.examples.two_features(0.5, observed=True)"
MODEL = "problem = dl.examples.two_features(0.5)"
RUNS = """
    run = dl.simulate(problem, p, alpha, steps, seeds)
    exact = dl.moments(problem, p, alpha, steps)
"""
_LIMIT = f"""{RUNS}\
    limit = dl.limit(problem, p, alpha)
"""
WEIGHTS = """
    path = dl.estimators(problem, p_grid).weights.rename(p="p_grid")
    fit = dl.estimators(problem, p).drop_vars("beta_tilde_cov").assign(weights_path=path)
"""


def _usual_presets(scales: Scales) -> dict[str, dict[str, Any]]:
    return {
        "No dropout": {"p": 1.0},
        "Small step": {"alpha": scales.alpha(0.08)},
        "Large step": {"alpha": scales.alpha(0.7)},
        "Too large a step": {"alpha": scales.alpha(1.25)},
    }


def cloud(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """A cloud of iterates that never settles, inside the ellipse that the theory predicts.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y` if there are more than two.

    >>> cloud(p=1).dataset.floor.item()
    0.0
    """
    scales = Scales(problem, OBSERVED)
    scales.descent(share=0.27, time=11)
    scales.features()
    recipe = f"""{_LIMIT}\
    history = run.assign(**exact, floor=limit.mse, limit_cov=limit.beta_cov)
    """
    return scales.explorer(Cloud, recipe, _usual_presets(scales), settings)


def neuron(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """A neuron with and without a mask, and its output over all masks against rescaling by p.

    Its inputs are up to ten entries of one row of X, times their least-squares weights.
    Controls: `p`, `activation` ("linear" or "ReLU") and `seed`, which picks the mask.

    >>> data = neuron(activation="linear").dataset
    >>> bool(np.isclose(data.mean_output, data.rescaled))
    True
    """
    scales = Scales(problem, "problem = dl.examples.correlated(40, 8, 0.0)")
    scales.controls["activation"] = menu("activation", ["linear", "ReLU"], "linear")
    scales.controls["seed"] = slider("mask number", range(100), 0)
    # A row whose sum is just above the ReLU's kink, where rescaling has something to get wrong.
    inputs = scales.problem.X[:1000, :10] * dl.estimators(scales.problem, 0.99).ols.values[:10]
    margins = inputs.sum(axis=1) / (np.linalg.norm(inputs, axis=1) + 1e-300)
    scales.fixed["row"] = int(np.abs(margins - 0.4).argmin())
    recipe = """
        inputs = (problem.X[row] * dl.estimators(problem, 1).ols)[:10].drop_vars("p")
        d = inputs.size
        masks = np.indices([2] * d).reshape(d, -1).T
        kept = np.random.default_rng(seed).random(d) < p
        lowest = 0 if activation == "ReLU" else -np.inf
        output = np.maximum(masks @ inputs.values, lowest)
        chance = np.where(masks, p, 1 - p).prod(axis=1)
        dataset = xr.Dataset({
            "inputs": inputs, "kept": ("feature", kept),
            "output": ("mask", output), "chance": ("mask", chance), "mean_output": chance @ output,
            "unmasked": output[-1], "masked": max(kept @ inputs.values, lowest),
            "rescaled": max(p * inputs.values.sum(), lowest),
        }, {"p": p, "activation": activation})
    """
    presets: dict[str, dict[str, Any]] = {
        "Linear: exact": {"activation": "linear"},
        "ReLU: approximate": {"activation": "ReLU"},
        "ReLU, heavy dropout": {"activation": "ReLU", "p": 0.3},
    }
    explorer = scales.explorer(Neuron, recipe, presets, settings)
    resample = button("New mask", lambda: explorer.set(seed=explorer.settings["seed"] + 1))
    explorer.shortcuts.children = (resample, *explorer.shortcuts.children)
    return explorer


def ridge(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """Contours of the plain and the averaged loss, and the coefficients against p.

    Controls: `p`, the toy's `correlation`, and the features `x` and `y`.

    >>> ridge(p=0.2).dataset.penalty.item()
    4.0
    """
    toy = "problem = dl.examples.two_features(correlation, observed=True)"
    scales = Scales(problem, toy, correlation=0.7)
    scales.correlation(lowest=0)
    scales.features()
    recipe = f"""
    p_grid = np.arange(1, 101) / 100{WEIGHTS}\
    dataset = fit.assign(gram=(("feature", "feature2"), problem.gram))
    """
    presets = {
        "No dropout": {"p": 1.0},
        "Heavy dropout": {"p": 0.2},
        "Orthogonal columns": {"correlation": 0.0},
        "Strong correlation": {"correlation": 0.85},
    }
    return scales.explorer(Ridge, recipe, presets, settings)


def paths(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    """Sample paths, their mean and the exact mean; the mean error under the proposition's bound.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> data = paths().dataset
    >>> bool((data.bias_norm <= data.bound * (1 + 1e-12)).all())
    True
    """
    scales = Scales(problem, OBSERVED)
    scales.descent(share=0.2, reach=3, time=8)
    scales.features()
    recipe = f"""{RUNS}\
    rates = dl.stability(problem, p, alpha)
    bound = rates.rate_mean**exact.step * exact.bias_norm.values[0]
    history = run.assign(**exact, **rates, bound=bound)
    """
    presets = _usual_presets(scales) | {
        "Same αp, half the p": {"p": 0.35, "alpha": 2 * scales.alpha(0.2)},
        "Too large a step": {"alpha": rounded(1.2 * scales.limits.alpha_mean.item())},
    }
    return scales.explorer(Paths, recipe, presets, settings)


def operator(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    r"""The recursion :math:`A_{k+1} = S(A_k) + \rho_k` term by term, and the remainder's decay.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> data = operator(step=3).dataset
    >>> np.allclose(data.terms.sum("term") + data.remainder, data.next_moment)
    True
    """
    scales = Scales(problem, MODEL)
    scales.descent(share=0.35, time=9)
    scales.steps(scales.fixed["steps"], default=scales.fixed["steps"][5])
    scales.features()
    recipe = """
        S = dl.SecondMomentMap(problem, p, alpha)
        A = dl.moments(problem, p, alpha, steps).second_moment
        A_next = dl.moments(problem, p, alpha, [step + 1]).second_moment.isel(step=0, drop=True)
        rho = A.copy(data=[S.remainder(k) for k in steps])
        limit = dl.limit(problem, p, alpha)
        terms = S.terms(A.sel(step=step).values)
        history = xr.Dataset({
            "terms": (("term", "feature", "feature2"), list(terms.values())),
            "next_moment": A_next,
            "remainder": rho.sel(step=step, drop=True),
            "moment_size": ("step", np.linalg.norm(A, axis=(1, 2))),
            "remainder_size": ("step", np.linalg.norm(rho, axis=(1, 2))),
            "limit_size": np.linalg.norm(limit.excess_cov), "stable": limit.stable,
        }, {"term": list(terms), "step": steps})
    """
    presets = {"First step": {"step": 0}, "In the limit": {"step": scales.fixed["steps"][-1]}}
    return scales.explorer(Operator, recipe, presets | _usual_presets(scales), settings)


def ellipses(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    r"""Corollary I: :math:`\operatorname{Cov}\tilde\beta_k \to \operatorname{Cov}\tilde\beta + V`.

    Controls: `p`, `alpha`, `step`, a model's `sigma`, and the features `x` and `y`.

    >>> data = ellipses().dataset
    >>> bool(np.trace(data.limit_cov) > np.trace(data.beta_tilde_cov))
    True
    """
    scales = Scales(problem, "problem = dl.examples.two_features(0.5, sigma=sigma)", sigma=0.2)
    scales.descent(share=0.5)
    scales.sigma()
    scales.features()
    recipe = f"""{_LIMIT}\
    best = dl.estimators(problem, p).beta_tilde_cov
    history = run.assign(**exact, floor=limit.mse, limit_cov=limit.beta_cov, beta_tilde_cov=best)
    """
    presets = {"The talk's σ = 1": {"sigma": 1.0}} | _usual_presets(scales)
    return scales.explorer(Ellipses, recipe, presets, settings)


def floor(problem: dl.Problem | None = None, **settings: Any) -> Explorer:
    r"""Corollary II: the error tends to :math:`\operatorname{tr} V`, where ridge's tends to 0.

    Controls: `p`, `alpha`, `step` and the toy's `correlation`.

    >>> floor(correlation=0).dataset.floor.item()
    0.0
    """
    scales = Scales(problem, "problem = dl.examples.two_features(correlation)", correlation=0.5)
    scales.descent()
    scales.correlation()
    scales.fixed["points"] = 5 if scales.large else 40
    recipe = f"""{_LIMIT}\
    edges = dl.stability(problem, p)
    alphas = edges.alpha_critical.item() / (1 + np.geomspace(300, 0.02, points))
    floors = dl.limit(problem, p, alphas).mse.rename(alpha="alpha_grid")
    # Ridge's gradient descent multiplies the error by I - alpha p X_p, and adds no noise.
    X_p = p * problem.gram + (1 - p) * np.diag(problem.gram.diagonal())
    curvature, basis = np.linalg.eigh(X_p)
    first = np.diag(basis.T @ exact.second_moment.values[0] @ basis)
    ridge = ("step", (1 - alpha * p * curvature) ** (2 * np.c_[steps]) @ first)
    history = run.assign(**exact, **edges, floor=limit.mse, floors=floors, ridge_mse=ridge)
    """
    presets = _usual_presets(scales) | {
        "Orthogonal columns": {"correlation": 0.0},
        "Strong correlation": {"correlation": 0.9},
    }
    return scales.explorer(Floor, recipe, presets, settings)
