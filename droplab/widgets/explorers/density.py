"""A long exposure of stationary runs, and the tail of their distance from the target."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.glow import Glow
from droplab.plots.outcome import BRINK, Outcome
from droplab.plots.style import Panel
from droplab.plots.view import follow, plain_ticks
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting, menu, slider
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run, variables
from droplab.widgets.machinery.scales import KEEP, Scales, observed_pair, round_numbers

#: The step size that gives the toy's cloud each shape.
_SHAPES = {
    "Nearly normal": 0.02,
    "Fern": 0.5,
    "Islands": 0.8,
    "Points": 1.0,
    "Star": 1.5,
    "No variance": 1.6,
}
LONGEST_WAIT = 2000  # steps before the exposure; more would make a slider lag
KEPT = 150  # steps in the exposure
DIRECTIONS = 256  # in a half-turn, which gives the toy's index to about 2%
LARGEST_INDEX = 8.0  # where the search of `dl.tails` stops too
_NUMBERS_A_STEP = 2048  # runs times features, in the shorter exposure
_SEED_BLOCK = 64  # seeds are drawn in such blocks, so fewer would save nothing


def density(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Where stationary runs spend their time, under the exact ellipse, and how their tail falls.

    Controls: `p`, `alpha`, the toy's `correlation`, the features `x` and `y`, and `seeds`, a choice
    of two numbers of runs. With a problem of your own, the index is from
    :func:`droplab.tails`, which can take seconds. From a model, one response is drawn.

    >>> round(density(alpha=1.5).dataset.tail_index.item(), 1)
    2.4
    """
    scales = Scales(problem, observed_pair, correlation=0.5)
    alphas = round_numbers(scales.critical / 100, 2 * scales.critical)
    scales.controls["alpha"] = slider("step size α", alphas, scales.alpha(0.33))
    scales.correlation()
    scales.features()
    blocks = _NUMBERS_A_STEP // (_SEED_BLOCK * max(2, scales.problem.d))
    runs = _SEED_BLOCK * max(1, blocks)
    scales.controls["seeds"] = menu("exposure", {f"{n:,} runs": n for n in (runs, 8 * runs)}, runs)

    if problem is None:
        usual = {"p": KEEP, "correlation": 0.5}
        presets: Presets = {name: usual | {"alpha": alpha} for name, alpha in _SHAPES.items()}
        return scales.explorer(
            Density, presets, settings, index=index_in_the_plane, dataset=late_steps
        )
    presets = scales.usual_presets()
    presets["Near the threshold"] = {"p": KEEP, "alpha": float(f"{0.98 * scales.critical:.3g}")}
    drawn = {"problem": one_response} if problem.y is None else {}
    return scales.explorer(
        Density, presets, settings, **drawn, index=sampled_index, dataset=late_steps
    )


def one_response(problem: dl.Problem) -> dl.Problem:
    """Each response has a cloud of its own, so draw just one from the model."""
    noise = problem.sigma * np.random.default_rng(0).standard_normal(problem.n)
    design = pd.DataFrame(problem.X, columns=problem.features)
    return dl.Problem(design, problem.mean_response + noise)


def sampled_index(problem: dl.Problem, p: float, alpha: float) -> float:
    return dl.tails(problem, p, alpha).tail_index.item()


def turns_and_stretches(problem: dl.Problem, p: float, alpha: float) -> dict[str, Array]:
    """Every way in which a step can take one direction of the error to another."""
    masks = np.array([[1, 1], [1, 0], [0, 1]])  # the empty mask only passes the time
    chances = np.array([[p], [1 - p], [1 - p]]) / (2 - p)
    angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    steps = np.array([np.eye(2) - alpha * problem.gram * np.outer(mask, mask) for mask in masks])
    images = steps @ [np.cos(angles), np.sin(angles)]  # mask, feature, direction
    x, y = images[:, 0], images[:, 1]

    # An image falls between two directions of the list, and the nearer gets more of its chance.
    before, beyond = np.divmod(np.arctan2(y, x) * DIRECTIONS / np.pi, 1)
    neighbours = np.array([before, before + 1]).astype(int) % DIRECTIONS
    return {
        "cell": DIRECTIONS * np.arange(DIRECTIONS) + neighbours,  # of a matrix (from, to), unrolled
        "chance": chances * np.array([1 - beyond, beyond]),
        "stretch": np.hypot(x, y),
    }


def moment_shrinks(moves: dict[str, Array], order: float) -> bool:
    """Whether Λ(order) < 1. It is the spectral radius of a matrix K over the directions."""
    weights = moves["chance"] * moves["stretch"] ** order
    K = np.bincount(moves["cell"].ravel(), weights.ravel(), DIRECTIONS**2)
    K = K.reshape(DIRECTIONS, DIRECTIONS)
    # K has no negative entry, so its radius is below 1 just if (I − K)⁻¹ keeps a vector positive.
    nearly_one = 1 - 1e-12  # so that a radius of exactly 1 is not left to rounding
    solution = np.linalg.solve(nearly_one * np.eye(DIRECTIONS) - K, np.ones(DIRECTIONS))
    return bool((solution > 0).all())


def index_in_the_plane(problem: dl.Problem, p: float, alpha: float) -> float:
    """What dl.tails samples, but at once: two features have few enough directions to list."""
    moves = turns_and_stretches(problem, p, alpha)
    if moment_shrinks(moves, LARGEST_INDEX):
        return np.inf
    low, high = 0.0, LARGEST_INDEX
    while high - low > 0.005:
        middle = (low + high) / 2
        if moment_shrinks(moves, middle):
            low = middle
        else:
            high = middle
    return low


def steps_to_spread(p: float, index: float, rate_mean: float, is_stable: bool) -> float:
    """About how long runs that start on the target take to become stationary."""
    wait = 0.0
    if is_stable:
        progress = max(1 - rate_mean, 1e-9)  # the rate can round to 1
        wait = 3 / progress  # by then the covariance lacks about e⁻⁶ of its limit
    if 0 < index < np.inf:
        # A tail is slow to build if it is heavy, or if a pair is seldom or nearly always kept.
        wait = max(wait, 25 / (p**2 * (1 - p**2) * min(index, 1) ** 2))
    return wait


def normal_sq_errors(covariance: Array) -> Array:
    """A sample of squared distances in a normal cloud; all 0 if there is no covariance."""
    d = len(covariance)
    variances = np.linalg.eigvalsh(np.nan_to_num(covariance)).clip(0)
    normal = np.random.default_rng(0).standard_normal((300_000 // d, d))
    return normal**2 @ variances


def late_steps(problem: dl.Problem, p: float, alpha: float, seeds: int, index: float) -> xr.Dataset:
    """Runs that have had time to spread from the target; or their first steps, if they leave."""
    edges = dl.stability(problem, p, alpha)
    limit = long_run(problem, p, alpha)
    target = dl.estimators(problem, p).beta_tilde.values
    wait = steps_to_spread(p, index, edges.rate_mean.item(), limit.stable.item())
    if index == 0:
        run = dl.simulate(problem, p, alpha, range(1, 21), seeds, engine="numpy")
    else:
        first = round(np.clip(wait, 20, LONGEST_WAIT))
        steps = range(first, first + KEPT)
        run = dl.simulate(problem, p, alpha, steps, seeds, start=target, engine="numpy")
    return run.assign(variables(edges)).assign(
        beta_tilde=("feature", target),
        excess_cov=limit.excess_cov.variable,
        floor=limit.floor.variable,
        tail_index=index,
        stationary=index > 0 and wait <= LONGEST_WAIT,
        normal_sq_error=("draw", normal_sq_errors(limit.excess_cov.values)),
    )


class Exposure(Outcome):
    beta_tilde: Array
    excess_cov: Array
    tail_index: float
    stationary: bool
    normal_sq_error: Array

    def is_still(self) -> bool:
        """Whether the runs stay on the target, where they start, but for rounding."""
        return self.tail_index != 0 and bool(self.floor == 0 or not self.sq_error.any())


class _Tail(NamedTuple):
    distance: Array  #: falling
    share: Array  #: of the sample, that lies at least so far out


def _tail_of(sq_errors: Array) -> _Tail:
    """At 70 ranks, evenly spaced on a logarithmic axis."""
    ranks = np.unique(np.geomspace(1, sq_errors.size * 0.95, 70).astype(int))
    distance = np.sqrt(np.sort(sq_errors, axis=None)[-ranks])
    return _Tail(distance, ranks / sq_errors.size)


def _reached_by(share_of_runs: float, v: Exposure) -> float:
    """The distance that this share of the runs reach at some step."""
    furthest = v.sq_error.max(axis=0)
    return np.sqrt(np.quantile(furthest, 1 - share_of_runs, method="lower"))


class Density(FeaturePlot[Exposure]):
    reads = Exposure
    panels = (("", "", ""), ("", "distance from the target", "share of the time further out"))
    alt = "The density of dropout's iterates under their ellipse, and its tail on logarithmic axes."
    height = 5.4
    widths = (1.75, 1)
    legend_columns = (1, 1)

    def frame(self, v: Exposure, *axes: Panel) -> None:
        super().frame(v, *axes)
        tail = axes[1]
        tail.set(xscale="log", yscale="log")
        tail.set_ylim(3e-6, 2)
        plain_ticks(tail.yaxis)

    def draw(self, v: Exposure, *axes: Panel) -> None:
        plane, tail = axes
        m.titles(axes, *self._titles(v))
        self.keep_in_view(plane, v.beta_tilde, self._bulk(v), equal=False)
        x, y = self.pair(v.beta).reshape(2, -1)
        if len(self.places) == 1:  # as lines in a spectrum
            y = np.linspace(-0.5, 0.5, len(x))
        plane.add_artist(Glow(plane, x, y))
        if v.is_still():
            m.announce(tail, "no run leaves the target", 0.5)
        else:
            self._draw_tail(tail, v)
        if not (v.is_still() or v.failure()):
            rim = m.outline(self.pair(v.beta_tilde), self.block(v.excess_cov))
            m.line(plane, *rim, "amber", "exact ellipse", lw=1.1)
        m.point(plane, *self.xy(v.beta_tilde), "target", m.TARGET, ms=8, mew=0.6)

    def _bulk(self, v: Exposure) -> Array:
        """Corners around the cloud and its ellipse, leaving out the long rays of a heavy tail."""
        if v.is_still():
            room = 0.1 * (np.abs(v.beta_tilde).max() or 1)
            return np.array([v.beta_tilde - room, v.beta_tilde + room])
        twenty_steps = v.beta[:: len(v.beta) // 20].reshape(-1, len(v.beta_tilde))
        low, lower, upper, high = np.quantile(twenty_steps, [0, 0.2, 0.8, 1], 0, method="nearest")
        around_the_ellipse = m.reach(v.beta_tilde, v.excess_cov / 1.3)
        corners = np.vstack([low, high, around_the_ellipse])
        if v.tail_index == np.inf:
            return corners
        core = upper - lower
        return corners.clip(lower - 2 * core, upper + 2 * core)

    def _draw_tail(self, ax: Panel, v: Exposure) -> None:
        sampled = _tail_of(v.sq_error)
        # Where only a few runs have been, the share is their luck, and not the law's.
        is_trusted = sampled.distance <= _reached_by(0.005, v)
        tail = _Tail(sampled.distance[is_trusted], sampled.share[is_trusted])
        follow(ax.xaxis, tail.distance[tail.share < 0.7])  # the nearest would stretch the axis
        ax.locator_params("x", numticks=5)
        if not v.failure():
            normal = _tail_of(v.normal_sq_error)
            m.line(ax, normal.distance, normal.share, "amber", "if it were normal", lw=1.5)
        m.dots(ax, tail.distance, tail.share, "iterates", "the runs", zorder=3)
        if v.stationary and v.tail_index < np.inf:
            self._draw_slope(ax, v, tail)

    def _draw_slope(self, ax: Panel, v: Exposure, tail: _Tail) -> None:
        """The theory gives only a slope, so the line goes through a dot that is well sampled."""
        anchor = np.argmax(tail.distance <= _reached_by(0.1, v))
        shares = np.array([1, 1e-6])  # the panel's top and bottom
        power = min(1 / v.tail_index, 40)  # more would overflow
        distances = tail.distance[anchor] * (tail.share[anchor] / shares) ** power
        m.line(ax, distances, shares, "theory", "predicted slope −κ", lw=1.3)
        m.write(ax, 0.8, 0.96, f"κ = {v.tail_index:.2g}", "theory", transform=ax.transAxes)

    def _titles(self, v: Exposure) -> tuple[str, str]:
        if v.is_still():
            return "Here every run comes to rest", "There is no tail"
        if v.tail_index == 0:
            fate = "wander" if v.failure() == BRINK else "diverge"
            return f"Single runs {fate}: their first 20 steps", "Distances in those steps"
        if not v.stationary:
            return "The runs may not be stationary yet", "Their distances so far"
        tail = "The tail falls steeply" if v.tail_index == np.inf else "The tail is a power law"
        return "Where the runs spend their time", tail

    def describe(self, v: Exposure) -> str:
        if v.is_still():
            return f"{v.setting()}, the masks add no noise at the target, so runs stay on it."
        if v.tail_index == 0:
            return f"{v.setting()}, {v.failure()}, and single runs form no cloud."
        said = f"{v.setting()}, the tail index κ is {_in_words(v.tail_index)}."
        if not v.stationary:
            return f"{said} After {v.step[0]:,} steps the runs may still be spreading."
        if v.failure():
            return f"{said} There is no ellipse, since {v.failure()}, yet single runs come back."
        inside = m.percent(self._share_inside(v))
        return f"{said} The runs spend {inside} of their time inside the ellipse."

    def _share_inside(self, v: Exposure) -> float:
        some_steps = v.beta[::8]  # neighbouring steps are much alike
        errors = self.pair(some_steps - v.beta_tilde).reshape(2, -1)
        precision = np.linalg.pinv(self.block(v.excess_cov))
        squared_radii = (precision @ errors * errors).sum(axis=0)
        return float(np.mean(squared_radii < m.RADIUS**2))


def _in_words(index: float) -> str:
    if np.isnan(index):
        return "too hard to sample"
    if index == np.inf:
        return f"above {LARGEST_INDEX:g}"
    return f"about {index:.2g}"
