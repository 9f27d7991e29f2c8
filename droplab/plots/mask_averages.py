"""What averaging over the masks does to a neuron's output and to the loss."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.plot import Plot, Values
from droplab.plots.view import follow, span

_MINIMISER, _WEIGHTS = r"minimiser $\tilde\beta$", r"weights $p\tilde\beta$"


class Neuron(Plot):
    panels = (
        ("One neuron, without and with a mask", "", ""),
        ("", "the neuron's output", "probability"),
    )
    alt = "A neuron with and without a mask, and the distribution of its output over all masks."

    def frame(self, v: Values, *axes: Any) -> None:
        diagram, outputs = axes
        diagram.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
        diagram.set_axis_off()
        self._heights = np.linspace(1, -1, len(v.feature) + 2)[1:-1] * 1.25
        for x, text in ((-1, "no mask"), (1, "this mask")):
            m.write(diagram, 1.06 * x, -0.4, text)
        for j, height in enumerate(self._heights):
            m.write(diagram, 0, height, self.short(j, 10))
        low, high = span([v.inputs.clip(max=0).sum(), v.inputs.clip(min=0).sum()], 0.05)
        self._width = (high - low) / 30
        outputs.set_xlim(low, high)
        outputs.locator_params("x", nbins=5)

    def draw(self, v: Values, *axes: Any) -> None:
        diagram, outputs = axes
        strengths = 0.8 + 3.5 * np.abs(v.inputs) / (np.abs(v.inputs).max() or 1)
        for y, lw, value, kept in zip(self._heights, strengths, v.inputs, v.kept, strict=True):
            role = "theory" if value >= 0 else "amber"
            m.line(diagram, [-1, -0.33], [0, y], role, lw=lw, alpha=0.8)
            wire = {"lw": lw, "alpha": 0.8} if kept else {"lw": 0.8, "ls": ":"}
            m.line(diagram, [0.33, 1], [y, 0], role if kept else "muted", **wire)
        m.line(diagram, [], [], "theory", "positive input" * bool((v.inputs >= 0).any()))
        m.line(diagram, [], [], "amber", "negative input" * bool((v.inputs < 0).any()))
        dropped = np.where(v.kept, np.nan, self._heights)
        m.dots(diagram, 0 * dropped + 0.33, dropped, "bound", "dropped", marker="x", ms=7, mew=2)
        for x, value, role in ((-1, v.unmasked, "muted"), (1, v.masked, "iterates")):
            m.dots(diagram, x, 0, role, ms=42, mfc="white", mew=2, zorder=4)
            m.write(diagram, x, 0, f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}", zorder=5)

        bins, which = np.unique(np.round(v.output / self._width), return_inverse=True)
        heights = np.bincount(which, v.chance)
        m.titles([outputs], f"Rescaling by $p$ {'gives' if _is_exact(v) else 'misses'} the mean")
        follow(outputs.yaxis, 0, heights, 0.25, base=0)
        corners = (bins[:, None] + [-0.45, -0.45, 0.45, 0.45]).ravel() * self._width
        tops = np.outer(heights, [0, 1, 1, 0]).ravel()
        m.area(outputs, corners, tops, "iterates", f"all {len(v.output):,} masks", alpha=0.45)
        m.point(outputs, v.masked, 0, "iterates", "this mask", ms=10, clip_on=False)
        m.upright(outputs, v.mean_output, "theory", "mean over masks", lw=2, zorder=3)
        m.upright(outputs, v.rescaled, "target", "rescaled by $p$", lw=2, ls=(0, (1, 1)), zorder=4)

    def describe(self, v: Values) -> str:
        gap = v.mean_output - v.rescaled
        misses = f"{v.rescaled:.3g}, which misses by {gap:.2g}"
        verdict = "exactly the same" if _is_exact(v) else misses
        return (
            f"This mask keeps {v.kept.sum()} of {len(v.kept)} inputs, and the {v.activation} "
            f"neuron puts out {v.masked:.3g}. Over all masks with keep probability {v.p:g} its "
            f"mean output is {v.mean_output:.3g}; one pass with the inputs rescaled by p gives "
            f"{verdict}."
        )


def _is_exact(v: Values) -> bool:
    return abs(v.mean_output - v.rescaled) <= 1e-12 * np.abs(v.inputs).sum()


class Ridge(Plot):
    panels = (
        ("", "", ""),
        (r"Lower $p$ shrinks the weights $p\tilde\beta$", "keep probability $p$", "coefficient"),
    )
    alt = "Contours of the plain and the averaged loss, and coefficients against keep probability."

    def frame(self, v: Values, *axes: Any) -> None:
        self.plane(axes[0], wording="coefficient of {}")
        axes[1].set_xlim(0, 1.03)

    def draw(self, v: Values, *axes: Any) -> None:
        plane, paths = axes
        is_same = m.coincide(v.ols, v.beta_tilde)
        moves = "leaves the minimum in place" if is_same else "moves the loss's minimum"
        m.titles([plane], "The two losses coincide" if v.p == 1 else f"Dropout {moves}")
        unscaled = v.weights_path / v.p_grid[:, None]
        lengths = np.sqrt(np.diag(v.gram))
        # Room for contours, which are as much wider along a feature as its column is shorter.
        minima, chosen = np.r_[unscaled, [v.ols]], lengths[self._places]
        room = 0.4 * np.abs(minima * lengths)[:, self._places].max() / lengths
        corners = v.weights_path, minima - room, minima + room
        self.keep_in_view(plane, *corners, equal=chosen.max() < 10 * chosen.min())
        sides = np.ptp([plane.get_xlim(), plane.get_ylim()], axis=1)
        rise = (sides[: len(chosen)] * chosen).min() ** 2 / 250
        for centre, curvature, role, name in (
            (v.ols, v.gram, "ols", "plain loss"),
            (v.beta_tilde, v.p * v.damped_gram, "target", "averaged loss"),
        ):
            self._draw_loss(plane, self.pair(centre), self.block(curvature) / rise, role, name)
        m.line(plane, *self.xy(v.weights_path), "ridge", r"$p\tilde\beta$ as $p$ varies", lw=1.3)
        m.point(plane, *self.xy(v.ols), "ols", "least squares", ms=12)
        m.point(plane, *self.xy(v.weights), "ridge", _WEIGHTS, ms=9, mew=0)
        m.point(plane, *self.xy(v.beta_tilde), "target", _MINIMISER, ms=8, mew=0.5)

        self._draw_paths(paths, v, unscaled)

    def _draw_paths(self, ax: Any, v: Values, unscaled: Any) -> None:
        """Every feature's weight against p, with the chosen ones picked out by name."""
        chosen = np.r_[unscaled, [v.ols]][:, self._places]
        most = 2 * np.abs(chosen).max()  # other features may be in other units
        follow(ax.yaxis, 0, v.weights_path.clip(-most, most), chosen)
        m.threads(ax, v.p_grid, v.weights_path, "muted", alpha=0.6 if len(v.feature) < 50 else 0.15)
        m.upright(ax, v.p)
        for first, j in zip((True, False), self._places, strict=False):
            m.line(ax, v.p_grid, v.weights_path[:, j], "ridge", _WEIGHTS * first)
            m.line(ax, v.p_grid, unscaled[:, j], "target", _MINIMISER * first, lw=1.2)
            m.point(ax, 1, v.ols[j], "ols", "least squares" * first, ms=10)
            m.point(ax, v.p, v.weights[j], "ridge", ms=8, mew=0.5)
            m.point(ax, v.p, v.beta_tilde[j], "target", ms=7, mew=0.5)
            is_upper = v.weights[j] >= v.weights[self._places].max()
            sides = "right" if v.p > 0.25 else "left", "bottom" if is_upper else "top"
            tag(ax, v.p, v.weights[j], self.short(j), *sides)

    def _draw_loss(self, ax: Any, centre: Any, curvature: Any, role: str, name: str) -> None:
        """Four contours; or, for a lone feature, the height of the loss above its minimum."""
        if len(self.names) == 1:
            low, high = ax.get_xlim()
            x = np.linspace(low, high, 200)
            m.line(ax, x, curvature[0, 0] * (x - centre[0]) ** 2 / 16, role, name, lw=1.3)
            return
        shape = np.linalg.pinv(curvature + 1e-9 * np.diag(np.diag(curvature)))
        for ring in (1, 2, 3, 4):
            rim = m.outline(centre, shape, ring)
            m.line(ax, *rim, role, name * (ring == 1), lw=1.3, alpha=1 - 0.2 * ring)

    def describe(self, v: Values) -> str:
        if v.p == 1:
            return "With keep probability 1 nothing is dropped, and β̃ is least squares."
        lengths = np.sqrt(np.diag(v.gram))
        share = np.linalg.norm(lengths * v.weights) / (np.linalg.norm(lengths * v.ols) or 1)
        sliced = " Each set of contours is a slice through its minimum." * (len(v.feature) > 2)
        return (
            f"Keep probability {v.p:g} acts as a ridge penalty of 1/p − 1 = {v.penalty:.3g}, which "
            f"shrinks the weights pβ̃ to {m.percent(share)} of the length of least squares.{sliced}"
        )
