"""The advice in words, in the units of PyTorch and Keras."""

from types import SimpleNamespace

import numpy as np
import xarray as xr

from droplab.advice.epochs import Epochs, reshuffles
from droplab.frameworks import to_framework
from droplab.plumbing.arguments import Integers
from droplab.problem import Problem
from droplab.training import SGD, Training

#: An error below this share of the response's variance is rounding in the table.
ROUNDING = 1e-10
#: n log(ratio of two errors) that the best of many fits reaches on few tables of pure noise.
_BEYOND_CHANCE = 10.0
_TOO_FEW = 12


def summary(
    advice: xr.Dataset,
    problem: Problem,
    training: Training,
    chosen: bool,
    groups: Integers,
    note: str,
    epochs: Epochs | None,
) -> str:
    """`chosen` says whether p was droplab's choice or the caller's, and `note` is on copies."""
    a = SimpleNamespace(**{str(k): v.values.item() for k, v in advice.variables.items()})
    sentences = [missing_intercept(problem), note, *_verdict(a, chosen, problem, groups)]
    if a.rate and "budget_error" in advice:
        ours, rival = in_full(a.budget_error), in_full(a.undropped_budget_error)
        stopped = f"the error on hidden rows is {ours} at rate {a.rate:g}, and {rival} at rate 0."
        if a.budget_error < a.undropped_budget_error:
            sentences.append(f"After {_count(a.steps, 'step')}, {stopped}")
        else:
            opening = f"In {_count(a.steps, 'step')} dropout does not help: use dropout rate 0."
            rest = f"What follows is for rate {a.rate:g}."
            sentences.insert(0, f"{opening} At learning rate {a.lr:g}, {stopped} {rest}")
    if a.steps:
        sentences += _recipe(a, problem, training.optimizer, epochs)
        sentences.append(_assumptions(problem, training))
    else:
        sentences.append("Weights of zero are already as close to that fit as you asked for.")
    return " ".join(filter(None, sentences))


def missing_intercept(problem: Problem) -> str:
    """A caution, if the data seem to want an intercept that the problem does not have."""
    y = problem.mean_response
    if problem.centred or problem.has_bias:
        return ""
    if constant := np.flatnonzero(np.ptp(problem.X, axis=0) == 0).tolist():
        return (
            f"Column {problem.features[constant[0]]!r} is constant, and would be dropped like any "
            'feature: leave it out and pass intercept="bias" to Problem.'
        )
    if abs(y.mean()) > y.std() * max(0.25, 5 / np.sqrt(problem.n - 1)):
        return (
            f"The response has mean {y.mean():.3g}, but no intercept is fitted: pass "
            'intercept="centre" or intercept="bias" to Problem.'
        )
    return ""


def _verdict(a: SimpleNamespace, chosen: bool, problem: Problem, groups: Integers) -> list[str]:
    """What the leave-one-out errors show, if anything."""
    y, count = problem.mean_response - problem.mean_response.mean(), groups.max() + 1
    if a.ols_loo_error < ROUNDING * np.var(y):
        outcome = f"dropout at rate {a.rate:g} can only harm" if a.rate else "dropout does not help"
        return [
            f"The features reproduce the response, so {outcome}. Was one of them computed from it?"
        ]
    # Rows that move together within their group count for less.
    together, apart = np.sum(np.bincount(groups, y) ** 2), np.sum(y**2)
    independent = problem.n * (apart / together if together > apart else 1)
    least = np.fmin(a.loo_error, a.weight_decay_loo_error)
    if count <= _TOO_FEW:
        units = "rows" if count == problem.n else "groups of rows"
        verdict = [
            f"There are too few {units} ({count}) to tell whether dropout helps.",
            _on_dropout(a, chosen=False),
            f"Predicting the mean gives {in_full(a.mean_loo_error)}.",
        ]
    elif least * np.exp(_BEYOND_CHANCE / independent) < a.mean_loo_error:
        verdict = [_on_dropout(a, chosen), _on_rivals(a, problem)]
    else:
        verdict = [
            "Nothing here predicts better than the mean by more than chance would give: its "
            f"leave-one-out error is {in_full(a.mean_loo_error)}, and the best weight decay's is "
            f"{in_full(a.weight_decay_loo_error)}.",
            _on_dropout(a, chosen=False),
        ]
    return [*verdict, "These errors are for fully trained fits."]


def _on_dropout(a: SimpleNamespace, chosen: bool) -> str:
    if np.isnan(a.loo_error):
        return "Least squares interpolates these data, so it has no leave-one-out error."
    if not a.rate:
        opening = "Dropout does not help here: without it" if chosen else "Without dropout"
        return f"{opening} the leave-one-out error is {in_full(a.loo_error)}."
    opening = f"At dropout rate {a.rate:g} the leave-one-out error is {in_full(a.loo_error)}"
    if np.isnan(a.ols_loo_error):
        return f"{opening}; least squares interpolates these data, so it has none to compare."
    return f"{opening}, against {in_full(a.ols_loo_error)} for least squares."


def _on_rivals(a: SimpleNamespace, problem: Problem) -> str:
    error, rival = a.loo_error, a.weight_decay_loo_error
    mean = f"Predicting the mean gives {in_full(a.mean_loo_error)}"
    mean += ", which beats this setting." if a.mean_loo_error <= error else "."
    if not a.best_weight_decay:
        return f"No weight decay improves on least squares. {mean}"
    verdict = "does as well" if rival >= 0.99 * error else "does better"
    if error < 0.99 * rival:
        verdict = "does worse"
    sparing = ", sparing the bias" if problem.has_bias else ""
    return (
        f"The best weight decay without dropout ({a.best_weight_decay:g}{sparing}) {verdict}, "
        f"at {in_full(rival)}. {mean}"
    )


def _recipe(a: SimpleNamespace, problem: Problem, sgd: SGD, epochs: Epochs | None) -> list[str]:
    scheduled = " times your schedule" if sgd.schedule else ""
    take = f"From zero weights, take {_count(a.steps, 'step')} at learning rate {a.lr:g}{scheduled}"
    expect = f"{take}; expect an excess error of {in_full(a.excess_error, 2)}"
    stable = f"largest stable learning rate is {a.lr_critical:.3g}."
    if not epochs:
        sentences = [f"{expect}." if sgd.schedule else f"{expect} or less from then on."]
        sentences.append(f"The {stable}")
    else:
        worst = f", and {in_full(epochs.worst, 2)} at the worst step of the last epoch"
        expect += f" ± {in_full(a.excess_error_se, 1)} (simulated){worst if epochs.worst else ''}"
        sentences = [f"{expect}. For fresh batches, the {stable}"]
        if (even := epochs.without_short_batch) and a.excess_error > 2 * even.error:
            _, lr = to_framework(a.p, even.alpha, problem.n)
            sentences.append(
                f"The short last batch, of {_count(problem.n % sgd.batch, 'row')}, more than "
                f"doubles the error: with drop_last=True, learning rate {lr:.3g}{scheduled} "
                f"reaches {in_full(even.error, 2)}."
            )
    if a.averaging_helps:
        sentences.append(
            f"Averaging the weights over {_count(a.average_steps, 'step')} at learning rate "
            f"{a.average_lr:g}{scheduled} reaches {in_full(a.average_excess_error, 2)}."
        )
    return sentences


def _assumptions(problem: Problem, training: Training) -> str:
    sgd, done = training.optimizer, []
    if problem.centred or problem.x_offset.any():
        done.append("centred")
    if (problem.x_scale != 1).any():
        done.append("scaled to variance 1")
    bias = "a centred response, no bias" if problem.centred else "no bias"
    parts = [
        "the mean squared error",
        f"features {' and '.join(done) or 'as given, with no scaling'}",
        "a bias" if problem.has_bias else bias,
        _batches(sgd, problem.n),
        f"momentum {sgd.momentum:g}" if sgd.momentum else "no momentum",
        f"weight decay {sgd.weight_decay:g}" if sgd.weight_decay else "",
        "one mask for all rows" if training.scheme == "shared" else "",
        f"masks shaped like {training.masks.name}" if training.masks else "",
    ]
    return f"This assumes {'; '.join(filter(None, parts))}."


def _batches(sgd: SGD, n: int) -> str:
    if not sgd.batch or (sgd.batch >= n and sgd.sampling != "replace"):
        return "the full batch"
    if reshuffles(sgd, n):
        short = f", {'without' if sgd.drop_last else 'with'} the short last batch"
        return f"batches of {sgd.batch}, reshuffled once an epoch{short if n % sgd.batch else ''}"
    drawn = "rows drawn with replacement"
    if sgd.sampling == "subset":
        drawn = "distinct rows drawn afresh at each step"
    return (
        f'batches of {sgd.batch} {drawn} (a DataLoader differs: for that, pass sampling="epochs" '
        "and drop_last=False to SGD, and give a budget of steps)"
    )


def in_full(value: float, digits: int = 4) -> str:
    """510, where a format of two digits would write 5.1e+02."""
    return f"{float(f'{value:.{digits}g}'):g}"


def _count(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {noun}s"
