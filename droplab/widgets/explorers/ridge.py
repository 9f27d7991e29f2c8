"""What averaging over the masks does to the loss."""

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.features import FeaturePlot
from droplab.plots.style import Panel
from droplab.plots.values import Values
from droplab.plots.view import follow
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.scales import Scales, observed_pair

_MINIMISER, _WEIGHTS = r"minimiser $\tilde\beta$", r"weights $p\tilde\beta$"


def ridge(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Contours of the plain and the averaged loss, and the coefficients against p.

    Controls: `p`, the toy's `correlation`, and the features `x` and `y`.

    >>> ridge(p=0.2).dataset.penalty.item()
    4.0
    """
    scales = Scales(problem, observed_pair, correlation=0.7)
    scales.correlation(lowest=0)
    scales.features()
    presets: Presets = {
        "No dropout": {"p": 1.0},
        "Heavy dropout": {"p": 0.2},
        "Orthogonal columns": {"correlation": 0.0},
        "Strong correlation": {"correlation": 0.85},
    }
    return scales.explorer(
        Ridge, presets, settings, path=weights_against_p, X_p=damped_gram, dataset=ridge_fit
    )


def weights_against_p(problem: dl.Problem) -> xr.DataArray:
    return dl.estimators(problem, np.arange(1, 101) / 100).weights.rename(p="p_grid")


def damped_gram(problem: dl.Problem, p: float) -> np.ndarray:
    """𝕏_p: dropout scales the Gram matrix by p, but for the diagonal of the features it drops."""
    dropped = np.arange(problem.d) < problem.d - problem.has_bias
    return p * problem.gram + (1 - p) * np.diag(problem.gram.diagonal() * dropped)


def ridge_fit(problem: dl.Problem, p: float, path: xr.DataArray, X_p: np.ndarray) -> xr.Dataset:
    fit, matrix = dl.estimators(problem, p).drop_vars("beta_tilde_cov"), ("feature", "feature2")
    return fit.assign(weights_path=path, gram=(matrix, problem.gram), damped_gram=(matrix, X_p))


class Fit(Values):
    p: float
    penalty: float
    ols: Array
    beta_tilde: Array
    weights: Array
    p_grid: Array
    weights_path: Array
    gram: Array
    damped_gram: Array


class Ridge(FeaturePlot[Fit]):
    reads = Fit
    panels = (
        ("", "", ""),
        (r"Lower $p$ shrinks the weights $p\tilde\beta$", "keep probability $p$", ""),
    )
    alt = "Contours of the plain and the averaged loss, and coefficients against keep probability."

    def frame(self, v: Fit, *axes: Panel) -> None:
        super().frame(v, *axes)
        axes[1].set(xlim=(0, 1.03), ylabel=f"coefficient{self.unit}")

    def draw(self, v: Fit, *axes: Panel) -> None:
        plane, paths = axes
        is_same = m.coincide(v.ols, v.beta_tilde)
        moves = "leaves the minimum in place" if is_same else "moves the loss's minimum"
        m.titles([plane], "The two losses coincide" if v.p == 1 else f"Dropout {moves}")
        unscaled = v.weights_path / v.p_grid[:, None]
        lengths = np.sqrt(np.diag(v.gram))
        # Room for contours, which are as much wider along a feature as its column is shorter.
        minima, chosen = np.r_[unscaled, [v.ols]], lengths[self.places]
        room = 0.4 * np.abs(minima * lengths)[:, self.places].max() / lengths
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

    def _draw_paths(self, ax: Panel, v: Fit, unscaled: Array) -> None:
        """Every feature's weight against p, with the chosen ones picked out by name."""
        chosen = np.r_[unscaled, [v.ols]][:, self.places]
        most = 2 * np.abs(chosen).max()  # other features may be in other units
        follow(ax.yaxis, 0, v.weights_path.clip(-most, most), chosen)
        m.threads(
            ax, v.p_grid, v.weights_path, "muted", alpha=0.6 if len(self.features) < 50 else 0.15
        )
        m.upright(ax, v.p)
        for j in self.places:
            m.line(ax, v.p_grid, v.weights_path[:, j], "ridge", _WEIGHTS)
            m.line(ax, v.p_grid, unscaled[:, j], "target", _MINIMISER, lw=1.2)
            m.point(ax, 1, v.ols[j], "ols", "least squares", ms=10)
            m.point(ax, v.p, v.weights[j], "ridge", ms=8, mew=0.5)
            m.point(ax, v.p, v.beta_tilde[j], "target", ms=7, mew=0.5)
            is_upper = v.weights[j] >= v.weights[self.places].max()
            sides = "right" if v.p > 0.25 else "left", "bottom" if is_upper else "top"
            tag(ax, v.p, v.weights[j], self.short(j), *sides)

    def _draw_loss(self, ax: Panel, centre: Array, curvature: Array, role: str, name: str) -> None:
        """Four contours; or, for a lone feature, the height of the loss above its minimum."""
        if len(self.places) == 1:
            low, high = ax.get_xlim()
            x = np.linspace(low, high, 200)
            m.line(ax, x, curvature[0, 0] * (x - centre[0]) ** 2 / 16, role, name, lw=1.3)
            return
        shape = np.linalg.pinv(curvature + 1e-9 * np.diag(np.diag(curvature)))
        for ring in (1, 2, 3, 4):
            rim = m.outline(centre, shape, ring)
            m.line(ax, *rim, role, name, lw=1.3, alpha=1 - 0.2 * ring)

    def describe(self, v: Fit) -> str:
        if v.p == 1:
            return "With keep probability 1 nothing is dropped, and β̃ is least squares."
        lengths = np.sqrt(np.diag(v.gram))
        shrunk, whole = np.linalg.norm(lengths * [v.weights, v.ols], axis=1)
        share = shrunk / (whole or 1)
        sliced = " Each set of contours is a slice through its minimum." if v.ols.size > 2 else ""
        return (
            f"Keep probability {v.p:g} acts as a ridge penalty of 1/p − 1 = {v.penalty:.3g}, which "
            f"shrinks the weights pβ̃ to {m.percent(share)} of the length of least squares.{sliced}"
        )
