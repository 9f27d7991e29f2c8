"""The advice in words, in the units of PyTorch and Keras."""

import numpy as np

from droplab.advice.cautions import missing_intercept, two_classes
from droplab.advice.cross_validation import Validation
from droplab.advice.epochs import Epochs, reshuffles
from droplab.advice.fits import ROUNDING, Fits
from droplab.advice.folds import Verdict
from droplab.advice.forecast import Plan
from droplab.advice.plans import Plans
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import Integers
from droplab.problem import Problem
from droplab.training import SGD, Training

#: n log(ratio of two errors) that the best of many fits reaches on few tables of pure noise.
BEYOND_CHANCE = 10.0
#: With no more rows or groups than this, even a real gain seldom shows beyond chance.
TOO_FEW = 12
#: One error is called better than another only below this share of it.
BETTER = 0.99


def summary(
    problem: Problem, training: Training, checked: Validation, fits: Fits, plans: Plans
) -> str:
    """What would change the reader's mind comes first, then the verdicts, and then the run."""
    sentences = [plans.why_slow, missing_intercept(problem), checked.note_on_copies]
    sentences += _on_fits(problem, checked.left_out.groups, fits)
    if plans.verdict and fits.rate:
        if plans.verdict.dropout_loses:
            sentences.insert(0, _rate_zero_wins(problem, fits, plans.last, plans.verdict))
        else:
            sentences.append(_on_the_budget(fits, plans.last, plans.verdict))
    if plans.last.steps:
        sentences += _on_the_run(problem, training.optimizer, fits.p, plans)
        sentences += [_assumptions(problem, training), two_classes(problem)]
    else:
        sentences.append("Weights of zero are already as close to that fit as you asked for.")
    return " ".join(sentence for sentence in sentences if sentence)


def _on_fits(problem: Problem, groups: Integers, fits: Fits) -> list[str]:
    """What the leave-one-out errors show, if anything."""
    if fits.ols_error < ROUNDING * np.var(problem.mean_response):
        outcome = "dropout does not help"
        if fits.rate:
            outcome = f"dropout at rate {fits.rate:g} can only harm"
        return [
            f"The features reproduce the response, so {outcome}. Was one of them computed from it?"
        ]
    count = groups.max() + 1
    if count <= TOO_FEW:
        units = "rows" if count == problem.n else "groups of rows"
        sentences = [
            f"There are too few {units} ({count}) to tell whether dropout helps.",
            _on_dropout(fits),
            f"Predicting the mean gives {in_full(fits.mean_error)}.",
        ]
    elif _beats_the_mean(problem, groups, fits):
        sentences = [
            _on_dropout(fits, conclude=fits.chosen),
            _on_weight_decay(problem, fits),
            _on_the_mean(fits),
        ]
    else:
        sentences = [
            "Nothing here predicts better than the mean by more than chance would give: its "
            f"leave-one-out error is {in_full(fits.mean_error)}, and the best weight decay's is "
            f"{in_full(fits.decay_error)}.",
            _on_dropout(fits),
        ]
    return [*sentences, "These errors are for fully trained fits."]


def _beats_the_mean(problem: Problem, groups: Integers, fits: Fits) -> bool:
    """Whether dropout or weight decay does, by more than chance."""
    y = problem.mean_response - problem.mean_response.mean()
    together = np.sum(np.bincount(groups, y) ** 2)
    apart = np.sum(y**2)
    independent_rows = float(problem.n)
    if together > apart:  # rows that move together within their group count for less
        independent_rows *= apart / together
    least = np.fmin(fits.error, fits.decay_error)
    return bool(least * np.exp(BEYOND_CHANCE / independent_rows) < fits.mean_error)


def _on_dropout(fits: Fits, conclude: bool = False) -> str:
    """`conclude`: p is the best of all, on enough data to say so if dropout does not help."""
    if np.isnan(fits.error):
        return "Least squares interpolates these data, so it has no leave-one-out error."
    error = f"the leave-one-out error is {in_full(fits.error)}"
    if not fits.rate:
        opening = "Dropout does not help here: without it" if conclude else "Without dropout"
        return f"{opening} {error}."
    at_rate = f"At dropout rate {fits.rate:g} {error}"
    if not np.isnan(fits.ols_error):
        return f"{at_rate}, against {in_full(fits.ols_error)} for least squares."
    interpolates = f"{at_rate}; least squares interpolates these data, so it has none to compare."
    if fits.dropout_helps:
        return interpolates
    limit = f"the rate falls to 0, the error tends to {in_full(fits.undropped_error)}."
    if conclude:
        return f"{interpolates} Dropout does not help here: as {limit}"
    return f"{interpolates} As {limit}"


def _on_weight_decay(problem: Problem, fits: Fits) -> str:
    if not fits.best_decay:
        return "No weight decay improves on least squares."
    if fits.error < BETTER * fits.decay_error:
        outcome = "does worse"
    elif fits.decay_error >= BETTER * fits.error:
        outcome = "does as well"
    else:
        outcome = "does better"
    sparing = ", sparing the bias" if problem.has_bias else ""
    return (
        f"The best weight decay without dropout ({fits.best_decay:g}{sparing}) {outcome}, "
        f"at {in_full(fits.decay_error)}."
    )


def _on_the_mean(fits: Fits) -> str:
    beats = ", which beats this setting" if fits.mean_error <= fits.error else ""
    return f"Predicting the mean gives {in_full(fits.mean_error)}{beats}."


def _on_the_budget(fits: Fits, plan: Plan, verdict: Verdict) -> str:
    outcome = "this table cannot tell the two apart"
    if verdict.dropout_wins:
        outcome = "dropout does better at this learning rate"
    return f"After {_count(plan.steps, 'step')}, {_both_errors(fits, verdict)}, so {outcome}."


def _rate_zero_wins(problem: Problem, fits: Fits, plan: Plan, verdict: Verdict) -> str:
    return (
        f"In {_count(plan.steps, 'step')} dropout does not help: the same loop does better at "
        f"rate 0. At learning rate {_lr(problem, fits.p, plan.alpha)}, "
        f"{_both_errors(fits, verdict)}. For the advice at rate 0, pass p=1. "
        f"What follows is for rate {fits.rate:g}."
    )


def _both_errors(fits: Fits, verdict: Verdict) -> str:
    return (
        f"the error on hidden rows is {in_full(verdict.error)} at rate {fits.rate:g}, and "
        f"{in_full(verdict.undropped_error)} at rate 0. "
        f"The gap has a standard error of {in_full(verdict.gap_se, 2)}"
    )


def _on_the_run(problem: Problem, sgd: SGD, p: float, plans: Plans) -> list[str]:
    """What to do, and what to expect of it."""
    scheduled = " times your schedule" if sgd.schedule else ""

    def learning_rate(plan: Plan) -> str:
        return f"learning rate {_lr(problem, p, plan.alpha)}{scheduled}"

    last = plans.last
    for_batches = "For fresh batches, the" if plans.epochs else "The"
    sentences = [
        f"From zero weights, take {_count(last.steps, 'step')} at {learning_rate(last)}; "
        f"expect an excess error of {_promise(last, sgd, plans.epochs)}.",
        f"{for_batches} largest stable learning rate is {_lr(problem, p, plans.critical)}.",
    ]
    even = plans.epochs.without_short_batch if plans.epochs else None
    if even and last.error > 2 * even.error:
        sentences.append(
            f"The short last batch, of {_count(problem.n % sgd.batch, 'row')}, more than doubles "
            f"the error: with drop_last=True, {learning_rate(even)} reaches "
            f"{in_full(even.error, 2)}."
        )
    if plans.averaging_helps:
        sentences.append(
            f"Averaging the weights over {_count(plans.averaged.steps, 'step')} at "
            f"{learning_rate(plans.averaged)} reaches {in_full(plans.averaged.error, 2)}."
        )
    return sentences


def _promise(plan: Plan, sgd: SGD, epochs: Epochs | None) -> str:
    error = in_full(plan.error, 2)
    if epochs:
        error += f" ± {in_full(plan.error_se, 1)} (simulated)"
        if epochs.worst:
            error += f", and {in_full(epochs.worst, 2)} at the worst step of the last epoch"
    elif not sgd.schedule:
        error += " or less from then on"
    return error


def _assumptions(problem: Problem, training: Training) -> str:
    sgd = training.optimizer
    parts = [
        "the mean squared error",
        _features(problem),
        _intercept(problem),
        _batches(sgd, problem.n),
        f"momentum {sgd.momentum:g}" if sgd.momentum else "no momentum",
    ]
    if sgd.weight_decay:
        parts.append(f"weight decay {sgd.weight_decay:g}")
    if training.scheme == "shared":
        parts.append("one mask for all rows")
    if training.masks:
        parts.append(f"masks shaped like {training.masks.name}")
    return f"This assumes {'; '.join(parts)}."


def _features(problem: Problem) -> str:
    done = []
    if problem.centred or problem.x_offset.any():
        done.append("centred")
    if (problem.x_scale != 1).any():
        done.append("scaled to variance 1")
    if not done:
        return "features as given, with no scaling"
    return f"features {' and '.join(done)}"


def _intercept(problem: Problem) -> str:
    if problem.has_bias:
        return "a bias"
    return "a centred response, no bias" if problem.centred else "no bias"


def _batches(sgd: SGD, n: int) -> str:
    if not sgd.batch or (sgd.batch >= n and sgd.sampling != "replace"):
        return "the full batch"
    if reshuffles(sgd, n):
        batches = f"batches of {sgd.batch}, reshuffled once an epoch"
        if n % sgd.batch == 0:
            return batches
        return f"{batches}, {'without' if sgd.drop_last else 'with'} the short last batch"
    drawn = "rows drawn with replacement"
    if sgd.sampling == "subset":
        drawn = "distinct rows drawn afresh at each step"
    return (
        f'batches of {sgd.batch} {drawn} (a DataLoader differs: for that, pass sampling="epochs" '
        "and drop_last=False to SGD, and give a budget of steps)"
    )


def in_full(value: float, digits: int = 4) -> str:
    """510, where a format of two digits would write 5.1e+02."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:g}"


def _lr(problem: Problem, p: float, alpha: float) -> str:
    _, lr = to_framework(p, alpha, problem.n)
    return in_full(float(lr), 3)


def _count(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {noun}s"
