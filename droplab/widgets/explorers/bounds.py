"""How near the paper's bounds come to the exact values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.outcome import Outcome
from droplab.plots.plot import Plot
from droplab.plots.style import COLORS, Panel
from droplab.plots.view import plain_ticks
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting, menu
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.scales import KEEP, Scales, model_pair, rounded


class Result(NamedTuple):
    name: str
    subject: str
    formula: str
    condition: str


_FIRST = "a step size below {talk}"
_SECOND = "a step size below {theorem}"
_GAP = "Its upper bound on ‖M‖ is given here as a lower bound on the gap 1 − ‖M‖"
RESULTS = {
    "mean": Result("Proposition", "mean error", r"$\|\mathbb{E}\,e_k\|$", _FIRST),
    "contraction": Result("Lemma 1", "contraction", r"gap $1 - \|M\|$", f"{_FIRST}. {_GAP}"),
    "remainder": Result("Lemma 4", "remainder", r"$\|\rho_k\|$", _FIRST),
    "second_moment": Result("Theorem 5", "distance to V", r"$\|A_k - V\|$", f"k ≥ 1 and {_SECOND}"),
    "excess": Result(
        "Theorem 7",
        "excess variance",
        r"$\lambda_{\min}(V)$",
        f"a random Y, correlated features and {_SECOND}",
    ),
    "averaging": Result(
        "Theorem 8",
        "average's error",
        "norm of the second moment",
        f"k ≥ 1, p < 1 and {_SECOND}",
    ),
    "simplified": Result(
        "Theorem 10",
        "simplified scheme",
        r"$\|A_k\|$",
        "an invertible 𝕏 and a step size up to both {talk} and λmin(𝕏)/‖𝕏‖²",
    ),
}


def bounds(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """One of the paper's inequalities beside the exact value, and the slack of all seven.

    Controls: `p`, `alpha`, `step` and `result`, named as in :func:`droplab.bounds`.

    >>> bool(bounds(result="averaging").dataset.holds.sel(step=100).all())
    True
    """
    scales = Scales(problem, model_pair)
    theorem = scales.limits.alpha_theorem.item()
    scales.descent(share=0.6 * theorem / scales.critical, time=6)
    names = {f"{result.name}: {result.subject}": key for key, result in RESULTS.items()}
    scales.controls["result"] = menu("result", names, "second_moment")
    presets: Presets = {
        "Edge of the theorem": {"p": KEEP, "alpha": rounded(0.9 * theorem)},
        # Early on, since at this step size most values are soon lost in rounding error.
        "Past the theorem": {
            "p": KEEP,
            "alpha": scales.alpha(0.35),
            "step": scales.stops[10],
        },
        "Little dropout": {"p": 0.95},
        "Too large a step": scales.usual_presets()["Too large a step"],
    }
    return scales.explorer(Bounds, presets, settings, history=bounds_and_thresholds)


def bounds_and_thresholds(
    problem: dl.Problem, p: float, alpha: float, steps: Sequence[int]
) -> xr.Dataset:
    table = dl.bounds(problem, p, alpha, steps)
    return xr.merge([table, dl.stability(problem, p, alpha)], compat="override")


class Inequalities(Outcome):
    result: NDArray[np.str_]
    value: Array
    bound: Array
    applies: NDArray[np.bool_]
    holds: NDArray[np.bool_]


class Bounds(Plot[Inequalities]):
    reads = Inequalities
    alt = "One published bound beside the exact value, and the slack of all seven."
    _IS_LOWER = np.isin(list(RESULTS), ["contraction", "excess"])

    def __init__(self, data: xr.Dataset, result: str = "second_moment") -> None:
        self._row, self._result = list(RESULTS).index(result), RESULTS[result]
        self.panels = (
            ("", "step $k$", self._result.formula),
            ("How far off each bound is", "factor between bound and value at $k$", ""),
        )
        super().__init__(data)

    def _sides(self, v: Inequalities) -> tuple[Array, Array, Array]:
        """Every value, bound and slack at step k. A value lost in rounding error becomes 0.

        Lemma 1 is shown as a gap to 1, which a logarithmic axis can resolve.
        """
        is_gap = (v.result == "contraction")[:, None]
        value, bound = (np.where(is_gap, 1 - side, side) for side in (v.value, v.bound))
        value = np.where(np.abs(value) < 1e-12 * np.abs(value[:, :1]), 0, value)
        return value, bound, np.where(self._IS_LOWER[:, None], value / bound, bound / value)[:, v.k]

    def frame(self, v: Inequalities, *axes: Panel) -> None:
        slacks = axes[1]
        slacks.set(xscale="log", xlim=(0.2, 1e9), ylim=(6.6, -0.6))
        plain_ticks(slacks.xaxis)
        slacks.set_xticks(10.0 ** np.r_[0:9:2])
        slacks.set_yticks(
            range(7), [r.name.replace("Lemma 1", "Lemma 1's gap") for r in RESULTS.values()]
        )
        m.band(slacks, slacks.get_xlim(), self._row - 0.45, self._row + 0.45, "iterates")

    def draw(self, v: Inequalities, *axes: Panel) -> None:
        curves, slacks = axes
        (values, bounds, slack), name = self._sides(v), self._result.name
        sides = values[self._row], bounds[self._row]
        value, bound = (np.where(np.isfinite(side).any(), side, np.nan) for side in sides)
        side = "a lower" if self._IS_LOWER[self._row] else "an upper"
        applies = v.applies[self._row].any()
        m.titles([curves], f"{name}: {side} bound" if applies else f"{name} does not apply here")
        m.follow_decay(curves, v.step, value, bound, depth=10)
        m.cursor(curves, v, value, label="exact value")
        m.line(curves, v.step, bound, "bound", "published bound", ls="--", lw=1.6)
        if v.failure() and v.result[self._row] != "simplified":  # which has thresholds of its own
            m.announce(curves, v.failure(), 0.5 if np.isnan(value).all() else 0.08)

        rows, is_shown = np.arange(7), (slack > 0) & (slack < np.inf)
        shown = np.where(is_shown, slack, np.nan)
        stems = np.c_[np.ones(7), shown, np.full(7, np.nan)].ravel()
        m.line(slacks, stems, rows.repeat(3), "muted", lw=1.2)
        met = v.applies[:, v.k]
        m.point(slacks, np.where(met, shown, np.nan), rows, "bound", "applies", ms=9)
        hollow = {"mfc": "white", "mec": COLORS["bound"], "ms": 7}
        m.point(slacks, np.where(met, np.nan, shown), rows, "bound", "conditions not met", **hollow)
        for row in rows[~is_shown]:
            m.write(
                slacks, 1, row, _no_factor(values[row, v.k], bounds[row, v.k]), "muted", ha="left"
            )

    def describe(self, v: Inequalities) -> str:
        values, bounds, slack = self._sides(v)
        value, bound, factor = values[self._row, v.k], bounds[self._row, v.k], slack[self._row]
        edges = {"talk": m.safely(v.alpha_talk), "theorem": m.safely(v.alpha_theorem)}
        start = f"{self._result.name} needs {self._result.condition.format(**edges)}. {v.setting()}"
        holds = "holds" if v.holds[self._row, v.k] else "fails"
        fails = f" In the paper's scheme {v.failure()}." if v.failure() else ""
        found = _no_factor(value, bound)
        if not v.applies[self._row, v.k]:
            found = f"its inequality {holds}" if np.isfinite([value, bound]).all() else found
            return f"{start} it promises nothing at step {v.now}, where {found}.{fails}"
        if value != 0:
            apart = f", a factor of {m.number(factor)} apart" if 1 <= factor < 1e12 else ""
            found = f"the bound is {m.number(bound)} and the exact value {m.number(value)}{apart}"
        return f"{start} it applies and {holds}: at step {v.now} {found}.{fails}"


def _no_factor(value: float, bound: float) -> str:
    """Why no factor lies between a value and its bound."""
    for name, side in (("value", value), ("bound", bound)):
        if not np.isfinite(side):
            return f"there is no finite {name}"
    if value == 0:
        return "the value is 0, to rounding"
    return "the bound is 0" if bound == 0 else "the signs differ"
