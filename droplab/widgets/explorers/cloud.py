"""A cloud of iterates that never settles."""

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import Outcome
from droplab.plots.style import Panel
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import runs_and_limit
from droplab.widgets.machinery.scales import Scales, observed_pair


def cloud(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """A cloud of iterates that never settles, inside the ellipse that the theory predicts.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y` if there are more than two.

    >>> cloud(p=1).dataset.floor.item()
    0.0
    """
    scales = Scales(problem, observed_pair)
    scales.descent(share=0.27, time=11)
    scales.features()
    return scales.explorer(Cloud, scales.usual_presets(), settings, history=runs_and_limit)


def draw_error(ax: Panel, v: Outcome, *also_in_view: Array) -> None:
    """The mean squared error against the step: simulated, exact, and its floor."""
    room_under_floor = v.floor_of() / 20
    m.follow_decay(ax, v.step, v.mse, room_under_floor, *also_in_view)
    m.sampled(ax, v, v.sq_error.mean(axis=1), label="simulated")
    m.cursor(ax, v, v.mse, label="exact")
    m.level(ax, v.floor_of(), "target", m.FLOOR)


def describe_error(v: Outcome) -> str:
    now = f"{v.setting()}, the mean squared error is {m.number(v.mse[v.k])} at step {v.now}"
    if v.failure():
        return f"{now}. The step size is too large: {v.too_large(v.mse)}."
    if v.has_floor():
        floor = m.number(v.floor_of())
        return f"{now}. However long the runs go on, it tends to {floor}, not to zero."
    return f"{v.setting()}, {v.no_floor()}: every run comes to rest."


class Cloud(FeaturePlot[Outcome]):
    reads = Outcome
    panels = (("", "", ""), ("", "step $k$", m.ERROR))
    alt = "A cloud of dropout iterates in its predicted ellipse, and their error against the step."

    def draw(self, v: Outcome, *axes: Panel) -> None:
        plane, error = axes
        if v.failure():
            m.titles(axes, "The step size is too large", v.failure())
        elif v.has_floor():
            m.titles(axes, "Dropout's iterates never settle", "Their error tends to a floor")
        else:
            m.titles(axes, "Here every run comes to rest", "The error tends to zero")
        self._draw_plane(plane, v)
        draw_error(error, v)

    def _draw_plane(self, ax: Panel, v: Outcome) -> None:
        cloud = m.reach(v.beta_mean, v.beta_cov)
        if v.failure():  # the ellipse can then be far larger than the cloud
            cloud = m.bulk(v.beta[v.k], cloud[:, v.k])
        self.keep_in_view(ax, v.beta_mean[0], v.target_mean, cloud)

        x, y = self.pair(v.beta)  # each over the steps and the runs
        m.dots(ax, x[v.k], y[v.k], "iterates", f"{x.shape[1]} runs at step $k$", alpha=0.5)
        m.line(ax, x[v.past, 0], y[v.past, 0], "muted", "path of one run", lw=0.8, zorder=1)
        m.point(ax, x[v.k, 0], y[v.k, 0], "theory", ms=7)
        if v.beta_cov.any():
            centre = self.pair(v.beta_mean[v.k])
            cov = self.block(v.beta_cov[v.k])
            m.ellipse(ax, centre, cov, "theory", "predicted ellipse", fill=0.04)
        m.point(ax, *self.xy(v.target_mean), "target", m.TARGET)
        m.point(ax, 0, 0, "muted", ms=6, zorder=4)
        if not v.failure():  # or the word would cover a cloud that has spread all round it
            tag(ax, 0, 0, "start", va="top")

    def describe(self, v: Outcome) -> str:
        return describe_error(v)
