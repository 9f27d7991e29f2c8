"""One step of the recursion for the second moment, term by term."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.outcome import MEAN, Outcome
from droplab.plots.style import COLORS, INK, Panel
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run
from droplab.widgets.machinery.scales import Scales, model_pair

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_HALF = 0.41  # of a matrix's side; matrices stand one unit apart
_CELLS = _HALF / 2 * np.array([[-1, 1], [1, 1], [-1, -1], [1, -1]])
_ROWS = (0, -1.5)


def operator(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    r"""The recursion :math:`A_{k+1} = S(A_k) + \rho_k` term by term, and the remainder's decay.

    Controls: `p`, `alpha`, `step`, and the features `x` and `y`.

    >>> data = operator(step=3).dataset
    >>> np.allclose(data.terms.sum("term") + data.remainder, data.next_moment)
    True
    """
    scales = Scales(problem, model_pair)
    scales.descent(share=0.35, time=9)
    scales.steps(scales.stops, default=scales.stops[5])
    scales.features()
    presets: Presets = {
        "First step": {"step": 0},
        "In the limit": {"step": scales.stops[-1]},
    }
    return scales.explorer(
        Operator,
        presets | scales.usual_presets(),
        settings,
        sequence=moments_and_remainders,
        history=one_step_by_terms,
    )


def moments_and_remainders(
    problem: dl.Problem, p: float, alpha: float, steps: Sequence[int]
) -> xr.Dataset:
    exact = dl.moments(problem, p, alpha, steps)
    limit = long_run(problem, p, alpha)
    S = dl.SecondMomentMap(problem, p, alpha)
    rho = [S.remainder(k) for k in steps]
    sizes = {
        "moment_size": ("step", np.linalg.norm(exact.second_moment, axis=(1, 2))),
        "remainder_size": ("step", np.linalg.norm(rho, axis=(1, 2))),
        "limit_size": np.linalg.norm(limit.excess_cov),
    }
    edges = dl.stability(problem, p, alpha)
    return xr.merge([exact, limit, edges, sizes], compat="override")


def one_step_by_terms(
    sequence: xr.Dataset, problem: dl.Problem, p: float, alpha: float, step: int
) -> xr.Dataset:
    S = dl.SecondMomentMap(problem, p, alpha)
    terms = S.terms(sequence.second_moment.sel(step=step).values)
    A_next = dl.moments(problem, p, alpha, [step + 1]).second_moment.values[0]
    matrix = ("feature", "feature2")
    return sequence.assign(
        term=list(terms),
        terms=(("term", *matrix), list(terms.values())),
        next_moment=(matrix, A_next),
        remainder=(matrix, S.remainder(step)),
    )


class Terms(Outcome):
    term: NDArray[np.str_]
    terms: Array
    remainder: Array
    next_moment: Array
    moment_size: Array
    remainder_size: Array
    limit_size: float


class Operator(FeaturePlot[Terms]):
    reads = Terms
    panels = (("One step, term by term", "", ""), ("", "step $k$", "norm"))
    alt = "The five terms of S and the remainder as matrices, and their sizes against the step."
    height = 5.5
    widths = (2.5, 1)
    legend_columns = (2, 1)

    def frame(self, v: Terms, *axes: Panel) -> None:
        terms = axes[0]
        terms.set(xlim=(-0.47, 3.47), ylim=(-1.95, 0.88))
        terms.set_aspect("equal", anchor="NW")
        terms.set_axis_off()
        whole = ["$A_{k+1}$", "", "masks' terms", r"remainder $\rho_k$"]
        for y, names, signs in zip(_ROWS, (whole, list(v.term[1:])), (" =++", " +++"), strict=True):
            for x, (name, sign) in enumerate(zip(names, signs, strict=True)):
                terms.text(x, y + _HALF + 0.06, name, ha="center", size=10, color=INK)
                m.band(terms, [x - _HALF, x + _HALF], y - _HALF, y + _HALF, "muted", alpha=0.13)
                m.write(terms, x - 0.5, y, sign.strip(), size=13)
        m.line(terms, [0.59, 0.59, 2.41, 2.41], [0.61, 0.66, 0.66, 0.61], "muted", lw=1)
        terms.text(1.5, 0.72, "$S(A_k)$", ha="center", size=10, color=INK)
        m.dots(terms, [], [], "theory", "positive entry", marker="s", ms=9)
        m.dots(terms, [], [], "amber", "negative entry", marker="s", ms=9)

    def draw(self, v: Terms, *axes: Panel) -> None:
        terms, sizes = axes
        first = "mean step" if v.failure() == MEAN else "contraction"
        m.write(terms, 1, _HALF + 0.06, first, va="baseline")
        whole = np.array([v.next_moment, v.terms[0], v.terms[1:].sum(axis=0), v.remainder])
        above = self._draw_row(terms, _ROWS[0], whole)
        below = self._draw_row(terms, _ROWS[1], v.terms[1:])
        zoom = ""
        if below > above:
            zoom = ", on a scale of their own"
        elif 0 < below < above < np.inf:
            zoom = f", magnified {m.number(above / below)} times"
        m.write(terms, -_HALF, -0.78, f"The masks' terms one by one{zoom}:", ha="left")

        if v.failure():
            m.titles([sizes], v.failure())
        elif v.has_floor():
            m.titles([sizes], "$A_k$ tends to $V$")
        else:
            m.titles([sizes], "$A_k$ tends to zero")
        limit = v.limit_size if v.has_floor() else np.nan
        m.follow_decay(sizes, v.step, v.moment_size, v.remainder_size, limit)
        m.cursor(sizes, v, v.moment_size, label="moment $A_k$")
        m.level(sizes, limit, "target", "its limit $V$")
        m.cursor(sizes, v, v.remainder_size, "iterates", r"remainder $\rho_k$")

    def _draw_row(self, ax: Panel, y: float, matrices: Array) -> float:
        """Matrices as squares on one scale, over their norms. Returns the largest entry."""
        entries = np.array([self.block(matrix).ravel() for matrix in matrices])
        largest = np.abs(entries).max()
        shares = np.nan_to_num(entries / largest).ravel()
        centres = (_CELLS + np.c_[0:4, [y] * 4][:, None]).reshape(-1, 1, 2)
        squares = centres + 0.47 * _HALF * np.sqrt(np.abs(shares))[:, None, None] * _SQUARE
        colors = np.where(shares > 0, COLORS["theory"], COLORS["amber"])
        ax.add_collection(PolyCollection(list(squares), fc=colors, lw=0), autolim=False)
        for x, size in enumerate(np.linalg.norm(matrices, axis=(1, 2))):
            m.write(ax, x, y - _HALF - 0.11, m.number(size) if np.isfinite(size) else "overflow")
        return largest

    def describe(self, v: Terms) -> str:
        key = "A square's area shows an entry's size; under each matrix stands its Frobenius norm."
        if len(self.features) > 2:
            key += " The squares are the chosen features' entries."
        if v.failure():
            return f"{v.setting()}, {v.too_large(v.moment_size)}. {key}"
        if v.p == 1:
            return f"{v.setting()}, nothing is dropped, so only the contraction is left. {key}"
        whole = np.linalg.norm(v.next_moment) or 1
        noise, rest = np.linalg.norm([v.terms[1:].sum(axis=0), v.remainder], axis=(1, 2)) / whole
        return (
            f"{v.setting()}, at step {v.now} the masks' four terms are {m.percent(noise)} of the "
            f"size of the next second moment, and the remainder is {m.percent(rest)} of it. {key}"
        )
