"""What averaging over the masks does to a neuron's output and to the loss."""

from typing import Any

import numpy as np
from matplotlib.patheffects import withStroke

from droplab.plots import marks as m
from droplab.plots.plot import Plot, Values, span

_HALO = [withStroke(linewidth=3, foreground="white")]


class Neuron(Plot):
    panels = (
        ("A mask silences some of the inputs", "", ""),
        ("Rescaling by $p$ stands in for all masks", "the neuron's output", "probability"),
    )
    alt = "A neuron with and without a mask, and the distribution of its output over all masks."

    def frame(self, v: Values, *axes: Any) -> None:
        diagram, outputs = axes
        diagram.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
        diagram.set_axis_off()
        self._heights = np.linspace(1, -1, len(v.feature) + 2)[1:-1] * 1.25
        for x, text in ((-1, "no mask"), (1, "this mask")):
            m.write(diagram, 1.06 * x, -0.4, text)
        for height, name in zip(self._heights, v.feature, strict=True):
            m.write(diagram, 0, height, m.shorten(str(name), 9))
        low, high = span([v.inputs.clip(max=0).sum(), v.inputs.clip(min=0).sum()], 0.05)
        self._width = (high - low) / 30
        outputs.set(xlim=(low, high), ylim=(0, 0.3))
        outputs.locator_params("x", nbins=5)

    def draw(self, v: Values, *axes: Any) -> None:
        diagram, outputs = axes
        strengths = 0.8 + 3.5 * np.abs(v.inputs) / (np.abs(v.inputs).max() or 1)
        for y, lw, value, kept in zip(self._heights, strengths, v.inputs, v.kept, strict=True):
            role = "theory" if value >= 0 else "ridge"
            m.line(diagram, [-1, -0.33], [0, y], role, lw=lw, alpha=0.8)
            wire = {"lw": lw, "alpha": 0.8} if kept else {"lw": 0.8, "ls": ":"}
            m.line(diagram, [0.33, 1], [y, 0], role if kept else "muted", **wire)
        m.line(diagram, [], [], "theory", "raises the output")
        m.line(diagram, [], [], "ridge", "lowers it")
        dropped = self._heights[~v.kept]
        m.dots(diagram, 0 * dropped + 0.33, dropped, "bound", "dropped", marker="x", ms=7, mew=2)
        for x, value, role in ((-1, v.unmasked, "muted"), (1, v.masked, "iterates")):
            m.dots(diagram, x, 0, role, ms=42, mfc="white", mew=2, zorder=4)
            m.write(diagram, x, 0, f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}", zorder=5)

        bins, which = np.unique(np.round(v.output / self._width), return_inverse=True)
        heights = np.bincount(which, v.chance)
        corners = (bins[:, None] + [-0.45, -0.45, 0.45, 0.45]).ravel() * self._width
        tops = np.outer(heights, [0, 1, 1, 0]).ravel()
        m.area(outputs, corners, tops, "iterates", f"all {len(v.output):,} masks", alpha=0.45)
        if heights.max() > (top := outputs.get_ylim()[1]):
            x = (bins[heights.argmax()] - 0.7) * self._width
            m.write(outputs, x, 0.95 * top, f"up to {heights.max():.2f}", "iterates", ha="right")
        m.point(outputs, v.masked, 0, "iterates", "this mask", ms=10, clip_on=False)
        m.upright(outputs, v.mean_output, "theory", "mean over masks", lw=2, zorder=3)
        m.upright(outputs, v.rescaled, "target", "rescaled by $p$", lw=2, ls=(0, (1, 1)), zorder=4)

    def describe(self, v: Values) -> str:
        gap = v.mean_output - v.rescaled
        exact = abs(gap) <= 1e-12 * np.abs(v.inputs).sum()
        verdict = "exactly the same" if exact else f"{v.rescaled:.3g}, which misses by {gap:.2g}"
        return (
            f"This mask keeps {v.kept.sum()} of {len(v.kept)} inputs, and the {v.activation} "
            f"neuron puts out {v.masked:.3g}. Over all masks with keep probability {v.p:g} its "
            f"mean output is {v.mean_output:.3g}; one pass with the inputs rescaled by p gives "
            f"{verdict}."
        )


def draw_weights(ax: Any, v: Values, named: Any) -> None:
    """Every feature's weight against p, with some of them picked out by name."""
    m.threads(ax, v.p_grid, v.weights_path, "muted", alpha=0.6 if len(v.feature) < 50 else 0.15)
    (low, high), taken = ax.get_ylim(), -np.inf
    for count, j in enumerate(sorted(named, key=lambda j: v.weights[j])):
        m.line(ax, v.p_grid, v.weights_path[:, j], "ridge", "" if count else r"$p\tilde\beta$")
        m.point(ax, v.p, v.weights[j], "ridge", ms=7)
        taken = max(v.weights[j], taken + 0.08 * (high - low))
        name = m.shorten(str(v.feature[j]))
        side = "right" if v.p > 0.5 else "left"
        look: Any = {"ha": side, "va": "bottom", "path_effects": _HALO, "zorder": 6}
        m.write(ax, v.p, taken + 0.015 * (high - low), f"  {name}  ", clip_on=True, **look)
    m.upright(ax, v.p)


class Ridge(Plot):
    panels = (
        ("Dropout moves the loss's minimum", "", ""),
        (r"The weights $p\tilde\beta$ shrink, as in ridge", "keep probability $p$", "coefficient"),
    )
    alt = "Contours of the plain and the averaged loss, and coefficients against keep probability."

    def frame(self, v: Values, *axes: Any) -> None:
        paths = self.pair(np.r_[v.weights_path, v.weights_path / v.p_grid[:, None]])
        self.plane(axes[0], [0, 0], paths, margin=0.48, wording="coefficient of {}")
        axes[1].set(
            xlim=(0, 1.03), ylim=span(np.r_[0, paths.ravel(), v.weights_path.ravel()], 0.24)
        )
        sides = np.ptp([axes[0].get_xlim(), axes[0].get_ylim()], axis=1)
        self._rise = (sides**2 * np.diag(self.block(v.gram)))[: len(self.names)].min() / 200

    def draw(self, v: Values, *axes: Any) -> None:
        plane, paths = axes
        gram = self.block(v.gram)
        averaged = v.p * (v.p * gram + (1 - v.p) * np.diag(np.diag(gram)))
        for centre, curvature, role, name in (
            (v.ols, gram, "ols", "plain loss"),
            (v.beta_tilde, averaged, "target", "averaged loss"),
        ):
            shape = self._rise * np.linalg.pinv(curvature + 1e-9 * np.diag(np.diag(curvature)))
            for ring in (1, 2, 3, 4):
                rim = m.outline(self.pair(centre), shape, ring)
                m.line(plane, *rim, role, name * (ring == 1), lw=1.3, alpha=1 - 0.2 * ring)
        m.line(plane, *self.xy(v.weights_path), "ridge", r"$p\tilde\beta$ as $p$ varies", lw=1.3)
        m.point(plane, *self.xy(v.ols), "ols", "least squares", ms=9)
        m.point(plane, *self.xy(v.beta_tilde), "target", r"minimiser $\tilde\beta$")
        m.point(plane, *self.xy(v.weights), "ridge", r"weights $p\tilde\beta$")

        draw_weights(paths, v, self._places)
        for count, j in enumerate(self._places):
            unscaled = v.weights_path[:, j] / v.p_grid
            m.line(paths, v.p_grid, unscaled, "target", "" if count else r"$\tilde\beta$", lw=1.2)
        m.point(paths, [v.p] * len(self._places), v.beta_tilde[self._places], "target", ms=8)
        m.point(paths, [1] * len(self._places), v.ols[self._places], "ols", "least squares")

    def describe(self, v: Values) -> str:
        if v.p == 1:
            return "With keep probability 1 nothing is dropped, and β̃ is least squares."
        lengths = np.sqrt(np.diag(v.gram))
        share = np.linalg.norm(lengths * v.weights) / (np.linalg.norm(lengths * v.ols) or 1)
        sliced = " Each set of contours is a slice through its minimum." * (len(v.feature) > 2)
        return (
            f"Keep probability {v.p:g} acts as a ridge penalty of 1/p − 1 = {v.penalty:.3g}, which "
            f"shrinks the weights pβ̃ to {share:.0%} of the length of least squares.{sliced}"
        )
