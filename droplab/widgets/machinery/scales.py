"""Ranges for an explorer's controls, worked out from its problem's thresholds and size."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

import droplab as dl
from droplab.plots.plot import Plot
from droplab.widgets.machinery.controls import KEEP_PROBABILITIES, Presets, Settings, menu, slider
from droplab.widgets.machinery.explorer import Explorer
from droplab.widgets.machinery.recipe import Recipe, Steps

KEEP = 0.7  #: the keep probability that explorers open at, and that their ranges are made for
_MANY_FEATURES = 40  # above which a move is so slow as to call for few steps and coarse grids
_FEW_STEPS = range(0, 97, 8)
_LENGTHS = (20, 40, 60, 80, 100, 200, 300, 400)  # of a run, each of which splits into round stops
_MOST_STOPS = 100  # of the step slider
#: Leading digits about a tenth apart, so that each stop of a slider is a like move.
_ROUND = (1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.8, 2, 2.2, 2.5, 2.8, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)


def round_numbers(low: float, high: float) -> list[float]:
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    # Read from text, since 1.1 * 0.1 is not the number 0.11.
    numbers = (float(f"{digits}e{power}") for power in powers for digits in _ROUND)
    return [number for number in numbers if low <= number <= high]


def rounded(value: float) -> float:
    return min(round_numbers(value / 2, value * 2), key=lambda number: abs(number - value))


def observed_pair(correlation: float = 0.5) -> dl.Problem:
    return dl.examples.two_features(correlation, observed=True)


def model_pair(correlation: float = 0.5, sigma: float = 1.0) -> dl.Problem:
    return dl.examples.two_features(correlation, sigma=sigma)


def with_noise(problem: dl.Problem, sigma: float) -> dl.Problem:
    design = pd.DataFrame(problem.X, columns=problem.features)
    return dl.Problem(design, beta_star=problem.beta_star, sigma=sigma)


def at_step(history: xr.Dataset, step: int) -> xr.Dataset:
    return history.assign_coords(now=step)


class Scales:
    """The controls that suit one problem. `toy` makes the problem to use without one."""

    def __init__(
        self,
        problem: dl.Problem | None,
        toy: Callable[..., dl.Problem],
        **toy_settings: float,
    ) -> None:
        self.fixed: dict[str, object] = {}
        self._is_toy = problem is None
        self._toy_settings = toy_settings
        self._prelude: Steps = {}  # the recipe's step that makes the problem, if one does
        if problem is None:
            self.problem = toy(**toy_settings)
            self._prelude = {"problem": toy}
        else:
            self.problem = problem
            self.fixed["problem"] = problem
        self.limits = dl.stability(self.problem, KEEP)
        self.large = self.problem.d > _MANY_FEATURES
        self.critical = self.limits.alpha_critical.item()
        self.controls = {"p": slider("keep probability p", KEEP_PROBABILITIES, KEEP)}

    def alpha(self, share: float) -> float:
        """A round step size near this share of the critical one."""
        return rounded(share * self.critical)

    def descent(self, share: float = 0.35, reach: float = 2.5, time: float = 14) -> None:
        """Add the step size, and enough steps for the slowest direction to shrink by e^-time.

        The step size opens at `share` times the critical one, and goes up to `reach` times.
        """
        alpha = self.alpha(share)
        alphas = round_numbers(min(self.critical / 100, alpha / 5), reach * self.critical)
        self.controls["alpha"] = slider("step size α", alphas, alpha)
        self.steps(_FEW_STEPS if self.large else self._steps_to_settle(alpha, time))
        self.fixed["seeds"] = 200

    def _steps_to_settle(self, alpha: float, time: float) -> range:
        progress = 1 - dl.stability(self.problem, KEEP, alpha).rate_mean.item()
        wanted = time / max(progress, 1e-9)
        last = min(_LENGTHS, key=lambda length: abs(length - wanted))
        return range(0, last + 1, math.ceil(last / _MOST_STOPS))

    def steps(self, steps: Sequence[int], default: int | None = None) -> None:
        """Add the step slider, with these `stops`."""
        self.stops = steps
        self.fixed["steps"] = steps
        self.controls["step"] = slider("step k", steps, steps[-1] if default is None else default)

    def correlation(self, lowest: float = -0.9) -> None:
        """Only the toy has a correlation to set."""
        if self._is_toy:
            values = [k / 20 for k in range(round(20 * lowest), 20)]
            default = self._toy_settings["correlation"]
            self.controls["correlation"] = slider("correlation", values, default)

    def sigma(self) -> None:
        """Only a model has a noise level to set."""
        if self.problem.y is None:
            signal = np.sqrt(np.mean(self.problem.mean_response**2))
            default = self.problem.sigma or rounded(0.2 * signal or 1)
            values = round_numbers(default / 20, default * 10)
            self.controls["sigma"] = slider("noise σ", values, default)
            if not self._is_toy:  # which takes sigma itself
                self._prelude = {"problem": with_noise}

    def features(self) -> None:
        """Add what a `FeaturePlot` asks for."""
        self.fixed["standardised"] = bool((self.problem.x_scale != 1).any())
        names = self.problem.features
        if len(names) > 2:
            self.controls["x"] = menu("first feature", names, names[0])
            self.controls["y"] = menu("second feature", names, names[1])

    def usual_presets(self) -> Presets:
        """A preset whose name is a claim about a threshold also sets the p that it is true for."""
        return {
            "No dropout": {"p": 1.0},
            "Small step": {"alpha": self.alpha(0.08)},
            "Large step": {"alpha": self.alpha(0.7)},
            "Too large a step": {"p": KEEP, "alpha": self.alpha(1.25)},
        }

    def explorer(
        self, plot: type[Plot], presets: Presets, settings: Settings, **steps: Callable[..., object]
    ) -> Explorer:
        """With these controls. Its recipe is these steps, after any that makes the problem.

        With a step slider they end in `history`, and otherwise in `dataset`.
        """
        last = {"dataset": at_step} if "step" in self.controls else {}
        recipe = Recipe({**self._prelude, **steps, **last})
        return Explorer(plot, recipe, self.controls, self.fixed, presets, settings)
