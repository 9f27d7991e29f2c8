"""Axes that stay still while their subject is in view, and move when it is not."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axis import XAxis, YAxis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from droplab.plots.style import Panel
from droplab.plumbing.arguments import Array

HUGE = 1e150  #: marks are cut off here, which stands for infinity
_MARGIN = 0.07  # on each side of the subject, as a share of its extent
_HEADROOM = 0.17  # added on a side that was outgrown, so that the next moves find room there
_SLACK = 2.8  # a view so many times wider than its subject needs is closed in
_DECADES = 2.1  # the least on a logarithmic axis, so that it has two labels
_EXTRA_DECADES = 5  # that margins are reckoned on there, since nearby settings differ by decades
_FARTHEST = 1e100  # that an axis follows, which leaves a mark that was cut off out of view
_OUTWARD = np.array([-1, 1])  # from a pair of limits
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def span(values: ArrayLike, margin: float = 0.1) -> tuple[float, float]:
    """Limits that hold the finite values, with a margin."""
    finite = np.extract(np.abs(values) < HUGE, values)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    extent = high - low
    if extent <= 1e-9 * abs(high):  # one value, to rounding
        extent = abs(high) or 1
    return low - margin * extent, high + margin * extent


def follow(axis: XAxis | YAxis, *subject: ArrayLike, base: float | None = None) -> None:
    """Keep these values in view along `ax.xaxis` or `ax.yaxis`, and large enough to see.

    Values that the axis cannot show are passed over. `base` pins its lower end, as for bars.
    """
    is_log = axis.get_scale() == "log"
    needed = _extent(axis, subject, around_one=0.5)
    room = _OUTWARD * (np.ptp(needed) + (_EXTRA_DECADES if is_log else 0))
    fitted = needed + _MARGIN * room
    if is_log:
        fitted += _OUTWARD * max(0, _DECADES - np.ptp(fitted)) / 2
    if axis in cast(Panel, axis.axes).following:
        now = _limits(axis)
        outgrown = _OUTWARD * (needed - now) > 0
        if not outgrown.any() and np.ptp(now) < _SLACK * np.ptp(fitted):
            return
        fitted += np.where(outgrown, _HEADROOM * room, 0)
    low, high = 10**fitted if is_log else fitted
    _set(axis, low if base is None else base, high)


def follow_equally(ax: Panel, x: ArrayLike, y: ArrayLike) -> None:
    """Keep these points in view, on equal scales, so that a circle looks round."""
    axes: list[XAxis | YAxis] = [ax.xaxis, ax.yaxis]
    pixels = np.array(ax.bbox.size)
    needed = np.array([_extent(ax.xaxis, [x]), _extent(ax.yaxis, [y])])
    now = np.array([_limits(axis) for axis in axes])
    scale = (1 + 2 * _MARGIN) * (np.ptp(needed, axis=1) / pixels).max()  # units to a pixel
    if scale == 0:  # a single point
        scale = (np.abs(needed).max() or 1) / pixels.max()
    x_scale, y_scale = np.ptp(now, axis=1) / pixels
    # A new layout changes the panel's shape, and then the scales must be set again.
    if ax.xaxis in ax.following and abs(x_scale / y_scale - 1) < 1e-9:
        outgrown = _OUTWARD * (needed - now) > 0
        if outgrown.any():
            scale *= 1 + 2 * _HEADROOM
        elif x_scale < _SLACK * scale:
            return
    for axis, centre, half in zip(axes, needed.mean(axis=1), scale * pixels / 2, strict=True):
        _set(axis, centre - half, centre + half)


def _extent(axis: XAxis | YAxis, subject: Sequence[ArrayLike], around_one: float = 0) -> Array:
    """The subject's two ends, in decades if the axis is logarithmic.

    If it has only one value, `around_one` is the margin to leave.
    """
    values = np.concatenate([np.ravel(part) for part in subject]).astype(float)
    values = values[np.abs(values) < _FARTHEST]
    if axis.get_scale() == "log":
        return np.array(span(np.log10(values[values > 1 / _FARTHEST]), 0))
    is_spread = values.size > 0 and np.ptp(values) > 0
    return np.array(span(values, 0 if is_spread else around_one))


def _limits(axis: XAxis | YAxis) -> Array:
    limits = np.array(axis.get_view_interval())
    return np.log10(limits) if axis.get_scale() == "log" else limits


def _set(axis: XAxis | YAxis, low: float, high: float) -> None:
    ax = cast(Panel, axis.axes)
    if axis is ax.xaxis:
        ax.set_xlim(low, high)
    else:
        ax.set_ylim(low, high)
    if axis not in ax.following:
        ax.following.add(axis)
        plain_ticks(axis)


def plain_ticks(axis: XAxis | YAxis) -> None:
    """Short labels with no formula to set and no offset to overlook, at any scale."""
    bins = 6 if axis.axis_name == "x" else 7
    if axis.get_scale() == "log":
        axis.set_major_locator(LogLocator(numticks=bins + 2))
        axis.set_major_formatter(lambda value, _: _power_label(value))
    else:
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: _number_label(axis, value))
    axis.set_minor_locator(NullLocator())


def _power_label(value: float) -> str:
    return "10" + str(round(np.log10(value))).translate(_SUPERSCRIPTS)


def _number_label(axis: XAxis | YAxis, value: float) -> str:
    low, high = axis.get_view_interval()
    if abs(value) < 1e-9 * (high - low):
        return "0"
    if 1e-2 <= max(-low, high) < 1e5:
        text = f"{value:g}"
    else:
        digits, power = f"{value:.3e}".split("e")
        text = f"{float(digits):g}e{int(power)}"
    # As shares of the axis. A long label at the right end would run into the next panel.
    overhang = 0.015 * (len(text) - 2)
    room = (high - value) / (high - low)
    if axis.axis_name == "x" and overhang > room:
        return ""
    return text.replace("-", "−")
