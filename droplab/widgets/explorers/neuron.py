"""What averaging over the masks does to one neuron's output."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import droplab as dl
from droplab.plots import marks as m
from droplab.plots.features import FeaturePlot
from droplab.plots.style import Panel
from droplab.plots.values import Values
from droplab.plots.view import follow, span
from droplab.plumbing.arguments import Array
from droplab.widgets.machinery.controls import Presets, Setting, button, menu, slider
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.scales import Scales

_MOST_INPUTS = 10  # every mask is listed, and ten inputs have 1,024
_ROWS_SEARCHED = 1000  # plenty to find a good one among
#: The chosen row's sum over its length. Just above the ReLU's kink, rescaling has most to miss.
_MARGIN = 0.4
_BINS = 30
_WIRE_END = 0.33  # how far from the middle a wire starts, which leaves room for the input's name


def neuron(problem: dl.Problem | None = None, **settings: Setting) -> Explorer:
    """A neuron with and without a mask, and its output over all masks against rescaling by p.

    Its inputs are up to ten entries of one row of X, times their least-squares weights.
    Controls: `p`, `activation` ("linear" or "ReLU") and `seed`, which picks the mask.

    >>> data = neuron(activation="linear").dataset
    >>> bool(np.isclose(data.mean_output, data.rescaled))
    True
    """
    scales = Scales(problem, eight_inputs)
    scales.controls["activation"] = menu("activation", ["linear", "ReLU"], "linear")
    scales.controls["seed"] = slider("mask number", range(100), 0)
    scales.fixed["row"] = _row_near_the_kink(scales.problem)
    presets: Presets = {
        "Linear: exact": {"activation": "linear"},
        "ReLU: approximate": {"activation": "ReLU"},
        "ReLU, heavy dropout": {"activation": "ReLU", "p": 0.3},
    }
    explorer = scales.explorer(
        Neuron, presets, settings, inputs=weighted_inputs, dataset=neuron_outputs
    )
    resample = button("New mask", lambda: explorer.set(seed=explorer.settings["seed"] + 1))
    explorer.shortcuts.children = (resample, *explorer.shortcuts.children)
    return explorer


def eight_inputs() -> dl.Problem:
    return dl.examples.correlated(40, 8, 0.0)


def _row_near_the_kink(problem: dl.Problem) -> int:
    # Least squares is the same at any p, but p = 1 would warn of a singular design.
    weights = dl.estimators(problem, 0.99).ols.values
    inputs = problem.X[:_ROWS_SEARCHED, :_MOST_INPUTS] * weights[:_MOST_INPUTS]
    lengths = np.linalg.norm(inputs, axis=1)
    margins = inputs.sum(axis=1) / np.where(lengths > 0, lengths, 1)
    return int(np.abs(margins - _MARGIN).argmin())


def weighted_inputs(problem: dl.Problem, row: int) -> xr.DataArray:
    inputs = dl.estimators(problem, 1).ols * problem.X[row]
    if problem.has_bias:  # it comes last, and is never masked
        inputs = inputs[:-1]
    return inputs[:_MOST_INPUTS].drop_vars("p")


def neuron_outputs(inputs: xr.DataArray, p: float, activation: str, seed: int) -> xr.Dataset:
    """The output under every mask, under one drawn mask, and with rescaling in their place."""
    d = inputs.size
    masks = np.indices([2] * d).reshape(d, -1).T  # a row of 0s and 1s each; the last keeps all
    kept = np.random.default_rng(seed).random(d) < p
    lowest = 0 if activation == "ReLU" else -np.inf
    output = np.maximum(masks @ inputs.values, lowest)
    chance = np.where(masks, p, 1 - p).prod(axis=1)
    variables = {
        "inputs": inputs,
        "kept": ("feature", kept),
        "output": ("mask", output),
        "chance": ("mask", chance),
        "mean_output": chance @ output,
        "unmasked": output[-1],
        "masked": max(kept @ inputs.values, lowest),
        "rescaled": max(p * inputs.values.sum(), lowest),
    }
    return xr.Dataset(variables, {"p": p, "activation": activation})


class Outputs(Values):
    p: float
    activation: str
    inputs: Array
    kept: NDArray[np.bool_]
    output: Array
    chance: Array
    mean_output: float
    unmasked: float
    masked: float
    rescaled: float


class Neuron(FeaturePlot[Outputs]):
    reads = Outputs
    panels = (
        ("One neuron, without and with a mask", "", ""),
        ("", "the neuron's output", "probability"),
    )
    alt = "A neuron with and without a mask, and the distribution of its output over all masks."

    def frame(self, v: Outputs, *axes: Panel) -> None:
        diagram, outputs = axes
        diagram.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
        diagram.set_axis_off()
        with_margins = np.linspace(1, -1, len(self.features) + 2) * 1.25
        self._heights = with_margins[1:-1]
        for x, text in ((-1, "no mask"), (1, "this mask")):
            m.write(diagram, 1.06 * x, -0.4, text)
        for j, height in enumerate(self._heights):
            m.write(diagram, 0, height, self.short(j, 10))
        least_output = v.inputs.clip(max=0).sum()
        greatest_output = v.inputs.clip(min=0).sum()
        low, high = span([least_output, greatest_output], 0.05)
        self._bin_width = (high - low) / _BINS
        outputs.set_xlim(low, high)
        outputs.locator_params("x", nbins=5)

    def draw(self, v: Outputs, *axes: Panel) -> None:
        diagram, outputs = axes
        self._draw_wires(diagram, v)
        for x, value, role in ((-1, v.unmasked, "muted"), (1, v.masked, "iterates")):
            m.dots(diagram, x, 0, role, ms=42, mfc="white", mew=2, zorder=4)
            text = f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}"
            m.write(diagram, x, 0, text, zorder=5)
        self._draw_histogram(outputs, v)

    def _draw_wires(self, ax: Panel, v: Outputs) -> None:
        """From each input to the whole neuron on the left, and to the masked one on the right."""
        sizes = np.abs(v.inputs)
        widths = 0.8 + 3.5 * sizes / (sizes.max() or 1)
        for y, lw, value, kept in zip(self._heights, widths, v.inputs, v.kept, strict=True):
            role = "theory" if value >= 0 else "amber"
            m.line(ax, [-1, -_WIRE_END], [0, y], role, lw=lw, alpha=0.8)
            if kept:
                m.line(ax, [_WIRE_END, 1], [y, 0], role, lw=lw, alpha=0.8)
            else:
                m.line(ax, [_WIRE_END, 1], [y, 0], "muted", lw=0.8, ls=":")
        # The legend gets lines of its own, since the wires differ in width.
        if v.inputs.max() >= 0:
            m.line(ax, [], [], "theory", "positive input")
        if v.inputs.min() < 0:
            m.line(ax, [], [], "amber", "negative input")
        cuts = np.where(v.kept, np.nan, self._heights)
        across = np.full_like(cuts, _WIRE_END)
        m.dots(ax, across, cuts, "bound", "dropped", marker="x", ms=7, mew=2)

    def _draw_histogram(self, ax: Panel, v: Outputs) -> None:
        bins, bin_of_mask = np.unique(np.round(v.output / self._bin_width), return_inverse=True)
        heights = np.bincount(bin_of_mask, v.chance)
        verb = "gives" if _is_exact(v) else "misses"
        m.titles([ax], f"Rescaling by $p$ {verb} the mean")
        follow(ax.yaxis, 0, heights, 0.25, base=0)
        # All the bars are one polygon, with four corners each, which is quick to draw.
        corners = (bins[:, None] + [-0.45, -0.45, 0.45, 0.45]).ravel() * self._bin_width
        tops = np.outer(heights, [0, 1, 1, 0]).ravel()
        m.area(ax, corners, tops, "iterates", f"all {len(v.output):,} masks", alpha=0.45)
        m.point(ax, v.masked, 0, "iterates", "this mask", ms=10, clip_on=False)
        m.upright(ax, v.mean_output, "theory", "mean over masks", lw=2, zorder=3)
        m.upright(ax, v.rescaled, "target", "rescaled by $p$", lw=2, ls=(0, (1, 1)), zorder=4)

    def describe(self, v: Outputs) -> str:
        gap = v.mean_output - v.rescaled
        misses = f"{v.rescaled:.3g}, which misses by {gap:.2g}"
        verdict = "exactly the same" if _is_exact(v) else misses
        return (
            f"This mask keeps {v.kept.sum()} of {len(v.kept)} inputs, and the {v.activation} "
            f"neuron puts out {v.masked:.3g}. Over all masks with keep probability {v.p:g} its "
            f"mean output is {v.mean_output:.3g}; one pass with the inputs rescaled by p gives "
            f"{verdict}."
        )


def _is_exact(v: Outputs) -> bool:
    """Whether rescaling gives the mean output, up to rounding."""
    return abs(v.mean_output - v.rescaled) <= 1e-12 * np.abs(v.inputs).sum()
