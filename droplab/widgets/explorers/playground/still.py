"""The playground's plane as a still picture, for a reader without a kernel."""

import numpy as np
import xarray as xr

from droplab.plots import marks as m
from droplab.plots.style import BookFigure, Panel, figure
from droplab.plumbing.arguments import Array

EXPOSED_FROM = 60  # the first step of a still's exposure
_ROUNDING = 1e-20  # a smaller floor is no floor, and leaves no cloud to expose
_AROUND_TARGET = 0.3  # this much is in view on each side, however tight the cloud
_MANY_LOST = 0.3  # the share of the runs whose leaving ends the picture, as in the browser


def still(data: xr.Dataset, average: bool, exposure: bool) -> BookFigure:
    last = _last_step_in_view(data)
    has_cloud = last > EXPOSED_FROM and data.floor.item() > _ROUNDING
    exposed = exposure and has_cloud
    first = EXPOSED_FROM if exposed else last
    dots = data.beta.values[first : last + 1].reshape(-1, 2)
    ridge = data.ridge.values[: last + 1]
    target = data.target_mean.values
    now = data.sel(step=last)

    what = "averages" if average else "runs"
    when = f"over steps {first} to {last}" if exposed else f"at step {last}"
    fig, ax = _plane(f"{data.sizes['seed']} {what} {when}")
    subject = np.quantile(dots, [0.01, 0.99], axis=0)
    if not exposed:
        subject = np.vstack([subject, ridge[0], target - _AROUND_TARGET, target + _AROUND_TARGET])
    _keep_in_view(ax, subject)
    m.dots(ax, dots[:, 0], dots[:, 1], "iterates", "simulated", alpha=0.5, ms=1 if exposed else 3)
    m.ellipse(ax, now.beta_mean.values, now.beta_cov.values, "theory", "exact", fill=0)
    m.line(ax, ridge[:, 0], ridge[:, 1], "ridge", "ridge's descent", lw=1.6)
    m.point(ax, target[0], target[1], "target", m.TARGET)
    fig.legend(loc="outside lower center", ncols=4, frameon=False)
    return fig


def _plane(title: str) -> tuple[BookFigure, Panel]:
    alt = f"{title}, with their exact ellipse."
    fig, (ax,) = figure((title, "coefficient of x1", "coefficient of x2"), alt=alt, height=4.2)
    return fig, ax


def _keep_in_view(ax: Panel, points: Array) -> None:
    margin = 0.3 * np.ptp(points, axis=0)
    left, bottom = points.min(axis=0) - margin
    right, top = points.max(axis=0) + margin
    ax.set(xlim=(left, right), ylim=(bottom, top))


def _last_step_in_view(data: xr.Dataset) -> int:
    """The last step or, if the runs diverge, the one at which many of them leave."""
    # Five units from the target, or twice as far as the start, is out of view. So says runs.js.
    is_lost = data.sq_error > 5**2 + 2**2 * data.mse[0]
    many_are_lost = is_lost.mean("seed") > _MANY_LOST
    if np.isinf(data.floor) and many_are_lost.any():
        return int(many_are_lost.values.argmax())
    return int(data.step[-1])
