"""The playground's sentence and shown code. The browser fills in the same templates."""

import inspect
from collections.abc import Sequence
from decimal import Decimal

import xarray as xr

import droplab as dl

#: A round step size can lie exactly on a threshold, so one within this share of it counts as on it.
_ON_THE_EDGE = 1e-9


def dropout_and_ridge(
    p: float, alpha: float, correlation: float, start: Sequence[float], average: bool
) -> xr.Dataset:
    problem = dl.examples.two_features(correlation, observed=True)
    run = dl.simulate(problem, p, alpha, steps=100, seeds=500, start=start, average=average)
    exact = dl.moments(problem, p, alpha, run.step, start=start, average=average)
    # Ridge's gradient descent follows the mean path of dropout.
    ridge = dl.moments(problem, p, alpha, run.step, start=start).beta_mean
    floor = dl.limit(problem, p, alpha).mse
    edges = dl.stability(problem, p, alpha)
    return run.assign(exact).assign(edges).assign(ridge=ridge, floor=floor)


CODE = f"""\
from collections.abc import Sequence

import xarray as xr

import droplab as dl


{inspect.getsource(dropout_and_ridge)}

dataset = dropout_and_ridge(
    p={{p}}, alpha={{alpha}}, correlation={{correlation}}, start={{start}}, average={{average}}
)
dataset"""

WORDS = {
    "setting": "With keep probability {p}, step size {alpha} and correlation {correlation}, ",
    "floor": "the runs never settle: their mean squared error tends to a floor of {floor}, while "
    "ridge’s descent comes to rest on the target.",
    "averaged": "the runs never settle: their mean squared error tends to a floor of {floor}. That "
    "of their running averages tends to zero, like 1/k at step k.",
    "noiseless": "the masks add no noise at the target, so the floor is 0: every run comes to "
    "rest there.",
    "edge": "the step size is exactly at the threshold of {critical}, so the runs do not close in "
    "on the target.",
    # Whether most runs stay or fly off takes a sample to tell, so this claims neither.
    "variance": "the variance diverges, as it does past step size {critical}, yet the mean and "
    "ridge’s descent converge. That is the exact mean of all possible runs: it does not say "
    "whether these 500 stay near the target or fly off.",
    "swinging": "the variance diverges, as it does past step size {critical}. The mean and ridge’s "
    "descent are exactly at their own threshold, and swing for ever.",
    "mean": "the runs’ mean and ridge’s descent diverge, as they do past step size {mean}.",
    "dots": " Each dot is a run’s average so far.",
}


def sentence(data: xr.Dataset, correlation: float, average: bool) -> str:
    """What a setting shows, given its dataset."""
    text = WORDS["setting"] + WORDS[_fate(data, correlation, average)]
    if average:
        text += WORDS["dots"]
    return text.format(
        p=f"{data.p.item():.10g}",
        alpha=f"{data.alpha.item():.10g}",
        correlation=f"{correlation:.10g}",
        floor=_digits(data.floor.item()),
        critical=_digits(data.alpha_critical.item()),
        mean=_digits(data.alpha_mean.item()),
    )


def _fate(data: xr.Dataset, correlation: float, average: bool) -> str:
    """Which of the `WORDS` is true."""
    past_critical = (data.alpha / data.alpha_critical).item() - 1
    past_mean = (data.alpha / data.alpha_mean).item() - 1
    if past_mean > _ON_THE_EDGE:
        return "mean"
    if past_critical > _ON_THE_EDGE:
        return "variance" if past_mean < -_ON_THE_EDGE else "swinging"
    if past_critical >= -_ON_THE_EDGE:
        return "edge"
    if data.p == 1 or correlation == 0:
        return "noiseless"
    return "averaged" if average else "floor"


def _digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    return format(Decimal(f"{value:.2e}"), ",f")
