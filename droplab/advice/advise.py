"""From a table to a keep probability, a step size and a number of steps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from droplab.advice.budget import budget_errors
from droplab.advice.cross_validation import validation
from droplab.advice.epochs import reshuffles, simulated_plans
from droplab.advice.forecast import NO_PLAN
from droplab.advice.leave_one_out import LeaveOneOut
from droplab.advice.planner import Planner
from droplab.advice.summary import ROUNDING, missing_intercept, summary
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import (
    Array,
    keep_probabilities,
    one_number,
    positive,
    warn,
    whole_numbers,
)
from droplab.plumbing.progress import reporting
from droplab.problem import Problem
from droplab.results.grid import Grid
from droplab.results.theory_grid import require_workspace, warn_if_not_unique
from droplab.theory.dynamics import Dynamics
from droplab.training import SGD, SWEPT, Training

# Every p for which p or 1 - p has two significant digits, so that the advice is easy to type.
_RATES = np.concatenate([np.arange(10, 100) / 10**places for places in (5, 4, 3, 2)])
_RATES = _RATES[_RATES <= 0.5]
CANDIDATES = np.unique(np.r_[_RATES[_RATES >= 1e-3], 1 - _RATES, 1].round(5))[::-1]
MOST_FOLLOWED_STEPS = 10**6


def advise(
    problem: Problem,
    *,
    scheme: str = "per_row",
    tolerance: float = 1e-4,
    steps: int | None = None,
    p: float | None = None,
    optimizer: SGD | None = None,
    masks: object = None,
    progress: bool = True,
) -> xr.Dataset:
    r"""Choose p by leave-one-out error, unless it is given, and then a step size for `optimizer`.

    From a start at zero, and from step `steps` on, the step size `alpha` keeps

    .. math:: \mathbb{E}\|Xp(\tilde\beta_k - \tilde\beta)\|^2 / n \le \texttt{excess\_error}

    Without a budget, that is at most `tolerance` × `loo_error`, in about the fewest steps. With
    `steps` as a budget, it is the least that a stable step size can leave by then.

    A schedule, whose largest step stays stable, and ``sampling="epochs"`` each need a budget of at
    most a million steps, and `excess_error` is then for its last step alone. Epochs are simulated,
    with the standard error `excess_error_se`.

    - `rate` and `lr` are p and `alpha` for PyTorch or Keras. With fresh batches, a constant
      learning rate is stable below `lr_critical`.
    - `loo_error` is :func:`cross_validate`'s at p, and `dropout_helps` says whether it beats p = 1.
    - Its rivals are `ols_loo_error` (NaN where least squares interpolates), `mean_loo_error` (of
      predicting the mean), and `weight_decay_loo_error`: no dropout, and `best_weight_decay`,
      which spares a bias. All these are for fully trained fits.
    - With a budget, `budget_error` is the advised run's error on hidden rows, by five folds. For
      `dropout_helps` it must also beat `undropped_budget_error`: the same loop at dropout rate 0.
    - `averaging_helps` if the running average is sooner or, on a budget, closer. Otherwise
      `average_alpha`, `average_lr`, `average_steps` and `average_excess_error` are NaN.

    ``attrs["summary"]`` says it in words, with what it assumes.

    >>> import droplab as dl
    >>> advice = dl.advise(dl.examples.diabetes(), optimizer=dl.SGD(batch=32), steps=2000)
    >>> advice.p.item(), bool(advice.lr < advice.lr_critical)
    (0.9959, True)
    """
    chosen = p is None
    p = 0.5 if p is None else one_number("p", keep_probabilities(p))
    grid = Grid(problem, p, scheme=scheme, optimizer=optimizer, masks=masks)
    meaning = "the excess error to accept, as a share of the leave-one-out error"
    tolerance = one_number("tolerance", positive("tolerance", tolerance, meaning))
    budget = _checked_budget(grid, steps)
    sgd = grid.optimizer.read_schedule(budget or 0)
    if budget and sgd.schedule and not sgd.multipliers(0, budget).any():
        raise ValueError(f"schedule is 0 at all {budget:,} steps, so nothing would be learnt.")
    training = Training(scheme, sgd, grid.masks)
    penalty = training.penalty(problem.n)

    with reporting(progress), np.errstate(all="ignore"):
        left_out, note = validation(problem)
        if caution := missing_intercept(problem):
            warn(caution)
        if chosen:
            p, _ = _best(CANDIDATES, lambda ps: left_out.of_dropout(ps, penalty))
        loo_error, undropped_error = (left_out.of_dropout([q], penalty)[0] for q in (p, 1))
        ols_error, mean_error = left_out.of_dropout([1])[0], left_out.of_mean()
        best_decay, decay_error = _best_weight_decay(left_out, ols_error)

        scale, y = loo_error, problem.mean_response
        if not loo_error > ROUNDING * np.var(y) > 0:  # no error to go by
            scale = np.var(y) or np.mean(y**2)
        goal, fresh, epochs = tolerance * scale, sgd, None
        if sgd.batch and sgd.sampling == "epochs":
            fresh = replace(sgd, batch=min(sgd.batch, problem.n), sampling="subset", drop_last=True)
        dynamics = Dynamics(problem, replace(training, optimizer=fresh), p)
        planners = plain, averaging = Planner(dynamics, False), Planner(dynamics, True)
        if budget and reshuffles(sgd, problem.n):
            epochs = simulated_plans(planners, sgd, budget)
            last, averaged = epochs.last, epochs.averaged
        elif budget:
            last, averaged = plain.best_by(budget), averaging.best_by(budget)
        else:
            last = plain.quickest(goal)
            averaged = last if last is NO_PLAN else averaging.quickest(goal, within=last.steps)
        dropout_helps, stopped = p < 1 and not loo_error >= undropped_error, {}
        if budget:
            noise = epochs.undropped_noise if epochs else plain.undropped_noise(last)
            ours, rival = budget_errors(left_out, dynamics, last, noise)
            dropout_helps &= ours < rival
            stopped = {
                "budget_error": (ours, "error on hidden rows after those steps"),
                "undropped_budget_error": (rival, "error of the same loop without dropout"),
            }
    if last is NO_PLAN:
        raise ValueError(
            f"No step size reaches tolerance={tolerance:g} within 10^18 steps. "
            "Standardise the columns of X, raise the tolerance, or give a budget of steps."
        )
    doubt = 2 * np.hypot(last.error_se, averaged.error_se)
    if budget and not averaged.error + doubt < 0.99 * last.error:
        averaged = NO_PLAN
    rate, to_lr = to_framework(p, 1.0, problem.n)
    lr, average_lr = (float(f"{to_lr * plan.alpha:.3g}") for plan in (last, averaged))
    helps = averaged is not NO_PLAN
    scalars = {
        "steps": (int(last.steps), "steps to take"),
        "rate": (round(rate, 12), "dropout rate for PyTorch or Keras"),
        "lr": (lr, "learning rate for PyTorch or Keras"),
        "lr_critical": (to_lr * plain.critical, "learning rate from which the variance diverges"),
        "excess_error": (last.error, "expected excess prediction error after those steps"),
        "excess_error_se": (last.error_se, "standard error of a simulated excess error"),
        "loo_error": (loo_error, "leave-one-out error at this p"),
        "ols_loo_error": (ols_error, "leave-one-out error of least squares"),
        "mean_loo_error": (mean_error, "leave-one-out error of predicting the mean"),
        "best_weight_decay": (best_decay, "best weight decay without dropout"),
        "weight_decay_loo_error": (decay_error, "leave-one-out error at that weight decay"),
        **stopped,
        "dropout_helps": (dropout_helps, "dropout lowers the error on hidden rows"),
        "averaging_helps": (helps, "the running average gets there sooner, or gets closer"),
        "average_alpha": (averaged.alpha, "step size for the running average"),
        "average_lr": (average_lr, "learning rate for the running average"),
        "average_steps": (float(averaged.steps) if helps else np.nan, "steps for the average"),
        "average_excess_error": (averaged.error, "expected excess error of the average"),
    }
    grid = Grid(problem, p, last.alpha, scheme=scheme, optimizer=optimizer, masks=masks)
    if left_out.design.determined.all():  # or validation has warned
        warn_if_not_unique(grid)
    advice = grid.label(
        {name: ("", value, long_name) for name, (value, long_name) in scalars.items()},
        scheme=scheme,
        tolerance=tolerance,
        **({"budget": budget} if budget else {}),
    )
    words = summary(advice, problem, training, chosen, left_out.groups, note, epochs)
    return advice.assign_attrs(summary=words)


def _checked_budget(grid: Grid, steps: int | None) -> int | None:
    """Refuse a training that cannot be advised on, before any work."""
    sgd = grid.optimizer
    if not grid.trainings[0].regularises:
        raise ValueError(
            "scheme='simplified' converges to least squares whatever p is, so there is no p to "
            "choose. Use 'per_row' or 'shared'."
        )
    if swept := [name for name in SWEPT if isinstance(getattr(sgd, name), tuple)]:
        raise ValueError(
            f"optimizer sweeps over {swept[0]}, but advice is for one training loop. "
            f"Call advise once for each {swept[0]}."
        )
    require_workspace(grid)
    budget = None
    if steps is not None:
        one_number("steps", steps)
        budget = int(whole_numbers("steps", steps, "the budget of gradient steps", least=1))
    followed = sgd.schedule or reshuffles(sgd, grid.problem.n)
    if followed and (budget is None or budget > MOST_FOLLOWED_STEPS):
        raise ValueError(
            f"optimizer has {'a schedule' if sgd.schedule else 'reshuffled epochs'}, so it is "
            "followed one step at a time and needs a budget: pass steps, the number that you "
            f"will take, and at most {MOST_FOLLOWED_STEPS:,}."
        )
    return budget


def _best(candidates: Array, errors_at: Callable[[Array], Array]) -> tuple[float, float]:
    """Try every 16th candidate, then ever closer to the best. A tie goes to the earlier one."""
    errors = np.full(len(candidates), np.inf)
    places = np.r_[0 : len(candidates) - 1 : 16, len(candidates) - 1]
    for distance in (8, 4, 2, 1, 0):
        errors[places] = np.nan_to_num(errors_at(candidates[places]), nan=np.inf)
        best = int(errors.argmin())
        places = np.clip([best - distance, best + distance], 0, len(candidates) - 1)
    return float(candidates[best]), float(errors[best])


def _best_weight_decay(left_out: LeaveOneOut, ols_error: float) -> tuple[float, float]:
    """In PyTorch's units and to two digits, with its leave-one-out error."""
    singular, errors_at = left_out.ridge(0, left_out.design.droppable)
    n = left_out.problem.n
    useful = np.log10(2 / n * singular[singular > 0] ** 2)
    powers = range(int(useful.min(initial=20)) - 5, int(useful.max(initial=-20)) + 4)
    decays = [float(f"{digits}e{power - 1}") for power in powers for digits in range(10, 100)]
    decay, error = _best(np.array(decays or [1.0]), lambda values: errors_at(n * values / 2))
    return (0.0, ols_error) if ols_error <= error else (decay, error)
