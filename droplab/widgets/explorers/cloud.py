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
    m.follow_decay(ax, v.step, v.mse, v.floor_of() / 20, *also_in_view)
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
        reach = m.reach(v.beta_mean, v.beta_cov)
        cloud = m.bulk(v.beta[v.k], reach[:, v.k]) if v.failure() else reach
        self.keep_in_view(plane, v.beta_mean[0], v.target_mean, cloud)
        x, y = self.pair(v.beta)
        m.dots(plane, x[v.k], y[v.k], "iterates", f"{x.shape[1]} runs at step $k$", alpha=0.5)
        m.line(plane, x[v.past, 0], y[v.past, 0], "muted", "path of one run", lw=0.8, zorder=1)
        m.point(plane, x[v.k, 0], y[v.k, 0], "theory", ms=7)
        if v.beta_cov.any():
            centre, cov = self.pair(v.beta_mean[v.k]), self.block(v.beta_cov[v.k])
            m.ellipse(plane, centre, cov, "theory", "predicted ellipse", fill=0.04)
        m.point(plane, *self.xy(v.target_mean), "target", m.TARGET)
        m.point(plane, 0, 0, "muted", ms=6, zorder=4)
        if not v.failure():  # or the word would cover a cloud that has spread all round it
            tag(plane, 0, 0, "start", va="top")
        draw_error(error, v)

    def describe(self, v: Outcome) -> str:
        return describe_error(v)
