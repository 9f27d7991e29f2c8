"""The advice for a table: why this keep probability, and why this step size."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.mask_averages import draw_weights
from droplab.plots.plot import Plot, Values, span
from droplab.plots.step_sizes import draw_phases

_NEAR_ONE = 1e-5  # gives p = 1 a place on an axis of log-odds
_P = "keep probability $p$"


def _log_odds(p: Any) -> Any:
    p = np.clip(p, 1e-9, 1)
    return np.log(p / (1 + _NEAR_ONE - p))


def _probability(log_odds: Any) -> Any:
    return (1 + _NEAR_ONE) / (1 + np.exp(-log_odds))


class Advice(Plot):
    panels = (
        ("The advised $p$ predicts best", _P, "leave-one-out error"),
        ("Lower $p$ shrinks the weights", _P, "weight, per s.d. of the feature"),
        ("The advised step size is stable", _P, r"step size $\alpha$"),
    )
    alt = "Leave-one-out error, weights and regimes against keep probability, with the advice."
    height = 4.6
    legend_columns = (1, 1, 2)

    def frame(self, v: Values, *axes: Any) -> None:
        errors, weights, diagram = axes
        draw_phases(diagram, v)
        diagram.set_ylim(bottom=min(diagram.get_ylim()[0], v.alpha / 5))
        for ax in axes:
            ax.set_xscale("function", functions=(_log_odds, _probability))
            ax.set_xticks([0.01, 0.5, 0.99, 1], ["0.01", "0.5", "0.99", "1"])
            ax.set_xlim(v.p_grid[0], 1)
        errors.set_ylim(span(v.loo_path.clip(max=1.5 * v.loo_path[0])))
        usual = v.weights_path[v.p_grid <= max(v.p, 0.999)]
        weights.set_ylim(span(np.r_[0, usual.ravel()], 0.15))
        m.line(errors, v.p_grid, v.loo_path, "theory")
        m.level(errors, v.ols_loo_error, "ols", "least squares" * bool(v.ols_loo_error >= 0))
        draw_weights(weights, v, np.argsort(-np.abs(v.weights))[:3])
        m.point(errors, v.p, v.loo_error, "truth", "advised", clip_on=False)
        m.point(diagram, v.p, v.alpha, "truth", clip_on=False)

    def draw(self, v: Values, *axes: Any) -> None:
        m.point(axes[0], v.other_p, v.other_loo_error, "iterates", "to compare", clip_on=False)
        for ax in axes:
            m.upright(ax, v.other_p, "iterates", zorder=2)

    def describe(self, v: Values) -> str:
        if np.isnan(v.other_loo_error):
            return v.summary
        other = f"With p = {v.other_p:g}, the leave-one-out error would be {v.other_loo_error:.4g}."
        return f"{v.summary} {other}"
