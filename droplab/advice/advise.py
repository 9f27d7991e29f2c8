"""From a table to a keep probability, a step size and a number of steps."""

import numpy as np
import xarray as xr

from droplab.advice.cautions import missing_intercept
from droplab.advice.cross_validation import validation
from droplab.advice.epochs import reshuffles
from droplab.advice.fits import Fits, compare_fits
from droplab.advice.planner import three_digits
from droplab.advice.plans import Plans, for_budget, for_tolerance
from droplab.advice.summary import summary
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import keep_probabilities, one_number, positive, warn, whole_numbers
from droplab.plumbing.progress import reporting
from droplab.problem import Problem
from droplab.results.grid import Grid, Variable
from droplab.results.theory_grid import require_workspace, warn_if_not_unique
from droplab.training import SGD, SWEPT, Training

#: A schedule and reshuffled epochs are followed one step at a time, so more would take too long.
MOST_FOLLOWED_STEPS = 10**6
#: The searches, the folds and the summary's list of assumptions allow for these and no others.
KNOWN_TO_THE_ADVICE = {
    "scheme",
    "masks",
    "batch",
    "sampling",
    "drop_last",
    "momentum",
    "weight_decay",
    "schedule",
}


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
    - `loo_error` is :func:`cross_validate`'s at p, and `dropout_helps` says whether it beats p = 1
      or, where least squares interpolates, the limit as p → 1.
    - Its rivals are `ols_loo_error` (NaN where least squares interpolates), `mean_loo_error` (of
      predicting the mean), and `weight_decay_loo_error`: no dropout, and `best_weight_decay`,
      which spares a bias. All these are for fully trained fits.
    - With a budget, `budget_error` is the advised run's error on hidden rows, by five folds, and
      `undropped_budget_error` that of the same loop at dropout rate 0. `budget_gap_se` is the
      standard error of their difference. If rate 0 is better by more than two of those,
      `dropout_helps` is false. The advice still describes the run at p; for rate 0, pass ``p=1``.
    - `averaging_helps` if the running average is sooner or, on a budget, closer. Otherwise
      `average_alpha`, `average_lr`, `average_steps` and `average_excess_error` are NaN.

    ``attrs["summary"]`` says it in words, with what it assumes.

    >>> import droplab as dl
    >>> advice = dl.advise(dl.examples.diabetes(), optimizer=dl.SGD(batch=32), steps=2000)
    >>> advice.p.item(), bool(advice.lr < advice.lr_critical)
    (0.9959, True)
    """
    if p is not None:
        p = one_number("p", keep_probabilities(p))
    # The checks of the other arguments do not depend on p, so any will do until it is chosen.
    request = Grid(problem, p or 0.5, scheme=scheme, optimizer=optimizer, masks=masks)
    tolerance = _checked_tolerance(tolerance)
    _require_one_loop(request)
    require_workspace(request)
    budget = _checked_budget(request, steps)
    training = _training(request, budget)

    with reporting(progress), np.errstate(all="ignore"):
        validated = validation(problem)
        caution = missing_intercept(problem)
        if caution:
            warn(caution)
        fits = compare_fits(validated.left_out, p, training.penalty(problem.n))
        if budget is None:
            plans = for_tolerance(problem, training, fits, tolerance)
        else:
            plans = for_budget(problem, training, fits, budget, validated.left_out)

    grid = Grid(problem, fits.p, plans.last.alpha, scheme=scheme, optimizer=optimizer, masks=masks)
    if validated.left_out.design.determined.all():  # otherwise `validation` has warned already
        warn_if_not_unique(grid)
    advice = grid.label(_variables(problem, fits, plans), scheme=scheme, tolerance=tolerance)
    if budget is not None:
        advice.attrs["budget"] = budget
    advice.attrs["summary"] = summary(problem, training, validated, fits, plans)
    return advice


def _checked_tolerance(tolerance: float) -> float:
    meaning = "the excess error to accept, as a share of the leave-one-out error"
    return one_number("tolerance", positive("tolerance", tolerance, meaning))


def _require_one_loop(request: Grid) -> None:
    """Refuse a training that cannot be advised on, before any work."""
    training = request.trainings[0]  # a sweep has several, and is refused below
    training.require_known(KNOWN_TO_THE_ADVICE, "advise", "compare step sizes with simulate")
    if not training.regularises:
        raise ValueError(
            "scheme='simplified' converges to least squares whatever p is, so there is no p to "
            "choose. Use 'per_row' or 'shared'."
        )
    for name in SWEPT:
        if isinstance(getattr(request.optimizer, name), tuple):
            raise ValueError(
                f"optimizer sweeps over {name}, but advice is for one training loop. "
                f"Call advise once for each {name}."
            )


def _checked_budget(request: Grid, steps: int | None) -> int | None:
    budget = None
    if steps is not None:
        one_number("steps", steps)  # refuses a list
        budget = int(whole_numbers("steps", steps, "the budget of gradient steps", least=1))
    sgd = request.optimizer
    followed = sgd.schedule or reshuffles(sgd, request.problem.n)
    if followed and (budget is None or budget > MOST_FOLLOWED_STEPS):
        cause = "a schedule" if sgd.schedule else "reshuffled epochs"
        raise ValueError(
            f"optimizer has {cause}, so it is followed one step at a time and needs a budget: pass "
            f"steps, the number that you will take, and at most {MOST_FOLLOWED_STEPS:,}."
        )
    return budget


def _training(request: Grid, budget: int | None) -> Training:
    """With any schedule read once, for the whole budget."""
    sgd = request.optimizer
    if budget and sgd.schedule:
        sgd = sgd.read_schedule(budget)
        if not sgd.multipliers(0, budget).any():
            raise ValueError(f"schedule is 0 at all {budget:,} steps, so nothing would be learnt.")
    return Training(request.scheme, sgd, request.masks)


def _variables(problem: Problem, fits: Fits, plans: Plans) -> dict[str, Variable]:
    last = plans.last
    averaged = plans.averaged
    verdict = plans.verdict
    _, lr_per_alpha = to_framework(fits.p, 1.0, problem.n)
    scalars = {
        "steps": (int(last.steps), "steps to take"),
        "rate": (fits.rate, "dropout rate for PyTorch or Keras"),
        "lr": (three_digits(lr_per_alpha * last.alpha), "learning rate for PyTorch or Keras"),
        "lr_critical": (
            lr_per_alpha * plans.critical,
            "learning rate from which the variance diverges",
        ),
        "excess_error": (last.error, "expected excess prediction error after those steps"),
        "excess_error_se": (last.error_se, "standard error of a simulated excess error"),
        "loo_error": (fits.error, "leave-one-out error at this p"),
        "ols_loo_error": (fits.ols_error, "leave-one-out error of least squares"),
        "mean_loo_error": (fits.mean_error, "leave-one-out error of predicting the mean"),
        "best_weight_decay": (fits.best_decay, "best weight decay without dropout"),
        "weight_decay_loo_error": (fits.decay_error, "leave-one-out error at that weight decay"),
    }
    dropout_helps = fits.dropout_helps
    if verdict:
        dropout_helps = dropout_helps and not verdict.dropout_loses
        scalars |= {
            "budget_error": (verdict.error, "error on hidden rows after those steps"),
            "undropped_budget_error": (
                verdict.undropped_error,
                "error of the same loop without dropout",
            ),
            "budget_gap_se": (verdict.gap_se, "standard error of the difference of those errors"),
        }
    average_lr = three_digits(lr_per_alpha * averaged.alpha)
    # Where averaging does not help, its plan is NaN already, but for its infinite steps.
    average_steps = float(averaged.steps) if plans.averaging_helps else np.nan
    scalars |= {
        "dropout_helps": (dropout_helps, "dropout lowers the error on hidden rows"),
        "averaging_helps": (
            plans.averaging_helps,
            "the running average gets there sooner, or gets closer",
        ),
        "average_alpha": (averaged.alpha, "step size for the running average"),
        "average_lr": (average_lr, "learning rate for the running average"),
        "average_steps": (average_steps, "steps for the average"),
        "average_excess_error": (averaged.error, "expected excess error of the average"),
    }
    no_dimensions = ""
    return {name: (no_dimensions, value, long_name) for name, (value, long_name) in scalars.items()}
