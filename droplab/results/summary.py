"""The advice in words, in the units of PyTorch and Keras."""

from types import SimpleNamespace

import numpy as np
import xarray as xr

from droplab.problem import Problem
from droplab.training import Training

#: n log(ratio of two errors) that the best of many fits reaches on few tables of pure noise.
_BEYOND_CHANCE = 10.0
_SAMPLINGS = {
    "subset": "distinct rows drawn afresh at each step",
    "replace": "rows drawn with replacement",
}


def summary(advice: xr.Dataset, problem: Problem, training: Training, chosen: bool) -> str:
    """`chosen` says whether p was droplab's choice or the caller's."""
    a = SimpleNamespace(**{str(k): v.values.item() for k, v in advice.variables.items()})
    least = np.fmin(a.loo_error, a.weight_decay_loo_error)
    if least * np.exp(_BEYOND_CHANCE / problem.n) < a.mean_loo_error:
        verdict = [_on_dropout(a, chosen), _on_rivals(a, problem)]
    else:
        verdict = [
            "Nothing here predicts better than the mean by more than chance would give: its "
            f"leave-one-out error is {a.mean_loo_error:.4g}, against {a.loo_error:.4g} at dropout "
            f"rate {a.rate:g} and {a.weight_decay_loo_error:.4g} at the best weight decay."
        ]
    if not a.steps:
        recipe = ["Weights of zero are already as close to that fit as you asked for."]
    else:
        recipe = [*_recipe(a, training), _assumptions(problem, training)]
    return " ".join(filter(None, [missing_intercept(problem), *verdict, *recipe]))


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


def _on_dropout(a: SimpleNamespace, chosen: bool) -> str:
    if np.isnan(a.loo_error):
        return "Least squares interpolates these data, so it has no leave-one-out error."
    if not a.rate:
        opening = "Dropout does not help here: without it" if chosen else "Without dropout"
        return f"{opening} the leave-one-out error is {a.loo_error:.4g}."
    opening = f"At dropout rate {a.rate:g} the leave-one-out error is {a.loo_error:.4g}"
    if np.isnan(a.ols_loo_error):
        return f"{opening}; least squares interpolates these data, so it has none to compare."
    return f"{opening}, against {a.ols_loo_error:.4g} for least squares."


def _on_rivals(a: SimpleNamespace, problem: Problem) -> str:
    error, rival = a.loo_error, a.weight_decay_loo_error
    mean = f"Predicting the mean gives {a.mean_loo_error:.4g}"
    mean += ", which beats this setting." if a.mean_loo_error <= error else "."
    if not a.best_weight_decay:
        return f"No weight decay improves on least squares. {mean}"
    verdict = "does as well" if rival >= 0.99 * error else "does better"
    if error < 0.99 * rival:
        verdict = "does worse"
    sparing = ", sparing the bias" * problem.has_bias
    return (
        f"The best weight decay without dropout ({a.best_weight_decay:g}{sparing}) {verdict}, "
        f"at {rival:.4g}. {mean}"
    )


def _recipe(a: SimpleNamespace, training: Training) -> list[str]:
    scheduled = " times your schedule" * bool(training.optimizer.schedule)
    sentences = [
        f"From zero weights, take {_steps(a.steps)} at learning rate {a.lr:.3g}{scheduled}; expect "
        f"an excess error of {a.excess_error:.2g}.",
        f"The largest stable learning rate is {a.lr_critical:.3g}.",
    ]
    if a.averaging_helps:
        sentences.append(
            f"Averaging the weights over {_steps(a.average_steps)} at learning rate "
            f"{a.average_lr:.3g}{scheduled} reaches {a.average_excess_error:.2g}."
        )
    return sentences


def _assumptions(problem: Problem, training: Training) -> str:
    sgd = training.optimizer
    done = ["centred"] * bool(problem.centred or problem.x_offset.any())
    done += ["scaled to variance 1"] * bool((problem.x_scale != 1).any())
    bias = "a centred response, no bias" if problem.centred else "no bias"
    parts = [
        "the mean squared error",
        f"features {' and '.join(done) or 'as given, with no scaling'}",
        "a bias" if problem.has_bias else bias,
        f"batches of {sgd.batch} {_SAMPLINGS[sgd.sampling]}" if sgd.batch else "the full batch",
        f"momentum {sgd.momentum:g}" if sgd.momentum else "no momentum",
        f"weight decay {sgd.weight_decay:g}" * bool(sgd.weight_decay),
        "one mask for all rows" * (training.scheme == "shared"),
        f"masks shaped like {training.masks.name}" if training.masks else "",
    ]
    return f"This assumes {'; '.join(filter(None, parts))}."


def _steps(count: float) -> str:
    return "1 step" if count == 1 else f"{count:,.0f} steps"
