"""From a table to a keep probability, a step size and a number of steps."""

from typing import Any

import numpy as np
import xarray as xr

from droplab.arguments import one_number, positive
from droplab.frameworks import to_framework
from droplab.problem import Problem
from droplab.progress import reporting
from droplab.results.grid import Grid
from droplab.results.static import cross_validate
from droplab.results.sweep import require_matrices, scheme_named
from droplab.theory.schedule import Planner

# Every p for which p or 1 - p has two significant digits, so that the advice is easy to type.
_RATES = np.concatenate([np.arange(10, 100) / 10**places for places in (5, 4, 3, 2)])
_RATES = _RATES[_RATES <= 0.5]
CANDIDATES = np.unique(np.r_[_RATES[_RATES >= 1e-3], 1 - _RATES, 1].round(5))


def advise(
    problem: Problem, *, scheme: str = "per_row", tolerance: float = 1e-4, progress: bool = True
) -> xr.Dataset:
    r"""Choose p by leave-one-out error, then the step size that gets there about soonest.

    From a start at zero, `steps` steps of size `alpha` bring the excess prediction error down to

    .. math:: \mathbb{E}\|Xp(\tilde\beta_k - \tilde\beta)\|^2 / n
        \le \texttt{tolerance} \times \texttt{loo\_error}

    so stopping there keeps what the choice of p gained. `rate` and `lr` are the same settings for
    PyTorch or Keras. `ols_loo_error` is NaN where least squares interpolates. If the running
    average gets there sooner, `averaging_helps` is true and `average_alpha` and `average_steps`
    say how; otherwise they are NaN. ``attrs["summary"]`` says it all in words.

    >>> import droplab as dl
    >>> advice = dl.advise(dl.examples.diabetes())
    >>> advice.p.item(), bool(advice.dropout_helps)
    (0.9959, True)
    """
    kind = scheme_named(scheme)
    if not kind.regularises:
        raise ValueError(
            f"scheme={scheme!r} converges to least squares whatever p is, so there is no p to "
            "choose. Use 'per_row' or 'shared'."
        )
    meaning = "the excess error to accept, as a share of the leave-one-out error"
    tolerance = one_number("tolerance", positive("tolerance", tolerance, meaning))
    require_matrices(Grid(problem, 1.0), 0, 0, "Use fewer features.")
    errors = cross_validate(problem, CANDIDATES, progress=progress).loo_error.values
    best = len(errors) - 1 - int(np.nanargmin(errors[::-1]))  # a tie goes to less dropout
    p, loo_error, ols_error = float(CANDIDATES[best]), errors[best], errors[-1]

    with reporting(progress), np.errstate(all="ignore"):
        # Data that are fitted exactly leave only rounding error to aim for.
        goal = tolerance * max(loo_error, 1e-20 * np.mean(problem.mean_response**2))
        planner = Planner(kind(problem, p), goal)
        last = planner.last_iterate()
        if last.steps == np.inf:
            raise ValueError(
                f"No step size reaches tolerance={tolerance:g} within 10^18 steps. "
                "Standardise the columns of X, or raise the tolerance."
            )
        averaged = planner.running_average(within=last.steps)
    sooner = averaged.steps < last.steps
    rate, lr = to_framework(p, last.alpha, problem.n)
    scalars = {
        "steps": (int(last.steps), "steps to take"),
        "rate": (round(rate, 5), "dropout rate for PyTorch or Keras"),
        "lr": (lr, "learning rate for PyTorch or Keras"),
        "loo_error": (loo_error, "leave-one-out error at the advised p"),
        "ols_loo_error": (ols_error, "leave-one-out error of least squares"),
        "dropout_helps": (p < 1, "dropout lowers the leave-one-out error"),
        "averaging_helps": (sooner, "the running average gets there sooner"),
        "average_alpha": (averaged.alpha, "step size for the running average"),
        "average_steps": (float(averaged.steps) if sooner else np.nan, "steps for the average"),
    }
    advice = Grid(problem, p, last.alpha).label(
        {name: ("", value, long_name) for name, (value, long_name) in scalars.items()},
        scheme=scheme,
        tolerance=tolerance,
    )
    return advice.assign_attrs(
        summary=_summary({k: v.values.item() for k, v in advice.variables.items()})
    )


def _steps(count: float) -> str:
    return "1 step" if count == 1 else f"{count:,.0f} steps"


def _summary(advice: dict[Any, Any]) -> str:
    loo, ols = advice["loo_error"], advice["ols_loo_error"]
    keep = (
        f"Keep each feature with probability {advice['p']:g}: the leave-one-out error is {loo:.4g}"
    )
    if not advice["dropout_helps"]:
        verdict = (
            f"Dropout does not help here: p = 1 has the lowest leave-one-out error, {loo:.4g}."
        )
    elif np.isnan(ols):
        verdict = f"{keep}. Least squares interpolates these data, so it has none to compare."
    elif (gain := 1 - loo / ols) < 0.005:
        verdict = f"{keep}, only {100 * gain:.1g}% below least squares, so dropout barely matters."
    else:
        verdict = f"{keep}, {gain:.1%} below the {ols:.4g} of least squares."
    sentences = [
        verdict,
        f"From zero, take {_steps(advice['steps'])} of size {advice['alpha']:.3g} "
        f"(in PyTorch or Keras: dropout rate {advice['rate']:g}, "
        f"learning rate {advice['lr']:.3g}).",
    ]
    if advice["averaging_helps"]:
        sentences.append(
            f"Averaging the iterates would get there sooner: {_steps(advice['average_steps'])} "
            f"of size {advice['average_alpha']:.3g}."
        )
    return " ".join(sentences)
