"""The advice for a table: why this keep probability, and how safe this learning rate is."""

import textwrap

import numpy as np
from scipy.special import expit, logit

from droplab.advice.summary import in_full
from droplab.frameworks import to_framework
from droplab.plots import marks as m
from droplab.plots.names import shorten
from droplab.plots.plot import Plot
from droplab.plots.style import COLORS, INK, Panel
from droplab.plots.values import Values
from droplab.plots.view import plain_ticks, span
from droplab.plumbing.arguments import Array
from droplab.widgets.explorers.your_data.remedies import with_controls

_END = 1 + 1e-5  # gives p = 1 a place on an axis of log-odds
_P = "keep probability $p$"
_NAMED = (("amber", "-"), ("average", "--"), ("simplified", "-."))  # the largest weights' lines


class Found(Values):
    table: str
    target: str
    summary: str
    n: int
    feature: Array
    p: float
    p_grid: Array
    p_map: Array
    other_p: float
    other_loo_error: float
    loo_error: float
    loo_path: Array
    ols_loo_error: float
    mean_loo_error: float
    weight_decay_loo_error: float
    weights: Array
    weights_path: Array
    spread: Array
    rate: float
    lr: float
    dropout_helps: bool
    alpha_critical: Array


class Advice(Plot[Found]):
    reads = Found
    panels = (
        ("Error, fully trained", _P, "leave-one-out error"),
        ("Weights, fully trained", _P, "weight per s.d."),
        ("Stable learning rates", _P, "learning rate"),
    )
    alt = "Leave-one-out error, weights and stable learning rates against keep probability."
    height = 5.0
    legend_columns = (1, 1, 1)

    def frame(self, v: Found, *axes: Panel) -> None:
        self.figure.suptitle(_title(v), x=0.012, ha="left", size=12, color=INK, parse_math=False)
        for ax in axes:
            ax.set_xscale("function", functions=(_to_log_odds, _from_log_odds))
            ax.set_xticks([0.01, 0.5, 0.99, 1], ["0.01", "0.5", "0.99", "1"])
            ax.set_xlim(v.p_grid[0], 1)
        errors, weights, learning_rates = axes
        _errors(errors, v)
        _weights(weights, v)
        _learning_rates(learning_rates, v)

    def draw(self, v: Found, *axes: Panel) -> None:
        """Only the keep probability to compare with moves."""
        errors = axes[0]
        ring = {"mfc": "none", "mec": COLORS["iterates"], "mew": 2, "ms": 10}
        # At p = 1 it stands on the panel's edge, and is drawn whole unless it is off the scale.
        ring["clip_on"] = v.other_loo_error > errors.get_ylim()[1]
        m.point(errors, v.other_p, v.other_loo_error, "iterates", "to compare", **ring)
        for ax in axes:
            m.upright(ax, v.other_p, "iterates", zorder=2)

    def describe(self, v: Found) -> str:
        verdict = ": use dropout rate 0" if v.p == 1 else ""  # else the summary opens with it
        advice = (
            f"Advice for {v.table}, predicting {v.target!r}{verdict}. {with_controls(v.summary)}"
        )
        if np.isnan(v.other_loo_error):
            return advice
        error = in_full(v.other_loo_error)
        return f"{advice} With p = {v.other_p:g}, the leave-one-out error would be {error}."


def _to_log_odds(p: Array) -> Array:
    return logit(np.clip(p, 1e-9, 1) / _END)


def _from_log_odds(place: Array) -> Array:
    return _END * expit(place)


def _title(v: Found) -> str:
    subject = f"{shorten(v.table, 36)}: predicting {shorten(v.target, 30)} from {v.n:,} rows"
    if v.p == 1:
        return f"This advice is for no dropout: use rate 0, which is p = 1\n{subject}"
    if not v.dropout_helps:
        verdict = f"Dropout at rate {v.rate:g} shows no gain. For advice without it, set p to 1"
        return f"{verdict}\n{subject}"
    return subject


def _errors(ax: Panel, v: Found) -> None:
    of_interest = v.loo_path.clip(max=1.5 * v.mean_loo_error)  # worse would flatten the rest
    ax.set_ylim(span([*of_interest, v.loo_error, v.mean_loo_error, v.weight_decay_loo_error]))
    plain_ticks(ax.yaxis)
    m.line(ax, v.p_grid, v.loo_path, "theory", "dropout")
    m.level(ax, v.mean_loo_error, "muted", "predicting the mean")
    if v.ols_loo_error < ax.get_ylim()[1]:
        m.level(ax, v.ols_loo_error, "ols", "least squares")
    m.level(ax, v.weight_decay_loo_error, "ridge", "best weight decay", ls="--")
    if not np.isnan(v.loo_error):  # least squares has none where it interpolates
        m.point(ax, v.p, v.loo_error, "truth", "advised", clip_on=False)


def _weights(ax: Panel, v: Found) -> None:
    varies = v.spread > 0  # a bias does not
    names = v.feature[varies].tolist()
    paths = (v.weights_path * v.spread)[:, varies]
    advised = (v.weights * v.spread)[varies]
    tame = paths[v.p_grid <= max(v.p, 0.999)]  # weights can run wild as p nears 1
    ax.set_ylim(span(np.append(0, tame), margin=0.15))
    plain_ticks(ax.yaxis)
    m.threads(ax, v.p_grid, paths, "muted", alpha=0.6 if len(names) < 50 else 0.15)
    largest = np.argsort(-np.abs(advised))[: len(_NAMED)]
    for rank, j in enumerate(largest):
        role, dashes = _NAMED[rank]
        label = f"{rank + 1}. {_legend_name(names[j], names)}"
        m.line(ax, v.p_grid, paths[:, j], role, label, ls=dashes)
        m.dots(ax, v.p, advised[j], role, ms=7, zorder=5, clip_on=False)


def _legend_name(name: str, names: list[str]) -> str:
    lines = textwrap.fill(shorten(name, letters=90, among=names), width=24)
    return lines.replace("$", r"\$")  # a column's name is no formula


def _learning_rates(ax: Panel, v: Found) -> None:
    _, edge = to_framework(v.p_map, v.alpha_critical, v.n)
    ax.set(yscale="log", ylim=(min(edge.min(), v.lr) / 4, 8 * edge.max()))
    ax.minorticks_off()
    m.band(ax, v.p_map, edge, ax.get_ylim()[1], "bound", "variance diverges,\nwith fresh batches")
    m.line(ax, v.p_map, edge, "theory")
    m.point(ax, v.p, v.lr, "truth", "advised", clip_on=False)
