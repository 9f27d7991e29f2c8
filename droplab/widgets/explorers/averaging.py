"""Two ways to be rid of the floor: a running average, and simplified dropout."""

from collections.abc import Sequence
from typing import NamedTuple

import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import Outcome
from droplab.plots.style import Panel
from droplab.plots.view import HUGE, plain_ticks
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run, stack, variables
from droplab.widgets.machinery.scales import Scales, observed_pair

# The slider's stops lie about evenly on a logarithmic axis.
_EARLY_STEPS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80]
_MIDDLE_STEPS = [100, 120, 150, 200, 250, 300, 400, 500, 600, 800]
_LATE_STEPS = [1000, 1500, 2000, 3000, 5000, 7000, 10_000]
_ROUNDING = 1e-20  #: a squared error below this share of the first one is mostly rounding error


class _Method(NamedTuple):
    row: int  #: its place along the dataset's `estimate`
    role: str
    name: str
    width: float  #: they differ, so that a curve shows beneath another that it coincides with


_ITERATE = _Method(0, "iterates", "dropout iterate", 3.4)
_AVERAGE = _Method(1, "average", "running average", 2.2)
_SIMPLIFIED = _Method(2, "simplified", "simplified dropout", 1.6)
_METHODS = (_ITERATE, _AVERAGE, _SIMPLIFIED)


def averaging(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """The exact error of the iterate, of its Ruppert–Polyak average and of simplified dropout.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> errors = averaging().dataset.mse.sel(step=10_000)
    >>> bool(errors.sel(estimate="average") < errors.sel(estimate="iterate") / 100)
    True
    """
    scales = Scales(problem, observed_pair)
    scales.descent()
    steps = [*_EARLY_STEPS, *_MIDDLE_STEPS, *_LATE_STEPS]
    if scales.large:
        steps = _EARLY_STEPS[::2]
    scales.steps(steps, default=20)
    scales.features()
    presets: Presets = {
        "Long run": {"step": steps[-1]},
        "Large step": {"alpha": scales.alpha(0.8)},
        "Heavy dropout": {"p": 0.3},
        "No dropout": {"p": 1.0},
    }
    return scales.explorer(Averaging, presets, settings, history=three_estimates)


def three_estimates(
    problem: dl.Problem, p: float, alpha: float, steps: Sequence[int]
) -> xr.Dataset:
    iterate = dl.moments(problem, p, alpha, steps)
    average = dl.moments(problem, p, alpha, steps, average=True)
    simplified = dl.moments(problem, p, alpha, steps, scheme="simplified")
    dropout_edges = dl.stability(problem, p, alpha)
    simplified_edges = dl.stability(problem, p, alpha, scheme="simplified")
    each = [
        variables(iterate, dropout_edges),
        variables(average, dropout_edges),
        variables(simplified, simplified_edges),
    ]
    coords = {**iterate.coords, "estimate": ["iterate", "average", "simplified"]}
    floor = long_run(problem, p, alpha).floor
    return xr.Dataset(stack(each, "estimate"), coords).assign(floor=floor)


class Averaging(FeaturePlot[Outcome]):
    reads = Outcome
    panels = (("", "", ""), ("", "step $k$", "mean squared error to its target"))
    alt = "Ellipses and errors of the dropout iterate, its running average and simplified dropout."
    height = 4.4

    def frame(self, v: Outcome, *axes: Panel) -> None:
        super().frame(v, *axes)
        axes[1].set_xscale("log")
        plain_ticks(axes[1].xaxis)

    def draw(self, v: Outcome, *axes: Panel) -> None:
        plane, errors = axes
        if v.failure():
            m.titles(axes, "Averaging cannot mend this step size", v.failure())
        elif v.has_floor():
            m.titles(axes, "In time the average closes on a point", "In time it passes the floor")
        else:
            m.titles(axes, "The iterate itself comes to rest", "There is no floor to pass")
        self._follow_ellipses(plane, v)
        self._draw_plane(plane, v)
        self._draw_errors(errors, v)

    def _follow_ellipses(self, ax: Panel, v: Outcome) -> None:
        """Frame whatever converges from this step on, or whole if it all ends in a point."""
        reach = m.reach(v.beta_mean, v.beta_cov)
        first_step = v.k if v.has_floor() else 0
        subject = [reach[:, row, first_step:] for row, *_ in _METHODS if not v.failure(row)]
        if not _has_overflowed(v, _ITERATE):
            subject.append(reach[:, _ITERATE.row, v.k])
        self.keep_in_view(ax, v.target_mean, *subject)

    def _draw_plane(self, ax: Panel, v: Outcome) -> None:
        overflowed = []
        for method in _METHODS:
            if _has_overflowed(v, method):
                # Its mean may sit on the target, and would pass for all the runs.
                m.band(ax, ax.get_xlim(), *ax.get_ylim(), method.role, method.name, alpha=0.16)
                overflowed.append(method.name)
            else:
                self._draw_path_and_ellipse(ax, v, method)
        if overflowed:
            m.announce(ax, "\n".join(["spread too far to draw:", *overflowed]), 0.5)
        m.point(ax, *self.xy(v.target_mean[_SIMPLIFIED.row]), "ols", "least squares", ms=8)
        m.point(ax, *self.xy(v.target_mean[_ITERATE.row]), "target", m.TARGET, ms=8)

    def _draw_path_and_ellipse(self, ax: Panel, v: Outcome, method: _Method) -> None:
        x, y = self.xy(v.beta_mean[method.row])
        covariance = self.block(v.beta_cov[method.row, v.k])
        dot_size = 2 + 2 * method.width
        m.line(ax, x[v.past], y[v.past], method.role, lw=method.width / 2, alpha=0.6)
        m.ellipse(ax, [x[v.k], y[v.k]], covariance, method.role, fill=0.16)
        m.point(ax, x[v.k], y[v.k], method.role, method.name, ms=dot_size, mew=0, zorder=4)

    @staticmethod
    def _draw_errors(ax: Panel, v: Outcome) -> None:
        iterate, average, simplified = v.mse
        # Simplified dropout dives, and would flatten the other two, so only its start is followed.
        m.follow_decay(ax, v.step, iterate, average, simplified[0], v.floor_of())
        for method in _METHODS:
            m.cursor(ax, v, v.mse[method.row], method.role, method.name, lw=method.width)
        m.level(ax, v.floor_of(), "target", m.FLOOR, zorder=1)

    def describe(self, v: Outcome) -> str:
        return f"{v.setting()}, {_about_averaging(v)}. {_about_simplified(v)}."


def _has_overflowed(v: Outcome, method: _Method) -> bool:
    return bool(v.mse[method.row, v.k] > HUGE)


def _error_now(v: Outcome, method: _Method) -> str:
    errors = v.mse[method.row]
    if errors[v.k] < _ROUNDING * errors[0]:
        return "down to rounding"
    return m.number(errors[v.k])


def _about_averaging(v: Outcome) -> str:
    if v.failure():
        return f"{v.too_large(v.mse[_ITERATE.row])}, and averaging cannot mend that"
    now = (
        f"at step {v.now:,} the iterate's error is {_error_now(v, _ITERATE)} "
        f"and the average's is {_error_now(v, _AVERAGE)}"
    )
    if v.has_floor():
        return f"{now}; in the end the average's falls like 1/k"
    return f"{v.no_floor()}; {now}"


def _about_simplified(v: Outcome) -> str:
    aim = "not at β̃"
    if m.coincide(v.target_mean[_ITERATE.row], v.target_mean[_SIMPLIFIED.row]):
        aim = "which here is β̃ itself"
    fate = f"its error is {_error_now(v, _SIMPLIFIED)}"
    if v.failure(_SIMPLIFIED.row):
        fate = f"for it {v.failure(_SIMPLIFIED.row)}"
    return f"Simplified dropout aims at least squares, {aim}, and {fate}"
