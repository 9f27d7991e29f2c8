"""The menus of `your_data`: their words, and the settings that they stand for."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import ipywidgets as w

from droplab.widgets.explorers.your_data.name_menu import NameMenu
from droplab.widgets.explorers.your_data.table_choice import TableChoice
from droplab.widgets.machinery.controls import Setting, Settings, brief

#: What reading or fitting a faulty table raises.
FAULTS = (ValueError, TypeError, RuntimeError)
_NONE = ""  # a menu cannot hold None
_APART = "range(n): rows apart "  # no column's name ends in a space


class _Menu(NamedTuple):
    label: str
    entries: dict[str, Setting]  #: the words of each, and its value


class _Offer(NamedTuple):
    """What a menu of names is to show."""

    names: Sequence[str] = ()
    chosen: str | tuple[str, ...] = _NONE


#: The options that are typed, each with a hint. All that a message names go by that name.
_TYPED = {
    "header": "a line, or False",
    "sep": r'such as ; or "\t"',
    "na": "such as -999, NA",
    "encoding": "such as cp1250",
    "levels": "names of columns",
    "p": "automatic, or such as 1",
}
_LISTS = ("na", "levels")
_BATCHES = {str(size): size for size in (1, 8, 16, 32, 64, 128, 256)}
_BUDGETS = {str(steps): steps for steps in (100, 1000, 10_000)}
_MENUS = {
    "decimal": _Menu("decimal", {"automatic": _NONE, "point .": ".", "comma ,": ","}),
    "totals": _Menu("totals", {"automatic": _NONE, "keep": "keep", "drop": "drop"}),
    "missing": _Menu("missing", {"drop those rows": "drop", "refuse": "raise"}),
    "standardize": _Menu("columns", {"standardised": True, "in their own units": False}),
    "intercept": _Menu("bias", {"none: centre the data": "centre", "the layer has one": "bias"}),
    "scheme": _Menu("masks", {"per row (PyTorch)": "per_row", "shared (the paper)": "shared"}),
    "batch": _Menu("batch size", _BATCHES | {"all": _NONE}),
    "drop_last": _Menu("short last batch", {"dropped": True, "kept": False}),
    "momentum": _Menu("momentum", {"0": 0.0, "0.5": 0.5, "0.9": 0.9, "0.99": 0.99}),
    "steps": _Menu("step budget", _BUDGETS | {"none; fresh batches": _NONE}),
}


def menus() -> dict[str, w.ValueWidget]:
    """A control for each setting, by its name."""
    layout = {"width": "278px", "max_width": "98%"}  # three to a row
    look = {"style": {"description_width": "105px"}, "layout": layout}
    typed = {
        name: w.Text(description=name, placeholder=hint, continuous_update=False, **look)
        for name, hint in _TYPED.items()
    }
    listed = {
        name: w.Dropdown(description=menu.label, options=list(menu.entries.items()), **look)
        for name, menu in _MENUS.items()
    }
    wide = layout | {"width": "560px"}
    tall = layout | {"width": "640px", "height": "auto"}
    named = {
        "sheet": NameMenu(description="sheet", layout=layout),
        "target": NameMenu(description="response", layout=wide),
        "groups": NameMenu(description="groups", layout=layout),
        "features": NameMenu(description="features", layout=tall, value=()),
    }
    return typed | listed | named


def setting(name: str, held: Setting) -> Setting:
    """What a control's value stands for."""
    if name in _TYPED:
        return _typed_setting(name, held)
    if held == _NONE:
        return None
    if held == _APART:
        return range(0)  # the table's choice stretches it to the rows
    return held


def _typed_setting(name: str, typed: str) -> Setting:
    """Typed text may be Python, and may be copied from a message, as in "pass header=3."."""
    text = re.sub(rf"^(?:pass )?{name} *= *(.+?)\.?$", r"\1", typed.strip())
    if not text:
        return None
    with suppress(ValueError, TypeError, SyntaxError):
        return ast.literal_eval(text)
    if name in _LISTS:
        return [word.strip("[] \"'") for word in text.split(",")]
    return text


def words(name: str, value: Setting) -> str:
    """A setting as its menu puts it: "short last batch = True" would say the opposite."""
    if name in _MENUS:
        for label, entry in _MENUS[name].entries.items():
            if entry == _held(value):
                return label
    return brief(value)


def place(controls: dict[str, w.ValueWidget], settings: Settings) -> None:
    """Put the controls at these settings, and have them offer what could be read of the table."""
    for name in _TYPED:
        _write(controls[name], name, settings[name])
    for name in _MENUS:
        _select(controls[name], _held(settings[name]))
    for name, offer in _offers(settings["table"], settings["sheet"]).items():
        controls[name].options = tuple(offer.names)
        controls[name].value = offer.chosen


def _held(value: Setting) -> Setting:
    return _NONE if value is None else value


def _write(box: w.Text, name: str, value: Setting) -> None:
    """Text that already means this value stays as it was typed."""
    if repr(_typed_setting(name, box.value)) != repr(value):
        box.value = "" if value is None else repr(value)


def _select(menu: w.Dropdown, value: Setting) -> None:
    """A value that was set in code, such as a batch of 12, joins the menu."""
    if value not in dict(menu.options).values():
        menu.options = (*menu.options, (str(value), value))
    menu.value = value


def _offers(table: TableChoice, sheet: str | None) -> dict[str, _Offer]:
    """Each needs more of the table than the last. From a fault on, the menus are left empty."""
    offers = {name: _Offer() for name in ("sheet", "target", "groups")}
    offers["features"] = _Offer(chosen=())
    with suppress(*FAULTS):  # the reader has been told
        offers["sheet"] = _Offer([_NONE, *table.source.sheets], sheet or _NONE)
        offers["target"] = _Offer(table.responses, table.target)
        labels = [name for name in table.frame if name != table.target]
        groups = _APART if isinstance(table.groups, range) else _held(table.groups)
        offers["groups"] = _Offer([_NONE, _APART, *labels], groups)
        offers["features"] = _Offer(table.others, table.features)
    return offers
