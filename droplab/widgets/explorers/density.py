"""A long exposure of the settled runs, and the tail of their distance from the target."""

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

_SHAPES = {"Nearly normal": 0.02, "Fern": 0.5, "Islands": 0.8, "Points": 1.0, "Star": 1.5}
LONGEST_WAIT, KEPT = 2000, 150  # steps of a run


def density(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """Where settled runs spend their time, under the exact ellipse, and how their tail falls.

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
    runs = 64 * max(1, 32 // max(2, scales.problem.d))
    scales.controls["seeds"] = menu("exposure", {f"{n:,} runs": n for n in (runs, 8 * runs)}, runs)
    presets: Presets = scales.usual_presets()
    presets["Near the threshold"] = {"p": KEEP, "alpha": float(f"{0.98 * scales.critical:.3g}")}
    if problem is None:
        usual = {"p": KEEP, "correlation": 0.5}
        presets = {name: usual | {"alpha": alpha} for name, alpha in _SHAPES.items()}
        presets["No variance"] = usual | {"alpha": 1.6}
    drawn = {"problem": one_response} if scales.problem.y is None else {}
    return scales.explorer(
        Density,
        presets,
        settings,
        **drawn,
        index=index_in_the_plane if problem is None else sampled_index,
        dataset=late_steps,
    )


def one_response(problem: dl.Problem) -> dl.Problem:
    """Each response has a cloud of its own, so draw just one from the model."""
    noise = problem.sigma * np.random.default_rng(0).standard_normal(problem.n)
    design = pd.DataFrame(problem.X, columns=problem.features)
    return dl.Problem(design, problem.mean_response + noise)


def sampled_index(problem: dl.Problem, p: float, alpha: float) -> float:
    return dl.tails(problem, p, alpha).tail_index.item()


def index_in_the_plane(problem: dl.Problem, p: float, alpha: float) -> float:
    """What dl.tails samples, but at once: two features have few enough directions to list."""
    count, masks = 256, np.array([[1, 1], [1, 0], [0, 1]])
    chances = np.c_[[p, 1 - p, 1 - p]] / (2 - p)  # the empty mask only passes the time
    angles = np.pi * np.arange(count) / count
    steps = np.eye(2) - alpha * masks[:, :, None] * problem.gram * masks[:, None, :]
    x, y = (steps @ [np.cos(angles), np.sin(angles)]).swapaxes(0, 1)
    left, past = np.divmod(np.arctan2(y, x) * count / np.pi, 1)
    # Each image is shared between the two nearest directions of the list.
    cells = count * np.arange(count) + (np.array([left, left + 1]) % count).astype(int)
    shares = chances * np.array([1 - past, past])

    def shrinks(order: float) -> bool:
        """Whether T, which carries ‖u‖^order from direction to direction, has radius below 1."""
        T = np.bincount(cells.ravel(), (shares * np.hypot(x, y) ** order).ravel(), count**2)
        spare = (1 - 1e-12) * np.eye(count) - T.reshape(count, count)
        return bool((np.linalg.solve(spare, np.ones(count)) > 0).all())

    if shrinks(8):
        return np.inf
    low, high = 0.0, 8.0
    while high - low > 0.005:
        middle = (low + high) / 2
        low, high = (middle, high) if shrinks(middle) else (low, middle)
    return low


def late_steps(problem: dl.Problem, p: float, alpha: float, seeds: int, index: float) -> xr.Dataset:
    """Runs that have had time to spread out from the target; or to leave, if they never settle."""
    edges, limit = dl.stability(problem, p, alpha), long_run(problem, p, alpha)
    target = dl.estimators(problem, p).beta_tilde.values
    wait = 3 / max(1 - edges.rate_mean.item(), 1e-9) if limit.stable.item() else 0
    if 0 < index < np.inf:
        # A tail is slow to build if it is heavy, or if a pair is seldom or nearly always kept.
        wait = max(wait, 25 / (p**2 * (1 - p**2) * min(index, 1) ** 2))
    first = round(np.clip(wait, 20, LONGEST_WAIT))
    steps, start = (range(first, first + KEPT), target) if index else (range(1, 21), None)
    run = dl.simulate(problem, p, alpha, steps, seeds, start=start, engine="numpy")
    normal = np.random.default_rng(0).standard_normal((300_000 // problem.d, problem.d))
    variances = np.linalg.eigvalsh(np.nan_to_num(limit.excess_cov.values)).clip(0)
    return run.assign(variables(edges)).assign(
        beta_tilde=("feature", target),
        excess_cov=limit.excess_cov.variable,
        floor=limit.floor.variable,
        tail_index=index,
        settled=index > 0 and wait <= LONGEST_WAIT,
        normal_sq_error=("draw", normal**2 @ variances),
    )


class Exposure(Outcome):
    beta_tilde: Array
    excess_cov: Array
    tail_index: float
    settled: bool
    normal_sq_error: Array

    def is_still(self) -> bool:
        """Whether the runs stay on the target, where they start, but for rounding."""
        return self.tail_index != 0 and bool(self.floor == 0 or not self.sq_error.any())


def survival(sq_errors: Array) -> tuple[Array, Array]:
    """Distances, and the share of the sample that lies at least so far out."""
    ranks = np.unique(np.geomspace(1, sq_errors.size * 0.95, 70).astype(int))
    return np.sqrt(np.sort(sq_errors, axis=None)[-ranks]), ranks / sq_errors.size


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
            return v.beta_tilde + np.c_[[-0.1, 0.1]] * (np.abs(v.beta_tilde).max() or 1)
        some = v.beta[:: len(v.beta) // 20].reshape(-1, len(v.beta_tilde))
        low, lower, upper, high = np.quantile(some, [0, 0.2, 0.8, 1], axis=0, method="nearest")
        corners = np.r_[[low, high], m.reach(v.beta_tilde, v.excess_cov / 1.3)]
        if v.tail_index == np.inf:
            return corners
        return corners.clip(lower - 2 * (upper - lower), upper + 2 * (upper - lower))

    def _draw_tail(self, ax: Panel, v: Exposure) -> None:
        distance, share = survival(v.sq_error)
        # Where only a few runs have been, the share is their luck, and not the law's.
        few, many = np.sqrt(np.quantile(v.sq_error.max(axis=0), [0.995, 0.9], method="lower"))
        distance, share = distance[distance <= few], share[distance <= few]
        follow(ax.xaxis, distance[share < 0.7])
        ax.locator_params("x", numticks=5)
        if not v.failure():
            m.line(ax, *survival(v.normal_sq_error), "amber", "if it were normal", lw=1.5)
        m.dots(ax, distance, share, "iterates", "the runs", zorder=3)
        if v.settled and v.tail_index < np.inf:
            anchor, ends = np.argmax(distance <= many), np.array([1, 1e-6])
            reach = distance[anchor] * (share[anchor] / ends) ** min(1 / v.tail_index, 40)
            m.line(ax, reach, ends, "theory", "predicted slope −κ", lw=1.3)
            m.write(ax, 0.8, 0.96, f"κ = {v.tail_index:.2g}", "theory", transform=ax.transAxes)

    def _titles(self, v: Exposure) -> tuple[str, str]:
        if v.is_still():
            return "Here every run comes to rest", "There is no tail"
        if v.tail_index == 0:
            fate = "wander" if v.failure() == BRINK else "diverge"
            return f"Single runs {fate}: their first 20 steps", "Distances in those steps"
        if not v.settled:
            return "The runs may not have settled yet", "Their distances so far"
        tail = "The tail falls steeply" if v.tail_index == np.inf else "The tail is a power law"
        return "Where the runs spend their time", tail

    def describe(self, v: Exposure) -> str:
        if v.is_still():
            return f"{v.setting()}, the masks add no noise at the target, so runs stay on it."
        if v.tail_index == 0:
            return f"{v.setting()}, {v.failure()}, and single runs settle into no cloud."
        index = "above 8" if v.tail_index == np.inf else f"about {v.tail_index:.2g}"
        index = "too hard to sample" if np.isnan(v.tail_index) else index
        said = f"{v.setting()}, the tail index κ is {index}."
        if not v.settled:
            return f"{said} After {v.step[0]:,} steps the runs may still be spreading."
        if v.failure():
            return f"{said} There is no ellipse, since {v.failure()}, yet single runs come back."
        errors = self.pair(v.beta[::8] - v.beta_tilde).reshape(2, -1)
        squares = (np.linalg.pinv(self.block(v.excess_cov)) @ errors * errors).sum(axis=0)
        inside = m.percent(np.mean(squares < m.RADIUS**2))
        return f"{said} The runs spend {inside} of their time inside the ellipse."
