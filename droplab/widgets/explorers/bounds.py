"""How near the paper's bounds come to the exact values."""

from collections.abc import Sequence
from dataclasses import dataclass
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
_ROWS = np.arange(len(RESULTS))
_IS_LOWER = np.isin(list(RESULTS), ["contraction", "excess"])
#: A value that has fallen to this share of its start is lost in rounding error, and shown as 0.
_ROUNDING = 1e-12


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


@dataclass(frozen=True)
class Sides:
    """Both sides of all seven inequalities, with a row for each."""

    value: Array  #: at every step
    bound: Array  #: at every step
    slack: Array  #: the factor between the two, at the chosen step


def _sides(v: Inequalities) -> Sides:
    # Lemma 1 is shown as a gap to 1, which a logarithmic axis can resolve.
    is_gap = (v.result == "contraction")[:, None]
    value = np.where(is_gap, 1 - v.value, v.value)
    bound = np.where(is_gap, 1 - v.bound, v.bound)
    is_lost = np.abs(value) < _ROUNDING * np.abs(value[:, :1])
    value = np.where(is_lost, 0, value)
    slack = np.where(_IS_LOWER[:, None], value / bound, bound / value)
    return Sides(value, bound, slack[:, v.k])


class Bounds(Plot[Inequalities]):
    reads = Inequalities
    alt = "One published bound beside the exact value, and the slack of all seven."

    def __init__(self, data: xr.Dataset, result: str = "second_moment") -> None:
        self._row = list(RESULTS).index(result)
        self._result = RESULTS[result]
        self.panels = (
            ("", "step $k$", self._result.formula),
            ("How far off each bound is", "factor between bound and value at $k$", ""),
        )
        super().__init__(data)

    def frame(self, v: Inequalities, *axes: Panel) -> None:
        slacks = axes[1]
        slacks.set(xscale="log", xlim=(0.2, 1e9), ylim=(6.6, -0.6))
        plain_ticks(slacks.xaxis)
        slacks.set_xticks([1, 1e2, 1e4, 1e6, 1e8])
        names = [result.name.replace("Lemma 1", "Lemma 1's gap") for result in RESULTS.values()]
        slacks.set_yticks(_ROWS, names)
        m.band(slacks, slacks.get_xlim(), self._row - 0.45, self._row + 0.45, "iterates")

    def draw(self, v: Inequalities, *axes: Panel) -> None:
        curves, slacks = axes
        sides = _sides(v)
        self._draw_chosen(curves, v, sides)
        _draw_slacks(slacks, v, sides)

    def _draw_chosen(self, ax: Panel, v: Inequalities, sides: Sides) -> None:
        name = self._result.name
        if not v.applies[self._row].any():
            m.titles([ax], f"{name} does not apply here")
        elif _IS_LOWER[self._row]:
            m.titles([ax], f"{name}: a lower bound")
        else:
            m.titles([ax], f"{name}: an upper bound")

        value = _unless_all_infinite(sides.value[self._row])
        bound = _unless_all_infinite(sides.bound[self._row])
        m.follow_decay(ax, v.step, value, bound, depth=10)
        m.cursor(ax, v, value, label="exact value")
        m.line(ax, v.step, bound, "bound", "published bound", ls="--", lw=1.6)
        if v.failure() and v.result[self._row] != "simplified":  # which has thresholds of its own
            is_empty = np.isnan(value).all()
            m.announce(ax, v.failure(), height=0.5 if is_empty else 0.08)

    def describe(self, v: Inequalities) -> str:
        edges = {"talk": m.safely(v.alpha_talk), "theorem": m.safely(v.alpha_theorem)}
        needs = f"{self._result.name} needs {self._result.condition.format(**edges)}."
        sentence = f"{needs} {v.setting()} {self._finding(v)}."
        if v.failure():
            sentence += f" In the paper's scheme {v.failure()}."
        return sentence

    def _finding(self, v: Inequalities) -> str:
        sides = _sides(v)
        value = sides.value[self._row, v.k]
        bound = sides.bound[self._row, v.k]
        holds = "holds" if v.holds[self._row, v.k] else "fails"
        if v.applies[self._row, v.k]:
            found = _side_by_side(value, bound, sides.slack[self._row])
            return f"it applies and {holds}: at step {v.now} {found}"
        if np.isfinite([value, bound]).all():
            return f"it promises nothing at step {v.now}, where its inequality {holds}"
        return f"it promises nothing at step {v.now}, where {_no_factor(value, bound)}"


def _unless_all_infinite(curve: Array) -> Array:
    """NaN draws nothing and leaves the legend, where infinity would be flagged at the edge."""
    return np.where(np.isfinite(curve).any(), curve, np.nan)


def _draw_slacks(ax: Panel, v: Inequalities, sides: Sides) -> None:
    has_factor = (sides.slack > 0) & (sides.slack < np.inf)
    factors = np.where(has_factor, sides.slack, np.nan)
    # One line for all the stems, each from 1 to its factor, with NaN to lift the pen.
    stems = [end for factor in factors for end in (1, factor, np.nan)]
    m.line(ax, stems, _ROWS.repeat(3), "muted", lw=1.2)

    applies = v.applies[:, v.k]
    hollow = {"mfc": "white", "mec": COLORS["bound"], "ms": 7}
    m.point(ax, np.where(applies, factors, np.nan), _ROWS, "bound", "applies", ms=9)
    m.point(ax, np.where(applies, np.nan, factors), _ROWS, "bound", "conditions not met", **hollow)
    for row in _ROWS[~has_factor]:
        reason = _no_factor(sides.value[row, v.k], sides.bound[row, v.k])
        m.write(ax, 1, row, reason, "muted", ha="left")


def _side_by_side(value: float, bound: float, factor: float) -> str:
    if value == 0:
        return _no_factor(value, bound)
    both = f"the bound is {m.number(bound)} and the exact value {m.number(value)}"
    if 1 <= factor < 1 / _ROUNDING:
        return f"{both}, a factor of {m.number(factor)} apart"
    return both


def _no_factor(value: float, bound: float) -> str:
    """Why no factor lies between a value and its bound."""
    for name, side in (("value", value), ("bound", bound)):
        if not np.isfinite(side):
            return f"there is no finite {name}"
    if value == 0:
        return "the value is 0, to rounding"
    return "the bound is 0" if bound == 0 else "the signs differ"
