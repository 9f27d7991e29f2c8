"""Dropout against the weight decay that imitates it."""

import math
from collections.abc import Sequence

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


def contest(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Dropout against the weight decay that imitates it, at the same learning rate and batch.

    Controls: `p`, `alpha` and `batch`. The presets for light and heavy dropout move `alpha` too,
    so that a framework's learning rate stays as it was.

    >>> dropout, weight_decay = contest(batch=12).dataset.floor.values
    >>> bool(dropout > weight_decay == 0)
    True
    """
    scales = batch_scales(problem)
    steps = np.unique(np.geomspace(1, *((96, 12) if scales.large else (10_000, 50))).round())
    scales.fixed["steps"] = steps.astype(int).tolist()
    n, stops = scales.problem.n, values_of(scales.controls["batch"])
    # Without masks the floor plunges to 0 over the last few rows.
    curve = stops[::3] if scales.large else [*stops, math.ceil(7 * n / 8)]
    scales.fixed["batches"] = sorted({*curve, max(n - 1, 1), n})

    first = {name: control.value for name, control in scales.controls.items()}
    first |= checked(scales.controls, settings)
    same_rate = first["alpha"] * first["p"] ** 2  # the learning rate goes with αp²
    presets: Presets = {
        "Full batch": {"batch": n},
        "Light dropout": {"p": 0.95, "alpha": float(f"{same_rate / 0.95**2:.4g}")},
        "Heavy dropout": {"p": 0.3, "alpha": float(f"{same_rate / 0.3**2:.4g}")},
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


def matching_weight_decay(problem: dl.Problem, p: float) -> dict[str, float]:
    """One weight decay matches dropout only if it would suit every column."""
    each = 2 * (1 - p) / p * problem.gram.diagonal() / problem.n
    features = each[:-1] if problem.has_bias else each
    same_path = p == 1 or (np.ptp(each) <= 1e-9 * each.max() and not problem.has_bias)
    return {"weight_decay": features.mean(), "same_path": same_path}


def rivals(
    p: float, batch: int | Sequence[int], decay: dict[str, float]
) -> list[tuple[float, float, dl.SGD]]:
    """Each method's keep probability, the factor on α that keeps the learning rate, and its SGD."""
    return [(p, 1, dl.SGD(batch)), (1, p**2, dl.SGD(batch, weight_decay=decay["weight_decay"]))]


def floors_against_batch(
    problem: dl.Problem, p: float, alpha: float, batches: Sequence[int], decay: dict[str, float]
) -> xr.DataArray:
    floors = []
    for keep, factor, sgd in rivals(p, batches, decay):
        limit = long_run(problem, keep, factor * alpha, scheme="per_row", optimizer=sgd)
        floors.append(limit.excess_error.values)
    return xr.DataArray(floors, {"method": ["dropout", "weight decay"], "batches": batches})


def both_methods(
    problem: dl.Problem,
    p: float,
    alpha: float,
    batch: int,
    steps: Sequence[int],
    decay: dict[str, float],
    floors: xr.DataArray,
) -> xr.Dataset:
    methods = []
    for keep, factor, sgd in rivals(p, batch, decay):
        exact = dl.moments(problem, keep, factor * alpha, steps, scheme="per_row", optimizer=sgd)
        limit = long_run(problem, keep, factor * alpha, scheme="per_row", optimizer=sgd)
        edges = thresholds(problem, keep, factor * alpha, "per_row", sgd)
        found = {
            "mse": exact.excess_error.variable,
            "floor": limit.excess_error.variable,
            "regime": xr.Variable((), edges["regime"]),
        }
        for name in ("alpha_critical", "alpha_mean"):  # on the scale of dropout's step size
            found[name] = xr.Variable((), edges[name]) / factor
        methods.append(found)
    coords = {"p": p, "alpha": alpha, "batch": batch, "step": steps}
    return xr.Dataset(
        {**stack(methods, "method"), **decay, "floors": floors}, coords, {"n": problem.n}
    )


class Rivals(Outcome):
    weight_decay: float
    same_path: bool
    batches: Integers
    floors: Array


class Contest(Plot[Rivals]):
    reads = Rivals
    panels = (("", "step $k$", "excess prediction error"), ("", "batch size $b$", "its floor"))
    alt = "The excess prediction error of dropout and of weight decay, and their floors by batch."
    _METHODS = (("iterates", "dropout"), ("ridge", "weight decay"))

    def frame(self, v: Rivals, *axes: Panel) -> None:
        errors, floors = axes
        errors.set_xscale("log")
        plain_ticks(errors.xaxis)
        floors.set(xscale="log", yscale="log", xlim=(0.8, 1.25 * max(v.n, 2)))
        small = v.batches[v.batches <= v.n / 2]
        ticks = [*small[:: 1 + len(small) // 5], v.n]
        floors.set_xticks(ticks, [f"{b:,}" for b in ticks])
        floors.minorticks_off()

    def draw(self, v: Rivals, *axes: Panel) -> None:
        errors, floors = axes
        left = "One mean path, two ways to follow it" if v.same_path else "Each has its own target"
        m.titles(axes, left, self._verdict(v))
        curves, levels = v.floors, [v.floor_of(row) for row in (0, 1)]
        m.follow_decay(errors, v.step, *v.mse, *(level / 5 for level in levels))
        # The plunge over the last few rows is not followed, as it would squash the rest.
        ends = (v.batches <= 0.75 * v.n) | (v.batches == v.n)
        shown = np.r_[curves[:, ends].ravel(), levels]
        shown = shown[(shown > 0) & (shown < np.inf)]
        if not shown.size:
            shown = v.mse[0, 0] * np.array([0.01, 1])
        follow(floors.yaxis, shown / 5, shown * 3)
        if np.isinf(curves).all():
            m.announce(floors, "no batch size is stable", 0.5)
        m.upright(floors, v.batch)
        cross = {"marker": "x", "ms": 7, "mew": 2, "transform": floors.get_xaxis_transform()}
        for row, (role, name) in enumerate(self._METHODS):
            width, size = (3.2, 10) if row == 0 else (1.8, 7)  # so that neither hides the other
            m.line(errors, v.step, v.mse[row], role, name, lw=width)
            m.level(errors, levels[row], role, lw=0.8, zorder=1)
            # No line leads to a batch size that diverges, since the sizes between may be stable.
            diverges = np.isinf(curves[row])
            finite = np.where(diverges, np.nan, curves[row])
            m.line(floors, v.batches, finite, role, name, lw=width, marker="o", ms=size / 1.8)
            if diverges.any():
                heights = np.full(diverges.sum(), 0.94 - 0.05 * row)
                m.dots(floors, v.batches[diverges], heights, role, f"{name} diverges", **cross)
            here = np.inf if v.failure(row) else np.nan_to_num(levels[row])
            m.point(floors, v.batch, here, role, marker="o", ms=size)

    @staticmethod
    def _verdict(v: Rivals) -> str:
        if contrast := v.contrast("dropout", "weight decay"):
            return contrast
        if m.coincide(*v.floor):
            return "The floors are equal here"
        lower = "Weight decay" if v.floor[1] < v.floor[0] else "Dropout"
        return f"{lower} has the lower floor here"

    def describe(self, v: Rivals) -> str:
        dropout, decay = (
            v.too_large(v.mse[row], row) or f"the excess error tends to {m.number(v.floor[row])}"
            for row in (0, 1)
        )
        sentence = (
            f"{v.setting()}, {v.rows()}: under dropout {dropout}, and under weight decay "
            f"{decay}. In PyTorch this is {v.framework_setting()}, against weight "
            f"decay {v.weight_decay:.3g}."
        )
        if not v.same_path:
            sentence += " No one weight decay suits all these columns, so the two targets differ."
        return sentence
