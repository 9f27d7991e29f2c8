"""Two ways to be rid of the floor: a running average, and simplified dropout."""

from collections.abc import Sequence
from itertools import compress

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


def averaging(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """The exact error of the iterate, of its Ruppert–Polyak average and of simplified dropout.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> errors = averaging().dataset.mse.sel(step=10_000)
    >>> bool(errors.sel(estimate="average") < errors.sel(estimate="iterate") / 100)
    True
    """
    scales = Scales(problem, observed_pair)
    scales.descent()
    counts = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80]
    steps = counts[::2] if scales.large else [*counts, *(k * 10 for k in counts[7:])]
    if not scales.large:
        steps += [1000, 1500, 2000, 3000, 5000, 7000, 10_000]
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
    edges = dl.stability(problem, p, alpha)
    its_edges = dl.stability(problem, p, alpha, scheme="simplified")
    each = [variables(iterate, edges), variables(average, edges), variables(simplified, its_edges)]
    coords = {**iterate.coords, "estimate": ["iterate", "average", "simplified"]}
    floor = long_run(problem, p, alpha).floor
    return xr.Dataset(stack(each, "estimate"), coords).assign(floor=floor)


class Averaging(FeaturePlot[Outcome]):
    reads = Outcome
    panels = (("", "", ""), ("", "step $k$", "mean squared error to its target"))
    alt = "Ellipses and errors of the dropout iterate, its running average and simplified dropout."
    height = 4.4
    _METHODS = (  # of different widths, so that one shows beneath another that it coincides with
        ("iterates", "dropout iterate", 3.4),
        ("average", "running average", 2.2),
        ("simplified", "simplified dropout", 1.6),
    )

    def frame(self, v: Outcome, *axes: Panel) -> None:
        super().frame(v, *axes)
        axes[1].set_xscale("log")
        plain_ticks(axes[1].xaxis)

    def draw(self, v: Outcome, *axes: Panel) -> None:
        plane, errors = axes
        if v.failure(0):
            m.titles(axes, "Averaging cannot mend this step size", v.failure(0))
        elif v.has_floor(0):
            m.titles(axes, "In time the average closes on a point", "In time it passes the floor")
        else:
            m.titles(axes, "The iterate itself comes to rest", "There is no floor to pass")
        # Whatever converges is framed from here to its end; all of it, if it ends in a point.
        reach, first = m.reach(v.beta_mean, v.beta_cov), v.k * v.has_floor(0)
        is_lost = v.mse[:, v.k] > HUGE
        ahead = [reach[:, row, first:] for row in range(3) if not v.failure(row)]
        present = v.target_mean if is_lost[0] else reach[:, 0, v.k]
        self.keep_in_view(plane, v.target_mean, *ahead, present)
        m.follow_decay(errors, v.step, *v.mse[:2], v.mse[2, 0], v.floor_of(0))
        for row, (role, name, width) in enumerate(self._METHODS):
            m.cursor(errors, v, v.mse[row], role, name, lw=width)
            if is_lost[row]:  # its mean may sit on the target, and would pass for all the runs
                m.band(plane, plane.get_xlim(), *plane.get_ylim(), role, name, alpha=0.16)
                continue
            x, y = self.xy(v.beta_mean[row])
            m.line(plane, x[v.past], y[v.past], role, lw=width / 2, alpha=0.6)
            m.ellipse(plane, [x[v.k], y[v.k]], self.block(v.beta_cov[row, v.k]), role, fill=0.16)
            m.point(plane, x[v.k], y[v.k], role, name, ms=2 + 2 * width, mew=0, zorder=4)
        if is_lost.any():
            names = [name for _, name, _ in compress(self._METHODS, is_lost)]
            m.announce(plane, "\n".join(["spread too far to draw:", *names]), 0.5)
        m.point(plane, *self.xy(v.target_mean[2]), "ols", "least squares", ms=8)
        m.point(plane, *self.xy(v.target_mean[0]), "target", m.TARGET, ms=8)
        m.level(errors, v.floor_of(0), "target", m.FLOOR, zorder=1)

    def describe(self, v: Outcome) -> str:
        last, average, simplified = (
            "down to rounding" if errors[v.k] < 1e-20 * errors[0] else m.number(errors[v.k])
            for errors in v.mse
        )
        now = f"at step {v.now:,} the iterate's error is {last} and the average's is {average}"
        if v.failure(0):
            first = f"{v.too_large(v.mse[0], 0)}, and averaging cannot mend that"
        elif v.has_floor(0):
            first = f"{now}; in the end the average's falls like 1/k"
        else:
            first = f"{v.no_floor()}; {now}"
        is_same = m.coincide(v.target_mean[0], v.target_mean[2])
        aim = "which here is β̃ itself" if is_same else "not at β̃"
        fate = f"for it {v.failure(2)}" if v.failure(2) else f"its error is {simplified}"
        return (
            f"{v.setting()}, {first}. Simplified dropout aims at least squares, {aim}, and {fate}."
        )
