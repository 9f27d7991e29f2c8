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
    # A row whose sum is just above the ReLU's kink, where rescaling has something to get wrong.
    inputs = scales.problem.X[:1000, :10] * dl.estimators(scales.problem, 0.99).ols.values[:10]
    margins = inputs.sum(axis=1) / (np.linalg.norm(inputs, axis=1) + 1e-300)
    scales.fixed["row"] = int(np.abs(margins - 0.4).argmin())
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


def weighted_inputs(problem: dl.Problem, row: int) -> xr.DataArray:
    inputs = dl.estimators(problem, 1).ols * problem.X[row]
    return inputs[: min(10, problem.d - problem.has_bias)].drop_vars("p")  # a bias is never masked


def neuron_outputs(inputs: xr.DataArray, p: float, activation: str, seed: int) -> xr.Dataset:
    """The output under every mask, under one drawn mask, and with rescaling in their place."""
    d = inputs.size
    masks = np.indices([2] * d).reshape(d, -1).T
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
        self._heights = np.linspace(1, -1, len(self.features) + 2)[1:-1] * 1.25
        for x, text in ((-1, "no mask"), (1, "this mask")):
            m.write(diagram, 1.06 * x, -0.4, text)
        for j, height in enumerate(self._heights):
            m.write(diagram, 0, height, self.short(j, 10))
        low, high = span([v.inputs.clip(max=0).sum(), v.inputs.clip(min=0).sum()], 0.05)
        self._width = (high - low) / 30
        outputs.set_xlim(low, high)
        outputs.locator_params("x", nbins=5)

    def draw(self, v: Outputs, *axes: Panel) -> None:
        diagram, outputs = axes
        strengths = 0.8 + 3.5 * np.abs(v.inputs) / (np.abs(v.inputs).max() or 1)
        for y, lw, value, kept in zip(self._heights, strengths, v.inputs, v.kept, strict=True):
            role = "theory" if value >= 0 else "amber"
            m.line(diagram, [-1, -0.33], [0, y], role, lw=lw, alpha=0.8)
            wire = {"lw": lw, "alpha": 0.8} if kept else {"lw": 0.8, "ls": ":"}
            m.line(diagram, [0.33, 1], [y, 0], role if kept else "muted", **wire)
        m.line(diagram, [], [], "theory", "positive input" if v.inputs.max() >= 0 else "")
        m.line(diagram, [], [], "amber", "negative input" if v.inputs.min() < 0 else "")
        dropped = np.where(v.kept, np.nan, self._heights)
        m.dots(diagram, 0 * dropped + 0.33, dropped, "bound", "dropped", marker="x", ms=7, mew=2)
        for x, value, role in ((-1, v.unmasked, "muted"), (1, v.masked, "iterates")):
            m.dots(diagram, x, 0, role, ms=42, mfc="white", mew=2, zorder=4)
            m.write(diagram, x, 0, f"{value:.2f}" if abs(value) < 10 else f"{value:.3g}", zorder=5)

        bins, which = np.unique(np.round(v.output / self._width), return_inverse=True)
        heights = np.bincount(which, v.chance)
        m.titles([outputs], f"Rescaling by $p$ {'gives' if _is_exact(v) else 'misses'} the mean")
        follow(outputs.yaxis, 0, heights, 0.25, base=0)
        corners = (bins[:, None] + [-0.45, -0.45, 0.45, 0.45]).ravel() * self._width
        tops = np.outer(heights, [0, 1, 1, 0]).ravel()
        m.area(outputs, corners, tops, "iterates", f"all {len(v.output):,} masks", alpha=0.45)
        m.point(outputs, v.masked, 0, "iterates", "this mask", ms=10, clip_on=False)
        m.upright(outputs, v.mean_output, "theory", "mean over masks", lw=2, zorder=3)
        m.upright(outputs, v.rescaled, "target", "rescaled by $p$", lw=2, ls=(0, (1, 1)), zorder=4)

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
    return abs(v.mean_output - v.rescaled) <= 1e-12 * np.abs(v.inputs).sum()
