"""Labelled controls that work by keyboard, and the boxes that hold them."""

import base64
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

import ipywidgets as w
from traitlets import Unicode

WIDTH = "860px"


class Picture(w.Image):
    """An image whose tooltip is its accessible name, since the widget has no alt attribute."""

    # The browser sets a tooltip only where it finds an empty description, and fails without one.
    description = Unicode("").tag(sync=True)


def labelled(label: str, width: str = "400px") -> dict[str, Any]:
    return {
        "description": label,
        "tooltip": label,
        "style": {"description_width": "125px"},
        "layout": {"width": width, "max_width": "98%"},
    }


def slider(label: str, values: Iterable[float], default: float) -> w.SelectionSlider:
    """A slider over round values, so that one key press is one visible move."""
    return w.SelectionSlider(options=_options([*values, default]), value=default, **labelled(label))


def menu(label: str, options: Mapping[str, str] | Iterable[str], default: Any) -> w.Dropdown:
    return w.Dropdown(options=options, value=default, **labelled(label))


def move(control: Any, value: Any) -> None:
    """Put a control at a value; a slider gains a stop if it has none there."""
    if isinstance(control, w.SelectionSlider) and value not in (stops := values_of(control)):
        # In two messages, since the browser would clamp a new position to the old stops.
        with control.hold_sync():
            index = control.index
            control.options = _options([*stops, value])
            control.index = index
    control.value = value


def values_of(control: Any) -> list[Any]:
    options = control.options
    if isinstance(options, Mapping):
        return list(options.values())
    return [option[1] if isinstance(option, tuple) else option for option in options]


def button(label: str, action: Callable[[], Any], **look: Any) -> w.Button:
    pressed = w.Button(description=label, layout={"width": "auto"}, **look)
    pressed.on_click(lambda _: action())
    return pressed


def row(*children: w.Widget) -> w.Box:
    """Side by side, wrapping in a narrow window."""
    return w.Box(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def paragraph(text: str, role: str = "status") -> str:
    color = "var(--jp-error-color1, #c00)" if role == "alert" else "inherit"
    style = f"line-height:1.45; margin:4px 0; white-space:pre-wrap; color:{color}"
    return f'<p role="{role}" style="{style}">{escape(text)}</p>' if text else ""


def listing(code: str) -> str:
    style = "line-height:1.35; padding:8px; background:var(--jp-layout-color2)"
    return f'<pre style="{style}; white-space:pre-wrap">{escape(code)}</pre>'


def download(name: str, content: bytes) -> str:
    """A link that saves a file on the reader's own machine, wherever the kernel runs."""
    address = "data:application/octet-stream;base64," + base64.b64encode(content).decode()
    style = "color:var(--jp-content-link-color); text-decoration:underline"
    return f'<a download="{name}" href="{address}" style="{style}">Download {name}</a>'


def _options(values: Iterable[float]) -> list[tuple[str, float]]:
    return [(f"{value:g}", value) for value in sorted(set(values))]
