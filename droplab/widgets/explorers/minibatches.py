"""Training on minibatches: what momentum does to the step-size limit, and the floor."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import Panel
from droplab.plots.view import follow
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting, menu, slider
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.gathering import long_run
from droplab.widgets.machinery.scales import KEEP, Scales, round_numbers, rounded

_MOMENTA = [*(k / 20 for k in range(20)), 0.97, 0.99]
_HEAVY = 0.9  #: the usual momentum, which the presets use
_USUAL_BATCH = 32  #: Keras's default
_SAME_LIMIT = 0.005  #: a smaller relative change of the largest step size does not show
MOST_INPUTS = 5000  #: of one step; with more, a slider would wait for the single runs


def minibatches(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """The largest stable step size against momentum, the floor, and the masks' share of it.

    Controls: `p`, `alpha`, `batch`, `momentum` and `scheme`.

    >>> data = minibatches(scheme="shared", batch=12, momentum=0.9).dataset
    >>> round(data.alpha_critical.item(), 3)
    0.445
    """
    scales = batch_scales(problem)
    scales.controls["momentum"] = slider("momentum m", _MOMENTA, 0.8)
    kinds = {"a mask per row": "per_row", "one shared mask": "shared"}
    scales.controls["scheme"] = menu("masks", kinds, "per_row")
    if scales.large:
        scales.fixed["momenta"] = [0, 0.3, 0.6, 0.8, 0.9, 0.97, 0.99]
        scales.fixed["steps"] = range(0, 97, 8)
    else:
        scales.fixed["momenta"] = _MOMENTA
        scales.fixed["steps"] = range(0, 201, 2)
    presets = _presets(scales)
    return scales.explorer(
        Minibatches, presets, settings, limits=limits_against_momentum, dataset=runs_on_batches
    )


def _presets(scales: Scales) -> Presets:
    n = scales.problem.n
    # Without noise, momentum nearly doubles the limit, so half as much again is safe.
    noiseless_limit = dl.stability(scales.problem, 1.0).alpha_critical.item()
    rescued = rounded(1.5 * noiseless_limit)
    presets: Presets = {
        "Masks alone": {"batch": n},
        "Batch alone": {"p": 1.0},
        "Momentum rescues a step": {"p": 1.0, "batch": n, "momentum": _HEAVY, "alpha": rescued},
    }
    batch = scales.controls["batch"].value
    heavy_limit = _critical(scales.problem, dl.SGD(batch, momentum=_HEAVY))
    has_room_for_a_round_step = 1.3 * heavy_limit < scales.critical
    if has_room_for_a_round_step:
        presets["Momentum ruins a step"] = {
            "p": KEEP,
            "batch": batch,
            "momentum": _HEAVY,
            "scheme": "per_row",
            "alpha": rounded(np.sqrt(heavy_limit * scales.critical)),
        }
    return presets


def pair_in_rows() -> dl.Problem:
    """The Gram matrix of `two_features`, spread over twelve rows that no line fits."""
    angles = np.arange(12) * np.pi / 6
    lag = np.pi / 3  # two waves have the cosine of their lag as correlation
    X = np.column_stack([np.cos(angles), np.cos(angles - lag)]) / np.sqrt(6)
    return dl.Problem(X, X @ [2, 1] + 0.5 * np.cos(2 * angles))


def batch_scales(problem: dl.Problem | None) -> Scales:
    """Sliders for the step size and the batch, which starts at 32 or up to a third of the rows."""
    scales = Scales(problem, pair_in_rows)
    n = scales.problem.n
    doublings = [2**power for power in range(n.bit_length()) if 2**power < n]
    small_enough = [size for size in doublings if size <= min(_USUAL_BATCH, n / 3)]
    batch = max(small_enough, default=1)
    scales.critical = _critical(scales.problem, dl.SGD(batch))
    alphas = round_numbers(scales.critical / 300, 3 * scales.limits.alpha_mean.item())
    scales.controls["alpha"] = slider("step size α", alphas, scales.alpha(0.1))
    scales.controls["batch"] = slider("batch size b", [*doublings, n], batch)
    return scales


def _critical(problem: dl.Problem, sgd: dl.SGD) -> float:
    return dl.stability(problem, KEEP, scheme="per_row", optimizer=sgd).alpha_critical.item()


def limits_against_momentum(
    problem: dl.Problem, p: float, batch: int, scheme: str, momenta: Sequence[float]
) -> xr.Dataset:
    edges = dl.stability(problem, p, scheme=scheme, optimizer=dl.SGD(batch, momenta))
    curves = {"critical_steps": edges.alpha_critical, "mean_steps": edges.alpha_mean}
    return xr.Dataset(curves).rename(momentum="momenta")


def runs_on_batches(
    problem: dl.Problem,
    p: float,
    alpha: float,
    batch: int,
    momentum: float,
    scheme: str,
    steps: Sequence[int],
    limits: xr.Dataset,
) -> xr.Dataset:
    sgd = dl.SGD(batch, momentum)
    exact = dl.moments(problem, p, alpha, steps, scheme=scheme, optimizer=sgd)
    limit = long_run(problem, p, alpha, scheme=scheme, optimizer=sgd)
    results = {
        "floor": limit.floor,
        "mask_floor": np.trace(limit.mask_cov),
        "excess_floor": limit.excess_error,
        "mask_excess_floor": p**2 * np.vdot(problem.gram, limit.mask_cov) / problem.n,
        **thresholds(problem, p, alpha, scheme, sgd),
    }
    if batch * problem.d <= MOST_INPUTS:
        run = dl.simulate(problem, p, alpha, steps, seeds=4, scheme=scheme, optimizer=sgd)
        results["sq_error"] = run.sq_error
    return exact.assign({**results, **limits})


def thresholds(
    problem: dl.Problem, p: float, alpha: float, scheme: str, sgd: dl.SGD
) -> dict[str, float | str]:
    """The two limits and which of them `alpha` has passed, without the slow search for rates."""
    edges = dl.stability(problem, p, scheme=scheme, optimizer=sgd)
    critical = edges.alpha_critical.item()
    mean = edges.alpha_mean.item()
    if alpha >= mean:
        regime = "mean_diverges"
    elif alpha >= critical:
        regime = "variance_diverges"
    else:
        regime = "converges"
    return {"alpha_critical": critical, "alpha_mean": mean, "regime": regime}


class Limits(Outcome):
    scheme: str
    momentum: float
    momenta: Array
    critical_steps: Array
    mean_steps: Array
    mask_floor: float
    excess_floor: float
    mask_excess_floor: float

    @property
    def plain_limit(self) -> float:
        """The largest stable step size without momentum."""
        return self.critical_steps[0]

    @property
    def masks_shares(self) -> Array:
        """Of the floor and of the prediction floor, rounded so that none and all are exact."""
        shares = [self.mask_floor / self.floor_of(), self.mask_excess_floor / self.excess_floor]
        return np.abs(shares).round(4)


class Minibatches(Plot[Limits]):
    reads = Limits
    panels = (
        ("", "momentum $m$", r"step size $\alpha$"),
        ("", "step $k$", r"coefficients' error $\|\tilde\beta_k - \tilde\beta\|^2$"),
        ("Whose noise?", "", ""),
    )
    alt = (
        "The stable step sizes against momentum, the error of training at one chosen point, and "
        "the shares of its floor."
    )
    height = 4.5
    widths = (1, 1, 0.5)
    legend_columns = (1, 1, 1)

    def frame(self, v: Limits, *axes: Panel) -> None:
        diagram, _, shares = axes
        diagram.set_xlim(0, v.momenta[-1])
        shares.set(xlim=(-0.5, 1.5), ylim=(0, 1))
        shares.set_xticks([0, 1], ["floor", "prediction\nfloor"])
        shares.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        shares.xaxis.grid(False)

    def draw(self, v: Limits, *axes: Panel) -> None:
        diagram, errors, shares = axes
        m.titles([diagram, errors], _effect_of_momentum(v), _ending(v))
        self._draw_diagram(diagram, v)
        self._draw_errors(errors, v)
        self._draw_shares(shares, v)

    @staticmethod
    def _draw_diagram(ax: Panel, v: Limits) -> None:
        critical, mean = v.critical_steps, v.mean_steps
        follow(ax.yaxis, 0, 1.1 * v.alpha, 1.3 * critical.max(), base=0)
        m.band(ax, v.momenta, 0, critical, "ols", "both converge", alpha=0.13)
        if (critical < mean).any():
            m.band(ax, v.momenta, critical, mean, "amber", "variance diverges", alpha=0.35)
        m.band(ax, v.momenta, mean, np.inf, "bound", "mean diverges", alpha=0.2)
        m.line(ax, v.momenta, critical, "theory", r"$\alpha_\mathrm{critical}$")
        m.level(ax, v.plain_limit, "theory", "without momentum", ls=":", lw=1)
        m.point(ax, v.momentum, v.alpha, "truth", marker="o", ms=10, mew=1.5, clip_on=False)

    @staticmethod
    def _draw_errors(ax: Panel, v: Limits) -> None:
        room_for_single_runs = v.floor_of() / 10
        m.follow_decay(ax, v.step, v.mse, room_for_single_runs, depth=5)
        if hasattr(v, "sq_error"):
            m.threads(ax, v.step, v.sq_error, "iterates", "single runs")
        m.line(ax, v.step, v.mse, "theory", "exact mean", zorder=3)
        m.level(ax, v.floor_of(), "target", m.FLOOR)

    @staticmethod
    def _draw_shares(ax: Panel, v: Limits) -> None:
        if not v.has_floor():
            m.write(ax, 0.5, 0.75, "no floor\nto divide")
            return
        for place, share in enumerate(v.masks_shares):
            sides = [place - 0.3, place + 0.3]
            m.band(ax, sides, share, 1, "muted", "batch", alpha=0.5)
            m.band(ax, sides, 0, share, "per_row", "masks", alpha=0.9)

    def describe(self, v: Limits) -> str:
        stable = f"Step sizes below {m.safely(v.alpha_critical)} are stable"
        if v.momentum:
            stable += f", against {m.safely(v.plain_limit)} without momentum"
        return (
            f"{v.setting()}, {v.rows()}, with momentum {v.momentum:g}, {_fate(v)}. "
            f"{stable}. {_in_pytorch(v)}"
        )


def _effect_of_momentum(v: Limits) -> str:
    gain = v.alpha_critical / v.plain_limit
    if abs(gain - 1) < _SAME_LIMIT:
        return "Which step sizes converge"
    if gain > 1:
        return "This momentum widens the stable range"
    return "This momentum narrows the stable range"


def _ending(v: Limits) -> str:
    if v.failure():
        return v.failure()
    if not v.has_floor():
        return "There is no floor"
    has_one_source = v.batch == v.n or v.p == 1
    part = "all" if has_one_source else "most"
    if v.mask_floor > v.floor_of() / 2:
        return f"The masks make {part} of this floor"
    return f"The batch makes {part} of this floor"


def _fate(v: Limits) -> str:
    if v.failure():
        return v.too_large(v.mse)
    if not v.has_floor():
        return "nothing kicks a run at the target, so the error tends to 0"
    of_floor, of_prediction_floor = map(m.percent, v.masks_shares)
    return (
        f"the coefficients' squared error tends to {m.number(v.floor_of())}. The masks make "
        f"{of_floor} of that floor, and {of_prediction_floor} of the prediction floor"
    )


def _in_pytorch(v: Limits) -> str:
    if v.scheme == "shared" and v.p < 1:
        return "PyTorch's nn.Dropout draws a mask per row, so this does not apply to it."
    _, largest_lr = dl.to_framework(v.p, v.alpha_critical, v.n)
    return (
        f"In PyTorch this is {v.framework_setting()}, and with batches drawn afresh any "
        f"learning rate below {m.safely(largest_lr)} is stable."
    )
