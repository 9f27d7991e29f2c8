"""Labelled controls that work by keyboard, and the boxes that hold them."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from html import escape
from typing import Any

import ipywidgets as w
from traitlets import Unicode

from droplab.plumbing.arguments import choose, one_number, whole_numbers

WIDTH = "860px"
KEEP_PROBABILITIES = [k / 20 for k in range(1, 21)]  #: the stops of a slider for p
Setting = Any  #: a control's value: a number for a slider, and for a menu whatever it offers
Settings = dict[str, Setting]
Presets = dict[str, Settings]


class _Image(w.Image):
    """An image whose tooltip is its accessible name, since the widget has no alt attribute."""

    # The browser sets a tooltip only where it finds an empty description, and fails without one.
    description = Unicode("").tag(sync=True)


class Picture(w.Box):
    """An `image` that scrolls sideways on a screen too narrow to read it whole."""

    def __init__(self, alt: str) -> None:
        self.image = _Image(format="jpeg", tooltip=alt, layout={"margin": "4px 0"})
        super().__init__([self.image])
        self.add_class("droplab-picture")


def _labelled(label: str) -> dict[str, object]:
    return {
        "description": label,
        "tooltip": label,
        "style": {"description_width": "125px"},
        "layout": {"width": "400px", "max_width": "98%"},
    }


def slider(label: str, values: Iterable[float], default: float) -> w.SelectionSlider:
    """A slider over round values, so that one key press is one visible move."""
    options = _options([*values, default])
    return w.SelectionSlider(options=options, value=default, **_labelled(label))


def menu(label: str, options: Mapping[str, str] | Iterable[str], default: Setting) -> w.Dropdown:
    return w.Dropdown(options=options, value=default, **_labelled(label))


def checked(controls: Mapping[str, w.ValueWidget], settings: Mapping[str, Setting]) -> Settings:
    """The settings, each as the kind of value that its control holds."""
    result = dict(settings)
    for name, value in settings.items():
        control = choose("control", name, controls)
        if isinstance(control, w.Dropdown):
            if value not in values_of(control):
                listed = ", ".join(map(repr, values_of(control)))
                raise ValueError(f"{name}={value!r} is unknown; choose from {listed}.")
        elif isinstance(control.value, int):
            result[name] = int(one_number(name, whole_numbers(name, value, "a count")))
        elif isinstance(control.value, float):
            result[name] = one_number(name, value)
    return result


def typed_value(slider: w.SelectionSlider, text: str) -> float:
    """The number that a reader typed, if it lies between the slider's ends."""
    stops = [stop for stop in values_of(slider) if isinstance(stop, int | float)]
    is_count = all(isinstance(stop, int) for stop in stops)
    digits = text.replace("−", "-")
    if is_count:
        digits = re.sub(r",(?=\d{3}\b)", "", digits)  # as in 1,000
    with suppress(ValueError):
        number = float(digits)
        is_right_kind = number.is_integer() or not is_count
        if is_right_kind and min(stops) <= number <= max(stops):
            return number
    kind = "whole number" if is_count else "number"
    raise ValueError(
        f"“{slider.description}” cannot be “{text}”. "
        f"Type a {kind} from {brief(min(stops))} to {brief(max(stops))}."
    )


def brief(value: Setting) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def move(control: w.ValueWidget, value: Setting) -> None:
    """Put a control at a value; a slider gains a stop if it has none there."""
    if isinstance(control, w.SelectionSlider) and value not in values_of(control):
        # In two messages, since the browser would clamp a new position to the old stops.
        with control.hold_sync():
            index = control.index
            control.options = _options([*values_of(control), value])
            control.index = index
    control.value = value


def values_of(control: w.ValueWidget) -> list[Setting]:
    options = control.options
    if isinstance(options, Mapping):
        return list(options.values())
    return [option[1] if isinstance(option, tuple) else option for option in options]


def button(label: str, action: Callable[[], object], **look: str) -> w.Button:
    pressed = w.Button(description=label, layout={"width": "auto"}, **look)
    pressed.on_click(lambda _: action())
    return pressed


def row(*children: w.Widget) -> w.Box:
    """Side by side, wrapping in a narrow window."""
    return w.Box(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def paragraph(text: str, role: str = "status") -> str:
    style = "line-height:1.45; margin:4px 0; white-space:pre-wrap; overflow-wrap:anywhere"
    if role == "alert":
        style += "; padding:6px 10px; border:2px solid; color:var(--jp-error-color1, #c00)"
    return f'<p role="{role}" style="{style}">{escape(text)}</p>' if text else ""


def listing(code: str) -> str:
    """Code that one click selects. Long lines, such as a problem's numbers, scroll."""
    style = "line-height:1.35; padding:8px; background:var(--jp-layout-color2); user-select:all"
    style += "; white-space:pre; overflow-x:auto; contain:inline-size"
    return f'<pre style="{style}">{escape(code)}</pre>'


def download(name: str, content: bytes) -> str:
    """A link that saves a file on the reader's own machine, wherever the kernel runs."""
    address = "data:application/octet-stream;base64," + base64.b64encode(content).decode()
    style = "color:var(--jp-content-link-color); text-decoration:underline; overflow-wrap:anywhere"
    return f'<a download="{name}" href="{address}" style="{style}">Download {name}</a>'


def _options(values: Iterable[float]) -> list[tuple[str, float]]:
    return [(brief(value), value) for value in sorted(set(values))]
