"""One step of the recursion for the second moment, term by term."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from droplab.plots import marks as m
from droplab.plots.plot import Plot, Values
from droplab.plots.style import COLORS, INK

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_CELLS = 0.17 * np.array([[-1, 1], [1, 1], [-1, -1], [1, -1]])


class Operator(Plot):
    panels = (
        ("Each step shrinks $A_k$, and the masks top it up", "", ""),
        ("The remainder dies away; the second moment does not", "step $k$", "Frobenius norm"),
    )
    alt = (
        "The five terms of S and the remainder as small matrices, and their sizes against the step."
    )
    columns = 1

    def frame(self, v: Values, *axes: Any) -> None:
        terms, sizes = axes
        self.figure.set_size_inches(8.6, 4.9)
        terms.get_gridspec().set_height_ratios([1, 1.25])
        terms.set(xlim=(-0.45, 6.45), ylim=(-0.62, 0.85), aspect="equal")
        terms.set_axis_off()
        for place, name in enumerate(["$A_{k+1}$", *v.term, r"remainder $\rho_k$"]):
            terms.text(place, 0.43, name, ha="center", size=10, color=INK)
            m.band(terms, [place - 0.36, place + 0.36], -0.36, 0.36, "muted", alpha=0.13)
            if place:
                m.write(terms, place - 0.5, 0, "+" if place > 1 else "=", size=13)
        m.line(terms, [0.64, 0.64, 5.36, 5.36], [0.58, 0.64, 0.64, 0.58], "muted", lw=1)
        terms.text(3, 0.69, "$S(A_k)$", ha="center", size=10, color=INK)
        m.decades(sizes, v, v.moment_size[0], 8, 0.7)

    def legend(self) -> None:
        self.axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))

    def draw(self, v: Values, *axes: Any) -> None:
        terms, sizes = axes
        matrices = [v.next_moment, *v.terms, v.remainder]
        entries = np.array([self.block(matrix).ravel() for matrix in matrices])
        shares = np.nan_to_num(entries / np.abs(entries).max()).ravel()
        centres = (_CELLS + np.c_[0:7, [0] * 7][:, None]).reshape(-1, 1, 2)
        squares = centres + 0.16 * np.sqrt(np.abs(shares))[:, None, None] * _SQUARE
        colors = np.where(shares > 0, COLORS["theory"], COLORS["ridge"])
        terms.add_collection(PolyCollection(list(squares), fc=colors, lw=0), autolim=False)
        for place, size in enumerate(np.linalg.norm(matrices, axis=(1, 2))):
            m.write(terms, place, -0.5, m.number(size) if np.isfinite(size) else "overflow")
        m.cursor(sizes, v, v.moment_size, label="second moment $A_k$")
        m.level(sizes, v.limit_size, "target", "its limit $V$")
        m.cursor(sizes, v, v.remainder_size, "iterates", r"remainder $\rho_k$")
        m.dots(sizes, [], [], "theory", "positive entry", marker="s", ms=8)
        m.dots(sizes, [], [], "ridge", "negative entry", marker="s", ms=8)
        if not v.stable:
            m.announce(sizes, "the variance diverges")

    def describe(self, v: Values) -> str:
        key = "A square's area shows an entry's size; under each matrix stands its norm."
        if not v.stable:
            return f"{m.setting(v)}, S amplifies more than it shrinks: the variance diverges. {key}"
        whole = np.linalg.norm(v.next_moment) or 1
        noise, rest = np.linalg.norm([v.terms[1:].sum(axis=0), v.remainder], axis=(1, 2)) / whole
        return (
            f"{m.setting(v)}, at step {v.now} the masks' four terms are {m.number(100 * noise)}% "
            "of the size of the next second moment, and the remainder is "
            f"{m.number(100 * rest)}% of it. {key}"
        )
