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

_MINIMISER = r"minimiser $\tilde\beta$"
_WEIGHTS = r"weights $p\tilde\beta$"
_RINGS = (1, 2, 3, 4)  # the contours' radii, in units of the innermost
#: The squared ratio of the panel's shorter side to that unit: the last ring spans about half of it.
_SQUARED_UNITS_ACROSS = 250
#: Columns whose lengths differ by more than this are in different units, and get different scales.
_SAME_UNITS = 10
_MANY_FEATURES = 50  # from here on their curves are fainter, or they would fill the panel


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
    diagonal = problem.gram.diagonal().copy()
    if problem.has_bias:  # it comes last, and is never dropped
        diagonal[-1] = 0
    return p * problem.gram + (1 - p) * np.diag(diagonal)


def ridge_fit(problem: dl.Problem, p: float, path: xr.DataArray, X_p: np.ndarray) -> xr.Dataset:
    fit = dl.estimators(problem, p).drop_vars("beta_tilde_cov")
    matrix = ("feature", "feature2")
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

    @property
    def minimiser_path(self) -> Array:
        """β̃ at each p of the grid."""
        return self.weights_path / self.p_grid[:, None]

    @property
    def minima(self) -> Array:
        """Wherever the minimum of either loss can be."""
        return np.vstack([self.minimiser_path, self.ols])

    @property
    def column_lengths(self) -> Array:
        return np.sqrt(np.diag(self.gram))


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
        if v.p == 1:
            m.titles([plane], "The two losses coincide")
        elif m.coincide(v.ols, v.beta_tilde):
            m.titles([plane], "Dropout leaves the minimum in place")
        else:
            m.titles([plane], "Dropout moves the loss's minimum")
        self._follow_minima(plane, v)
        self._draw_plane(plane, v)
        self._draw_paths(paths, v)

    def _follow_minima(self, ax: Panel, v: Fit) -> None:
        """Leave room for contours, which are wider along a feature whose column is shorter."""
        largest_effect = np.abs(v.minima * v.column_lengths)[:, self.places].max()
        room = 0.4 * largest_effect / v.column_lengths
        lengths = v.column_lengths[self.places]
        same_units = lengths.max() < _SAME_UNITS * lengths.min()
        self.keep_in_view(ax, v.weights_path, v.minima - room, v.minima + room, equal=same_units)

    def _draw_plane(self, ax: Panel, v: Fit) -> None:
        lengths = v.column_lengths[self.places]
        sides = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)[: len(lengths)]
        rise = (sides * lengths).min() ** 2 / _SQUARED_UNITS_ACROSS  # of a loss, at its first ring
        self._draw_loss(ax, v.ols, v.gram / rise, "ols", "plain loss")
        self._draw_loss(ax, v.beta_tilde, v.p * v.damped_gram / rise, "target", "averaged loss")
        m.line(ax, *self.xy(v.weights_path), "ridge", r"$p\tilde\beta$ as $p$ varies", lw=1.3)
        m.point(ax, *self.xy(v.ols), "ols", "least squares", ms=12)
        m.point(ax, *self.xy(v.weights), "ridge", _WEIGHTS, ms=9, mew=0)
        m.point(ax, *self.xy(v.beta_tilde), "target", _MINIMISER, ms=8, mew=0.5)

    def _draw_loss(self, ax: Panel, minimum: Array, curvature: Array, role: str, name: str) -> None:
        """Contours; or, for a lone feature, the height of the loss above its minimum."""
        centre = self.pair(minimum)
        block = self.block(curvature)
        if len(self.places) == 1:
            low, high = ax.get_xlim()
            x = np.linspace(low, high, 200)
            height = block[0, 0] * (x - centre[0]) ** 2 / _RINGS[-1] ** 2
            m.line(ax, x, height, role, name, lw=1.3)
            return
        # Equal columns make a flat valley. The small addition draws it as a very long ellipse.
        shape = np.linalg.pinv(block + 1e-9 * np.diag(np.diag(block)))
        for ring in _RINGS:
            rim = m.outline(centre, shape, ring)
            m.line(ax, *rim, role, name, lw=1.3, alpha=1 - 0.2 * ring)

    def _draw_paths(self, ax: Panel, v: Fit) -> None:
        """Every feature's weight against p, with the chosen ones picked out by name."""
        chosen = v.minima[:, self.places]
        most = 2 * np.abs(chosen).max()  # other features may be in other units
        follow(ax.yaxis, 0, v.weights_path.clip(-most, most), chosen)
        opacity = 0.6 if len(self.features) < _MANY_FEATURES else 0.15
        m.threads(ax, v.p_grid, v.weights_path, "muted", alpha=opacity)
        m.upright(ax, v.p)
        across = "right" if v.p > 0.25 else "left"  # a name needs a quarter of the panel
        for j in self.places:
            m.line(ax, v.p_grid, v.weights_path[:, j], "ridge", _WEIGHTS)
            m.line(ax, v.p_grid, v.minimiser_path[:, j], "target", _MINIMISER, lw=1.2)
            m.point(ax, 1, v.ols[j], "ols", "least squares", ms=10)
            m.point(ax, v.p, v.weights[j], "ridge", ms=8, mew=0.5)
            m.point(ax, v.p, v.beta_tilde[j], "target", ms=7, mew=0.5)
            is_upper = v.weights[j] >= v.weights[self.places].max()
            tag(ax, v.p, v.weights[j], self.short(j), across, "bottom" if is_upper else "top")

    def describe(self, v: Fit) -> str:
        if v.p == 1:
            return "With keep probability 1 nothing is dropped, and β̃ is least squares."
        shrunk = np.linalg.norm(v.column_lengths * v.weights)
        whole = np.linalg.norm(v.column_lengths * v.ols)
        share = float(shrunk / (whole or 1))
        sliced = " Each set of contours is a slice through its minimum." if v.ols.size > 2 else ""
        return (
            f"Keep probability {v.p:g} acts as a ridge penalty of 1/p − 1 = {v.penalty:.3g}, which "
            f"shrinks the weights pβ̃ to {m.percent(share)} of the length of least squares.{sliced}"
        )
