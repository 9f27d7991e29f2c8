"""One step of the recursion for the second moment, term by term."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from droplab.plots import marks as m
from droplab.plots.outcome import MEAN, failure, has_floor, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.style import COLORS, INK

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_HALF = 0.41  # of a matrix's side; matrices stand one unit apart
_CELLS = _HALF / 2 * np.array([[-1, 1], [1, 1], [-1, -1], [1, -1]])
_ROWS = (0, -1.5)


class Operator(Plot):
    panels = (("One step, term by term", "", ""), ("", "step $k$", "norm"))
    alt = "The five terms of S and the remainder as matrices, and their sizes against the step."
    height = 5.5
    legend_columns = (2, 1)

    def frame(self, v: Values, *axes: Any) -> None:
        terms = axes[0]
        terms.get_gridspec().set_width_ratios([2.5, 1])
        terms.set(xlim=(-0.47, 3.47), ylim=(-1.95, 0.88))
        terms.set_aspect("equal", anchor="NW")
        terms.set_axis_off()
        whole = ["$A_{k+1}$", "", "masks' terms", r"remainder $\rho_k$"]
        for y, names, signs in zip(_ROWS, (whole, v.term[1:]), (" =++", " +++"), strict=True):
            for x, (name, sign) in enumerate(zip(names, signs, strict=True)):
                terms.text(x, y + _HALF + 0.06, name, ha="center", size=10, color=INK)
                m.band(terms, [x - _HALF, x + _HALF], y - _HALF, y + _HALF, "muted", alpha=0.13)
                m.write(terms, x - 0.5, y, sign.strip(), size=13)
        m.line(terms, [0.59, 0.59, 2.41, 2.41], [0.61, 0.66, 0.66, 0.61], "muted", lw=1)
        terms.text(1.5, 0.72, "$S(A_k)$", ha="center", size=10, color=INK)
        m.dots(terms, [], [], "theory", "positive entry", marker="s", ms=9)
        m.dots(terms, [], [], "amber", "negative entry", marker="s", ms=9)

    def draw(self, v: Values, *axes: Any) -> None:
        terms, sizes = axes
        first = "mean step" if failure(v) == MEAN else "contraction"
        m.write(terms, 1, _HALF + 0.06, first, va="baseline")
        whole = [v.next_moment, v.terms[0], v.terms[1:].sum(axis=0), v.remainder]
        above, below = map(self._draw_row, [terms] * 2, _ROWS, (whole, v.terms[1:]))
        zoom = f", magnified {m.number(above / below)} times" if 0 < below < above < np.inf else ""
        zoom = ", on a scale of their own" if below > above else zoom
        m.write(terms, -_HALF, -0.78, f"The masks' terms one by one{zoom}:", ha="left")

        if failure(v):
            m.titles([sizes], failure(v))
        else:
            m.titles([sizes], "$A_k$ tends to " + ("$V$" if has_floor(v) else "zero"))
        limit = v.limit_size if has_floor(v) else np.nan
        m.follow_decay(sizes, v, v.moment_size, v.remainder_size, limit)
        m.cursor(sizes, v, v.moment_size, label="moment $A_k$")
        m.level(sizes, limit, "target", "its limit $V$")
        m.cursor(sizes, v, v.remainder_size, "iterates", r"remainder $\rho_k$")

    def _draw_row(self, ax: Any, y: float, matrices: Any) -> float:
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

    def describe(self, v: Values) -> str:
        key = "A square's area shows an entry's size; under each matrix stands its Frobenius norm."
        key += " The squares are the chosen features' entries." * (len(v.feature) > 2)
        if failure(v):
            return f"{m.setting(v)}, {too_large(v, v.moment_size)}. {key}"
        if v.p == 1:
            return f"{m.setting(v)}, nothing is dropped, so only the contraction is left. {key}"
        whole = np.linalg.norm(v.next_moment) or 1
        noise, rest = np.linalg.norm([v.terms[1:].sum(axis=0), v.remainder], axis=(1, 2)) / whole
        return (
            f"{m.setting(v)}, at step {v.now} the masks' four terms are {m.percent(noise)} of the "
            f"size of the next second moment, and the remainder is {m.percent(rest)} of it. {key}"
        )
