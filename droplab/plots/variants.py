"""Other ways to run dropout, and what each does to the error."""

from typing import Any

from droplab.plots import marks as m
from droplab.plots.convergence import ERROR, FLOOR
from droplab.plots.outcome import MEAN, failure, floor_of, has_floor, no_floor, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.view import plain_ticks


class Averaging(Plot):
    panels = (("", "", ""), ("", "step $k$", "mean squared error to its target"))
    alt = "Ellipses and errors of the dropout iterate, its running average and simplified dropout."
    height = 4.4
    _METHODS = (  # of different widths, so that one shows beneath another that it coincides with
        ("iterates", "dropout iterate", 3.4),
        ("average", "running average", 2.2),
        ("simplified", "simplified dropout", 1.6),
    )

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], wording="coefficient of {}")
        axes[1].set_xscale("log")
        plain_ticks(axes[1].xaxis)

    def draw(self, v: Values, *axes: Any) -> None:
        plane, errors = axes
        if failure(v, 0):
            m.titles(axes, "Averaging cannot mend this step size", failure(v, 0))
        elif has_floor(v, 0):
            m.titles(axes, "In time the average closes on a point", "In time it passes the floor")
        else:
            m.titles(axes, "The iterate itself comes to rest", "There is no floor to pass")
        # Whatever converges is framed from here to its end; all of it, if it ends in a point.
        reach, first = m.reach(v.beta_mean, v.beta_cov), v.k * has_floor(v, 0)
        ahead = [reach[:, row, first:] for row in range(3) if not failure(v, row)]
        self.keep_in_view(plane, v.target_mean, *ahead, reach[:, 0, v.k])
        m.follow_decay(errors, v, *v.mse[:2], v.mse[2, 0], floor_of(v, 0))
        for row, (role, name, width) in enumerate(self._METHODS):
            x, y = self.xy(v.beta_mean[row])
            m.line(plane, x[v.past], y[v.past], role, lw=width / 2, alpha=0.6)
            m.ellipse(plane, [x[v.k], y[v.k]], self.block(v.beta_cov[row, v.k]), role, fill=0.16)
            m.point(plane, x[v.k], y[v.k], role, name, ms=2 + 2 * width, mew=0, zorder=4)
            m.cursor(errors, v, v.mse[row], role, name, lw=width)
        m.point(plane, *self.xy(v.target_mean[2]), "ols", "least squares", ms=8)
        m.point(plane, *self.xy(v.target_mean[0]), "target", m.TARGET, ms=8)
        m.level(errors, floor_of(v, 0), "target", FLOOR, zorder=1)

    def describe(self, v: Values) -> str:
        last, average, simplified = (
            "down to rounding" if errors[v.k] < 1e-20 * errors[0] else m.number(errors[v.k])
            for errors in v.mse
        )
        now = f"at step {v.now:,} the iterate's error is {last} and the average's is {average}"
        if failure(v, 0):
            first = f"{too_large(v, v.mse[0], 0)}, and averaging cannot mend that"
        elif has_floor(v, 0):
            first = f"{now}; in the end the average's falls like 1/k"
        else:
            first = f"{no_floor(v)}; {now}"
        is_same = m.coincide(v.target_mean[0], v.target_mean[2])
        aim = "which here is β̃ itself" if is_same else "not at β̃"
        fate = f"for it {failure(v, 2)}" if failure(v, 2) else f"its error is {simplified}"
        return (
            f"{m.setting(v)}, {first}. Simplified dropout aims at least squares, {aim}, and {fate}."
        )


class Schemes(Plot):
    panels = (("Same target, two kinds of mask", "", ""), ("", "step $k$", ERROR))
    alt = "Clouds, ellipses and error floors for one shared mask and for a mask for each row."
    legend_columns = (1, 2)
    _NAMES = {"shared": "one shared mask (the paper)", "per_row": "a mask per row (PyTorch, Keras)"}

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], wording="{}, from the target")

    def draw(self, v: Values, *axes: Any) -> None:
        plane, errors = axes
        m.titles([errors], self._title(v))
        means, runs = v.beta_mean - v.target_mean, v.beta[:, v.k] - v.target_mean
        reach = m.reach(means, v.beta_cov)
        # A cloud that diverges would shrink the other to a dot, so it is left to its flag.
        first = v.k * (has_floor(v, 0) or has_floor(v, 1))
        clouds = [reach[:, row, first:] for row in (0, 1) if not failure(v, row)]
        clouds = clouds or [m.bulk(runs[row], reach[:, row, v.k]) for row in (0, 1)]
        self.keep_in_view(plane, 0 * v.target_mean, *clouds)
        m.follow_decay(errors, v, *v.mse, floor_of(v, 0) / 5, floor_of(v, 1) / 5)
        for row, (role, name) in enumerate(self._NAMES.items()):
            m.dots(plane, *self.xy(runs[row]), role, alpha=0.5)
            cov, width = self.block(v.beta_cov[row, v.k]), 3 - 1.4 * row
            m.line(plane, *self.xy(means[row, v.past]), role, lw=width / 2, alpha=0.5, zorder=1)
            m.ellipse(plane, self.pair(means[row, v.k]), cov, role, name)
            m.cursor(errors, v, v.mse[row], role, f"{role.replace('_', ' ')}, exact", lw=width)
            m.sampled(errors, v, v.sq_error[row].mean(axis=1), role, "simulated")
            m.level(errors, floor_of(v, row), role, lw=0.8, zorder=1)
        m.point(plane, 0, 0, "target", ms=8)

    @staticmethod
    def _title(v: Values) -> str:
        shared, per_row = failure(v, 0), failure(v, 1)
        if shared == per_row != "":
            return shared
        if shared and per_row:
            return "Neither kind of mask converges"
        if shared or per_row:
            return f"{'Shared' if shared else 'Per row'}: {shared or per_row}"
        return {
            (True, True): "Each kind of mask has its own floor",
            (True, False): "Only the shared mask has a floor",
            (False, True): "Only masks per row have a floor",
            (False, False): "Neither kind of mask has a floor",
        }[has_floor(v, 0), has_floor(v, 1)]

    def describe(self, v: Values) -> str:
        shared, per_row = (
            too_large(v, v.mse[row], row)
            or f"the error tends to {m.number(v.floor[row] * has_floor(v, row))}"
            for row in (0, 1)
        )
        other = per_row if failure(v, 0) else per_row.removeprefix("the error tends ")
        verdict = f"{shared} with a shared mask, and {other} with a mask per row"
        if failure(v, 0) == MEAN or shared == per_row:
            verdict = f"with either kind of mask {shared}"
        elif has_floor(v, 0) and has_floor(v, 1):
            side = "smaller" if v.floor[1] < v.floor[0] else "larger"
            verdict += f", which is {m.number(v.floor.max() / v.floor.min())} times {side}"
        return f"{m.setting(v)}, {verdict}. In PyTorch or Keras this is {m.framework_setting(v)}."
