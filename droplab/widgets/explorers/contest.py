"""Dropout against the weight decay that imitates it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import Panel
from droplab.plots.view import follow, plain_ticks
from droplab.plumbing.arguments import Array, Integers
from droplab.widgets.explorers.minibatches import batch_scales, thresholds
from droplab.widgets.machinery.controls import Presets, Setting, checked, values_of
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run, stack
from droplab.widgets.machinery.scales import Scales


def contest(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Dropout against the weight decay that imitates it, at the same learning rate and batch.

    Controls: `p`, `alpha` and `batch`. The presets for light and heavy dropout move `alpha` too,
    so that a framework's learning rate stays as it was.

    >>> dropout, weight_decay = contest(batch=12).dataset.floor.values
    >>> bool(dropout > weight_decay == 0)
    True
    """
    scales = batch_scales(problem)
    scales.fixed["steps"] = _steps_shown(scales)
    scales.fixed["batches"] = _batches_shown(scales)

    first = {name: control.value for name, control in scales.controls.items()}
    first |= checked(scales.controls, settings)

    def at_the_same_learning_rate(p: float) -> dict[str, Setting]:
        alpha = first["alpha"] * first["p"] ** 2 / p**2  # the learning rate goes with αp²
        return {"p": p, "alpha": float(f"{alpha:.4g}")}

    presets: Presets = {
        "Full batch": {"batch": scales.problem.n},
        "Light dropout": at_the_same_learning_rate(0.95),
        "Heavy dropout": at_the_same_learning_rate(0.3),
        "Large step": {"alpha": scales.alpha(0.7)},
    }
    return scales.explorer(
        Contest,
        presets,
        settings,
        decay=matching_weight_decay,
        floors=floors_against_batch,
        dataset=both_methods,
    )


def _steps_shown(scales: Scales) -> list[int]:
    """Evenly spaced on a logarithmic axis."""
    steps = np.geomspace(1, 96, 12) if scales.large else np.geomspace(1, 10_000, 50)
    return np.unique(steps.round()).astype(int).tolist()


def _batches_shown(scales: Scales) -> list[int]:
    """Without masks the prediction floor plunges to 0 over the last few rows, so look there too."""
    n = scales.problem.n
    stops = values_of(scales.controls["batch"])
    sizes = stops[::3] if scales.large else [*stops, math.ceil(7 * n / 8)]
    return sorted({*sizes, max(n - 1, 1), n})


def matching_weight_decay(problem: dl.Problem, p: float) -> dict[str, float]:
    """One weight decay matches dropout only if it would suit every column."""
    each = 2 * (1 - p) / p * problem.gram.diagonal() / problem.n
    if problem.has_bias:  # which dropout spares, and weight decay does not
        return {"weight_decay": each[:-1].mean(), "same_path": p == 1}
    all_agree = np.ptp(each) <= 1e-9 * each.max()  # but for rounding
    return {"weight_decay": each.mean(), "same_path": all_agree}


def rivals(
    p: float, alpha: float, batch: int | Sequence[int], decay: dict[str, float]
) -> dict[str, dict[str, Any]]:
    """Each method's keywords. They share a learning rate, which goes with αp²."""
    decaying = dl.SGD(batch, weight_decay=decay["weight_decay"])
    return {
        "dropout": {"p": p, "alpha": alpha, "optimizer": dl.SGD(batch)},
        "weight decay": {"p": 1, "alpha": alpha * p**2, "optimizer": decaying},
    }


def floors_against_batch(
    problem: dl.Problem, p: float, alpha: float, batches: Sequence[int], decay: dict[str, float]
) -> xr.DataArray:
    methods = rivals(p, alpha, batches, decay)
    limits = [long_run(problem, scheme="per_row", **how) for how in methods.values()]
    floors = [limit.excess_error.values for limit in limits]
    return xr.DataArray(floors, {"method": list(methods), "batches": batches})


def one_method(
    problem: dl.Problem, how: dict[str, Any], steps: Sequence[int], dropouts_alpha: float
) -> dict[str, xr.Variable]:
    """Its excess prediction error, the limit of that, and its thresholds in dropout's units."""
    exact = dl.moments(problem, steps=steps, scheme="per_row", **how)
    limit = long_run(problem, scheme="per_row", **how)
    edges = thresholds(problem, how["p"], how["alpha"], "per_row", how["optimizer"])
    scale = dropouts_alpha / how["alpha"]
    return {
        "mse": exact.excess_error.variable,
        "floor": limit.excess_error.variable,
        "regime": xr.Variable((), edges["regime"]),
        "alpha_critical": xr.Variable((), edges["alpha_critical"]) * scale,
        "alpha_mean": xr.Variable((), edges["alpha_mean"]) * scale,
    }


def both_methods(
    problem: dl.Problem,
    p: float,
    alpha: float,
    batch: int,
    steps: Sequence[int],
    decay: dict[str, float],
    floors: xr.DataArray,
) -> xr.Dataset:
    methods = rivals(p, alpha, batch, decay)
    results = [one_method(problem, how, steps, alpha) for how in methods.values()]
    variables = {**stack(results, "method"), **decay, "floors": floors}
    coords = {"p": p, "alpha": alpha, "batch": batch, "step": steps}
    return xr.Dataset(variables, coords, {"n": problem.n})


class Rivals(Outcome):
    weight_decay: float
    same_path: bool
    batches: Integers
    floors: Array


class _Method(NamedTuple):
    """A method's place in the dataset, and its look."""

    row: int
    name: str
    role: str
    width: float
    size: float


# Dropout is drawn first and thicker, so that neither hides the other.
_METHODS = (
    _Method(row=0, name="dropout", role="iterates", width=3.2, size=10),
    _Method(row=1, name="weight decay", role="ridge", width=1.8, size=7),
)


class Contest(Plot[Rivals]):
    reads = Rivals
    panels = (
        ("", "step $k$", "excess prediction error"),
        ("", "batch size $b$", "prediction floor"),
    )
    alt = "The excess prediction error of dropout and of weight decay, and its limit by batch size."

    def frame(self, v: Rivals, *axes: Panel) -> None:
        errors, floors = axes
        errors.set_xscale("log")
        plain_ticks(errors.xaxis)
        floors.set(xscale="log", yscale="log", xlim=(0.8, 1.25 * max(v.n, 2)))
        small = v.batches[v.batches <= v.n / 2]  # larger ones would crowd the label of n
        stride = 1 + len(small) // 5  # five labels fit
        ticks = [*small[::stride], v.n]
        floors.set_xticks(ticks, [f"{b:,}" for b in ticks])
        floors.minorticks_off()

    def draw(self, v: Rivals, *axes: Panel) -> None:
        errors, floors = axes
        left = "One mean path, two ways to follow it" if v.same_path else "Each has its own target"
        m.titles(axes, left, _verdict(v))
        _draw_errors(errors, v)
        _follow_floors(floors, v)
        if np.isinf(v.floors).all():
            m.announce(floors, "no batch size is stable", 0.5)
        m.upright(floors, v.batch)
        for method in _METHODS:
            _draw_floors(floors, v, method)

    def describe(self, v: Rivals) -> str:
        dropout, decay = (_fate(v, method.row) for method in _METHODS)
        sentence = (
            f"{v.setting()}, {v.rows()}: under dropout {dropout}, and under weight decay "
            f"{decay}. In PyTorch this is {v.framework_setting()}, against weight "
            f"decay {v.weight_decay:.3g}."
        )
        if not v.same_path:
            sentence += " No one weight decay suits all these columns, so the two targets differ."
        return sentence


def _draw_errors(ax: Panel, v: Rivals) -> None:
    below_the_floors = [v.floor_of(method.row) / 5 for method in _METHODS]
    m.follow_decay(ax, v.step, *v.mse, *below_the_floors)
    for method in _METHODS:
        m.line(ax, v.step, v.mse[method.row], method.role, method.name, lw=method.width)
        m.level(ax, v.floor_of(method.row), method.role, lw=0.8, zorder=1)


def _follow_floors(ax: Panel, v: Rivals) -> None:
    """Keep the curves in view, but for the plunge over the last rows, which would squash them."""
    is_plunging = (v.batches > 0.75 * v.n) & (v.batches < v.n)
    chosen = [v.floor_of(method.row) for method in _METHODS]
    shown = np.append(v.floors[:, ~is_plunging], chosen)
    shown = shown[(shown > 0) & (shown < np.inf)]
    if not shown.size:  # the first error then gives the empty panel a scale
        shown = v.mse[0, 0] * np.array([0.01, 1])
    follow(ax.yaxis, shown / 5, shown * 3)


def _draw_floors(ax: Panel, v: Rivals, method: _Method) -> None:
    """One method's curve, crosses where it diverges, and a dot at the chosen batch size."""
    diverges = np.isinf(v.floors[method.row])
    # No line leads to a batch size that diverges, since the sizes between may be stable.
    finite = np.where(diverges, np.nan, v.floors[method.row])
    look = {"lw": method.width, "marker": "o", "ms": method.size / 1.8}
    m.line(ax, v.batches, finite, method.role, method.name, **look)
    if diverges.any():
        near_the_top = np.full(diverges.sum(), 0.94 - 0.05 * method.row)
        cross = {"marker": "x", "ms": 7, "mew": 2, "transform": ax.get_xaxis_transform()}
        label = f"{method.name} diverges"
        m.dots(ax, v.batches[diverges], near_the_top, method.role, label, **cross)
    here = np.inf if v.failure(method.row) else np.nan_to_num(v.floor_of(method.row))
    m.point(ax, v.batch, here, method.role, marker="o", ms=method.size)


def _verdict(v: Rivals) -> str:
    contrast = v.contrast("dropout", "weight decay")
    if contrast:
        return contrast
    if m.coincide(*v.floor):
        return "The prediction floors are equal here"
    lower = "Weight decay" if v.floor[1] < v.floor[0] else "Dropout"
    return f"{lower} levels off lower here"


def _fate(v: Rivals, row: int) -> str:
    failure = v.too_large(v.mse[row], row)
    return failure or f"the excess prediction error tends to {m.number(v.floor[row])}"
