"""Training on minibatches: what momentum does to the step-size limit, and weight decay's floor."""

from typing import Any

import numpy as np

from droplab.plots import marks as m
from droplab.plots.outcome import ROUNDING, failure, floor_of, has_floor, too_large
from droplab.plots.plot import Plot, Values
from droplab.plots.view import follow, plain_ticks


def _batch(v: Values) -> str:
    return "on the full batch" if v.batch == v.n else f"on {v.batch:,} of {v.n:,} rows at a time"


def _framework(v: Values) -> str:
    return f"In PyTorch this is {m.framework_setting(v)}"


class Minibatches(Plot):
    panels = (
        ("", "momentum $m$", r"step size $\alpha$"),
        ("", "step $k$", r"$\|\tilde\beta_k - \tilde\beta\|^2$"),
    )
    alt = "The stable step sizes against momentum, and the error of training at one chosen point."
    height = 4.5

    def frame(self, v: Values, *axes: Any) -> None:
        axes[0].set_xlim(0, v.momenta[-1])

    def draw(self, v: Values, *axes: Any) -> None:
        diagram, errors = axes
        m.titles(axes, self._effect(v), failure(v) or self._ending(v))
        critical, mean = v.critical_steps, v.mean_steps
        follow(diagram.yaxis, 0, 1.1 * v.alpha, 1.3 * critical.max(), base=0)
        lags = "variance diverges" * bool((critical < mean).any())
        m.band(diagram, v.momenta, 0, critical, "ols", "both converge", alpha=0.13)
        m.band(diagram, v.momenta, critical, mean, "amber", lags, alpha=0.35)
        m.band(diagram, v.momenta, mean, np.inf, "bound", "mean diverges", alpha=0.2)
        m.line(diagram, v.momenta, critical, "theory", r"$\alpha_\mathrm{critical}$")
        m.level(diagram, critical[0], "theory", "without momentum", ls=":", lw=1)
        m.point(diagram, v.momentum, v.alpha, "truth", marker="o", ms=10, mew=1.5, clip_on=False)

        full = v.full_batch_floor if self._masks_leave_a_floor(v) and v.batch < v.n else np.nan
        m.follow_decay(errors, v, v.mse, floor_of(v) / 10, full, depth=5)
        if hasattr(v, "sq_error"):
            m.threads(errors, v.step, v.sq_error, "iterates", "single runs")
        m.line(errors, v.step, v.mse, "theory", "their exact mean", zorder=3)
        m.level(errors, floor_of(v), "target", "floor")
        m.level(errors, full, "per_row", "floor with the full batch")

    @staticmethod
    def _effect(v: Values) -> str:
        gain = v.alpha_critical / v.critical_steps[0]
        if abs(gain - 1) < 0.005:
            return "Which step sizes converge"
        return f"This momentum {'widens' if gain > 1 else 'narrows'} the stable range"

    @staticmethod
    def _masks_leave_a_floor(v: Values) -> bool:
        return has_floor(v) and v.full_batch_floor > ROUNDING * v.mse[0]

    @staticmethod
    def _ending(v: Values) -> str:
        if not has_floor(v):
            return "There is no floor"
        if v.batch == v.n:
            return "The masks alone make this floor"
        return "The batch alone makes this floor" if v.p == 1 else "Masks and batches make a floor"

    def describe(self, v: Values) -> str:
        if failure(v):
            fate = too_large(v, v.mse)
        elif has_floor(v):
            fate = f"the error tends to {m.number(v.floor)}"
            full = m.number(v.full_batch_floor * self._masks_leave_a_floor(v))
            fate += f", against {full} with the full batch" * bool(v.batch < v.n)
        else:
            fate = "nothing kicks a run at the target, so the error tends to 0"
        plain = f", against {v.critical_steps[0]:.3g} without momentum" * bool(v.momentum)
        return (
            f"{m.setting(v)}, {_batch(v)}, with momentum {v.momentum:g}, {fate}. Step sizes below "
            f"{v.alpha_critical:.3g} are stable{plain}. {_framework(v)}."
        )


class Contest(Plot):
    panels = (("", "step $k$", "excess prediction error"), ("", "batch size $b$", "its floor"))
    alt = "The excess prediction error of dropout and of weight decay, and their floors by batch."
    _METHODS = (("iterates", "dropout"), ("ridge", "weight decay"))

    def frame(self, v: Values, *axes: Any) -> None:
        errors, floors = axes
        errors.set_xscale("log")
        plain_ticks(errors.xaxis)
        floors.set(xscale="log", yscale="log", xlim=(0.8, 1.25 * max(v.n, 2)))
        small = v.batches[v.batches <= v.n / 2]
        ticks = [*small[:: 1 + len(small) // 5], v.n]
        floors.set_xticks(ticks, [f"{b:,}" for b in ticks])
        floors.minorticks_off()

    def draw(self, v: Values, *axes: Any) -> None:
        errors, floors = axes
        left = "One mean path, two ways to follow it" if v.same_path else "Each has its own target"
        m.titles(axes, left, self._verdict(v))
        curves = v.floors * (v.floors > ROUNDING * v.mse[:, :1])
        levels = [floor_of(v, row) for row in (0, 1)]
        m.follow_decay(errors, v, *v.mse, *(level / 5 for level in levels))
        # The plunge over the last few rows is not followed, as it would squash the rest.
        ends = (v.batches <= 0.75 * v.n) | (v.batches == v.n)
        shown = np.r_[curves[:, ends].ravel(), levels]
        shown = shown[(shown > 0) & (shown < np.inf)]
        follow(floors.yaxis, shown / 5, shown if shown.size else v.mse[0, 0] * np.r_[1, 0.01])
        if np.isinf(curves).all():
            m.announce(floors, "no batch size is stable", 0.5)
        m.upright(floors, v.batch)
        for row, (role, name) in enumerate(self._METHODS):
            width, size = (3.2, 10) if row == 0 else (1.8, 7)  # so that neither hides the other
            m.line(errors, v.step, v.mse[row], role, name, lw=width)
            m.level(errors, levels[row], role, lw=0.8, zorder=1)
            m.line(floors, v.batches, curves[row], role, name, lw=width)
            here = np.inf if failure(v, row) else np.nan_to_num(levels[row])
            m.point(floors, v.batch, here, role, marker="o", ms=size)

    @staticmethod
    def _verdict(v: Values) -> str:
        fails, floors = ([bool(test(v, row)) for row in (0, 1)] for test in (failure, has_floor))
        if any(fails):
            if failure(v, 0) == failure(v, 1):
                return f"For both, {failure(v, 0)}"
            survivor = (
                "Neither" if all(fails) else f"Only {'weight decay' if fails[0] else 'dropout'}"
            )
            return f"{survivor} converges here"
        if not all(floors):
            sole = "Only dropout" if floors[0] else "Only weight decay" if floors[1] else "Neither"
            return f"{sole} has a floor here"
        if m.coincide(*v.floor):
            return "The floors are equal here"
        return (
            f"{'Weight decay' if v.floor[1] < v.floor[0] else 'Dropout'} has the lower floor here"
        )

    def describe(self, v: Values) -> str:
        dropout, decay = (
            too_large(v, v.mse[row], row)
            or f"the excess error tends to {m.number(v.floor[row] * has_floor(v, row))}"
            for row in (0, 1)
        )
        if not failure(v, 0):
            decay = decay.replace("the excess error", "it")
        start = f"{m.setting(v)}, {_batch(v)}"
        if v.p == 1:
            return f"{start}, neither method regularises, and {dropout}. {_framework(v)}."
        unequal = " No one weight decay suits all these columns, so the two targets differ."
        return (
            f"{start}: under dropout {dropout}, and under weight decay {decay}. {_framework(v)}, "
            f"against weight decay {v.weight_decay:.3g}.{unequal * (not v.same_path)}"
        )
