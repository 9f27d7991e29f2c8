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


def minibatches(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """The largest stable step size against momentum, the floor, and the masks' share of it.

    Controls: `p`, `alpha`, `batch`, `momentum` and `scheme`.

    >>> data = minibatches(scheme="shared", batch=12, momentum=0.9).dataset
    >>> round(data.alpha_critical.item(), 3)
    0.445
    """
    scales = batch_scales(problem)
    n, batch = scales.problem.n, scales.controls["batch"].value
    momenta = [*(k / 20 for k in range(20)), 0.97, 0.99]
    scales.controls["momentum"] = slider("momentum m", momenta, 0.8)
    kinds = {"a mask per row": "per_row", "one shared mask": "shared"}
    scales.controls["scheme"] = menu("masks", kinds, "per_row")
    scales.fixed["momenta"] = [0, 0.3, 0.6, 0.8, 0.9, 0.97, 0.99] if scales.large else momenta
    scales.fixed["steps"] = range(0, 97, 8) if scales.large else range(0, 201, 2)

    quiet = {"p": 1.0, "batch": n, "momentum": 0.9}
    noisy = {"p": KEEP, "batch": batch, "momentum": 0.9, "scheme": "per_row"}
    plain = dl.stability(scales.problem, 1.0).alpha_critical.item()
    heavy = _critical(scales.problem, dl.SGD(batch, momentum=0.9))
    presets: Presets = {
        "Masks alone": {"batch": n},
        "Batch alone": {"p": 1.0},
        "Momentum rescues a step": quiet | {"alpha": rounded(1.5 * plain)},
    }
    if 1.3 * heavy < scales.critical:
        between = rounded(np.sqrt(heavy * scales.critical))
        presets["Momentum ruins a step"] = noisy | {"alpha": between}
    return scales.explorer(
        Minibatches, presets, settings, limits=limits_against_momentum, dataset=runs_on_batches
    )


def pair_in_rows() -> dl.Problem:
    """The Gram matrix of `two_features`, spread over twelve rows that no line fits."""
    angles = np.arange(12) * np.pi / 6
    X = np.cos(np.c_[angles, angles - np.pi / 3]) / np.sqrt(6)
    return dl.Problem(X, X @ [2, 1] + 0.5 * np.cos(2 * angles))


def batch_scales(problem: dl.Problem | None) -> Scales:
    """Sliders for the step size and the batch, which starts at 32 or up to a third of the rows."""
    scales = Scales(problem, pair_in_rows)
    n = scales.problem.n
    doublings = [2**power for power in range((n - 1).bit_length())]
    batch = max(size for size in [1, *doublings] if size <= min(32, max(n / 3, 1)))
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
    if batch * problem.d <= 5000:  # beyond that, the slider would wait for the runs
        run = dl.simulate(problem, p, alpha, steps, 4, scheme=scheme, optimizer=sgd)
        results["sq_error"] = run.sq_error
    return exact.assign({**results, **limits})


def thresholds(
    problem: dl.Problem, p: float, alpha: float, scheme: str, sgd: dl.SGD
) -> dict[str, float | str]:
    """The two limits and which of them `alpha` has passed, without the slow search for rates."""
    edges = dl.stability(problem, p, scheme=scheme, optimizer=sgd)
    critical, mean = edges.alpha_critical.item(), edges.alpha_mean.item()
    regime = "variance_diverges" if alpha >= critical else "converges"
    if alpha >= mean:
        regime = "mean_diverges"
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


class Minibatches(Plot[Limits]):
    reads = Limits
    panels = (
        ("", "momentum $m$", r"step size $\alpha$"),
        ("", "step $k$", r"coefficients' error $\|\tilde\beta_k - \tilde\beta\|^2$"),
    )
    alt = "The stable step sizes against momentum, and the error of training at one chosen point."
    height = 4.5

    def frame(self, v: Limits, *axes: Panel) -> None:
        axes[0].set_xlim(0, v.momenta[-1])

    def draw(self, v: Limits, *axes: Panel) -> None:
        diagram, errors = axes
        m.titles(axes, self._effect(v), v.failure() or self._ending(v))
        critical, mean = v.critical_steps, v.mean_steps
        follow(diagram.yaxis, 0, 1.1 * v.alpha, 1.3 * critical.max(), base=0)
        lags = "variance diverges" if (critical < mean).any() else ""
        m.band(diagram, v.momenta, 0, critical, "ols", "both converge", alpha=0.13)
        m.band(diagram, v.momenta, critical, mean, "amber", lags, alpha=0.35)
        m.band(diagram, v.momenta, mean, np.inf, "bound", "mean diverges", alpha=0.2)
        m.line(diagram, v.momenta, critical, "theory", r"$\alpha_\mathrm{critical}$")
        m.level(diagram, critical[0], "theory", "without momentum", ls=":", lw=1)
        m.point(diagram, v.momentum, v.alpha, "truth", marker="o", ms=10, mew=1.5, clip_on=False)

        m.follow_decay(errors, v.step, v.mse, v.floor_of() / 10, depth=5)
        if hasattr(v, "sq_error"):
            m.threads(errors, v.step, v.sq_error, "iterates", "single runs")
        m.line(errors, v.step, v.mse, "theory", "their exact mean", zorder=3)
        m.level(errors, v.floor_of(), "target", "floor")
        if v.has_floor():  # a bar along the foot, since a logarithmic axis would distort a share
            split = 0.04 + 0.92 * v.mask_floor / v.floor_of()
            bar = {"transform": errors.transAxes, "lw": 9, "solid_capstyle": "butt"}
            m.line(errors, [0.04, split], [0.04, 0.04], "per_row", "the masks' share", **bar)
            m.line(errors, [split, 0.96], [0.04, 0.04], "muted", "the batch's share", **bar)

    @staticmethod
    def _effect(v: Limits) -> str:
        gain = v.alpha_critical / v.critical_steps[0]
        if abs(gain - 1) < 0.005:
            return "Which step sizes converge"
        return f"This momentum {'widens' if gain > 1 else 'narrows'} the stable range"

    @staticmethod
    def _ending(v: Limits) -> str:
        if not v.has_floor():
            return "There is no floor"
        source = "masks make" if v.mask_floor > v.floor_of() / 2 else "batch makes"
        part = "all" if v.batch == v.n or v.p == 1 else "most"
        return f"The {source} {part} of this floor"

    def describe(self, v: Limits) -> str:
        if v.failure():
            fate = v.too_large(v.mse)
        elif v.has_floor():
            shares = v.mask_floor / v.floor_of(), v.mask_excess_floor / v.excess_floor
            own, excess = (m.percent(round(abs(share), 4)) for share in shares)
            fate = (
                f"the coefficients' squared error tends to {m.number(v.floor_of())}. The masks "
                f"make {own} of that, and {excess} of the excess prediction error"
            )
        else:
            fate = "nothing kicks a run at the target, so the error tends to 0"
        plain = f", against {m.safely(v.critical_steps[0])} without momentum" if v.momentum else ""
        _, largest = dl.to_framework(v.p, v.alpha_critical, v.n)
        in_pytorch = (
            f"In PyTorch this is {v.framework_setting()}, and with batches drawn afresh any "
            f"learning rate below {m.safely(largest)} is stable."
        )
        if v.scheme == "shared" and v.p < 1:
            in_pytorch = "PyTorch's nn.Dropout draws a mask per row, so this does not apply to it."
        return (
            f"{v.setting()}, {v.rows()}, with momentum {v.momentum:g}, {fate}. Step sizes below "
            f"{m.safely(v.alpha_critical)} are stable{plain}. {in_pytorch}"
        )
