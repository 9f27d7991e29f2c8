"""The covariance of the iterates, around that of their target."""

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import Outcome
from droplab.plots.style import Panel
from droplab.plumbing.arguments import Array
from droplab.widgets.explorers.cloud import describe_error
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import runs_and_limit
from droplab.widgets.machinery.scales import Scales, model_pair


def ellipses(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    r"""Corollary I: :math:`\operatorname{Cov}\tilde\beta_k \to \operatorname{Cov}\tilde\beta + V`.

    Controls: `p`, `alpha`, `step`, a model's `sigma`, and the features `x` and `y`.

    >>> data = ellipses().dataset
    >>> bool(np.trace(data.limit_cov) > np.trace(data.beta_tilde_cov))
    True
    """
    scales = Scales(problem, model_pair, sigma=0.2)
    scales.descent(share=0.5)
    scales.sigma()
    scales.features()
    presets: Presets = {"The talk's σ = 1": {"sigma": 1.0}} | scales.usual_presets()
    return scales.explorer(
        Ellipses, presets, settings, runs=runs_and_limit, history=beside_the_target
    )


def beside_the_target(runs: xr.Dataset, problem: dl.Problem, p: float) -> xr.Dataset:
    return runs.assign(beta_tilde_cov=dl.estimators(problem, p).beta_tilde_cov)


class Covariances(Outcome):
    beta_tilde_cov: Array
    limit_cov: Array


class Ellipses(FeaturePlot[Covariances]):
    reads = Covariances
    panels = (("", "", ""), ("", "step $k$", "total variance"))
    alt = (
        "Covariance ellipses of the target and of the iterates, and their traces against the step."
    )
    wording = "{}, from the mean"

    def draw(self, v: Covariances, *axes: Panel) -> None:
        plane, growth = axes
        ellipses = [(v.beta_tilde_cov, "target", r"$\mathrm{Cov}\,\tilde\beta$")]
        if v.failure():
            m.titles(axes, "The runs have no limiting ellipse", v.failure())
        elif v.has_floor():
            left = "Dropout widens the estimator's ellipse"
            m.titles(axes, left, "The extra variance never goes away")
            ellipses += [(v.limit_cov, "theory", r"$\mathrm{Cov}\,\tilde\beta + V$")]
        else:
            left = r"The runs end as spread out as $\tilde\beta$"
            m.titles(axes, left, "In the end no variance is added")
        runs = v.beta[v.k] - v.target_mean
        outer_cov, _, _ = ellipses[-1]
        reach = m.reach(0, outer_cov)
        if not reach.any():  # the ellipse is a point, so show the way from the start instead
            reach = np.outer([0, -1], v.target_mean)
        self.keep_in_view(plane, m.bulk(runs, reach), reach)
        m.dots(plane, *self.xy(runs), "iterates", "runs at step $k$", alpha=0.5)
        m.point(plane, 0, 0, "target", r"mean of $\tilde\beta$")
        for cov, role, name in ellipses:
            m.ellipse(plane, [0, 0], self.block(cov), role, name if cov.any() else "")

        best = np.trace(v.beta_tilde_cov)
        total = np.trace(v.beta_cov, axis1=1, axis2=2)
        total = np.where((v.step > 0) | (v.now == 0), total, np.nan)  # no line up from 0
        m.follow_decay(growth, v.step, total, best, best + v.floor_of())
        m.sampled(growth, v, v.beta.var(axis=1, ddof=1).sum(axis=-1), label="simulated")
        m.cursor(growth, v, total, label=r"$\mathrm{tr\,Cov}\,\tilde\beta_k$")
        m.level(growth, best, "target", r"$\mathrm{tr\,Cov}\,\tilde\beta$")
        if v.has_floor():
            excess = r"excess $\mathrm{tr}\,V$"
            m.band(growth, growth.get_xlim(), best, best + v.floor, "iterates", excess)

    def describe(self, v: Covariances) -> str:
        if not v.has_floor():
            return describe_error(v)
        best = np.trace(v.beta_tilde_cov)
        added = v.floor_of()
        start = f"{v.setting()}, the masks add a variance of {m.number(added)}"
        if not best:
            return f"{start}. Y is fixed, so β̃ has none of its own, and its ellipse is a point."
        return (
            f"{start} to the {m.number(best)} that β̃ has from the noise in Y: they cause "
            f"{m.percent(added / (added + best))} of the variance in the limit."
        )
