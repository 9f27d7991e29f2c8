"""The menus of `your_data`: their words, and the settings that they stand for."""

import ast
import re
from contextlib import suppress

import ipywidgets as w

from droplab.widgets.explorers.your_data.name_menu import NameMenu
from droplab.widgets.machinery.controls import Setting, Settings, brief

#: What reading or fitting a faulty table raises.
FAULTS = (ValueError, TypeError, RuntimeError)
_NONE = ""  # a menu cannot hold None
_APART = "range(n): rows apart "  # no column's name ends in a space
#: The options that are typed, each with a hint. All that a message names go by that name.
_TYPED = {
    "header": "a line, or False",
    "sep": r'such as ; or "\t"',
    "na": "such as -999, NA",
    "encoding": "such as cp1250",
    "levels": "names of columns",
    "p": "automatic; 1 is no dropout",
}
_LISTS = ("na", "levels")
_BUDGETS = {f"{k}": k for k in (100, 1000, 10_000)}
_MENUS: dict[str, tuple[str, Settings]] = {
    "decimal": ("decimal", {"automatic": _NONE, "point .": ".", "comma ,": ","}),
    "totals": ("totals", {"automatic": _NONE, "keep": "keep", "drop": "drop"}),
    "missing": ("missing", {"drop those rows": "drop", "refuse": "raise"}),
    "standardize": ("columns", {"standardised": True, "in their own units": False}),
    "intercept": ("bias", {"none: centre the data": "centre", "the layer has one": "bias"}),
    "scheme": ("masks", {"per row (PyTorch)": "per_row", "shared (the paper)": "shared"}),
    "batch": ("batch size", {f"{b}": b for b in (1, 8, 16, 32, 64, 128, 256)} | {"all": _NONE}),
    "drop_last": ("short last batch", {"dropped": True, "kept": False}),
    "momentum": ("momentum", {f"{m:g}": m for m in (0.0, 0.5, 0.9, 0.99)}),
    "steps": ("step budget", _BUDGETS | {"none; fresh batches": _NONE}),
}


def menus() -> dict[str, w.ValueWidget]:
    """A control for each setting, by its name."""
    layout = {"width": "278px", "max_width": "98%"}
    look = {"style": {"description_width": "105px"}, "layout": layout}
    typed = {
        name: w.Text(description=name, placeholder=hint, continuous_update=False, **look)
        for name, hint in _TYPED.items()
    }
    listed = {
        name: w.Dropdown(description=label, options=list(entries.items()), **look)
        for name, (label, entries) in _MENUS.items()
    }
    wide, tall = layout | {"width": "560px"}, layout | {"width": "700px", "height": "auto"}
    named = {
        "sheet": NameMenu(description="sheet", layout=layout),
        "target": NameMenu(description="response", layout=wide),
        "groups": NameMenu(description="groups", layout=layout),
        "features": NameMenu(description="features", layout=tall, value=()),
    }
    return typed | listed | named


def setting(name: str, held: Setting) -> Setting:
    """What a control's value stands for. Typed text may be Python, as a message writes it."""
    if name not in _TYPED:
        return {_NONE: None, _APART: range(0)}.get(held, held)
    if not (text := re.sub(rf"^(?:pass )?{name} *= *(.+?)\.?$", r"\1", held.strip())):
        return None
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return [word.strip("[] \"'") for word in text.split(",")] if name in _LISTS else text


def words(name: str, value: Setting) -> str:
    """A setting as its menu puts it: "short last batch = True" would say the opposite."""
    entries = _MENUS[name][1] if name in _MENUS else {}
    held = _NONE if value is None else value
    return next((label for label, each in entries.items() if each == held), brief(value))


def place(controls: dict[str, w.ValueWidget], settings: Settings) -> None:
    """Put the controls at these settings, and have them offer what could be read of the table."""
    table = settings["table"]
    for name in _TYPED:
        if repr(setting(name, controls[name].value)) != repr(settings[name]):  # else as typed
            controls[name].value = "" if settings[name] is None else repr(settings[name])
    for name in _MENUS:
        menu, value = controls[name], _NONE if settings[name] is None else settings[name]
        if value not in dict(menu.options).values():
            menu.options = (*menu.options, (str(value), value))
        menu.value = value
    offers: Settings = dict.fromkeys(("sheet", "target", "groups"), ([], _NONE))
    offers["features"] = [], ()
    with suppress(*FAULTS):  # the reader has been told
        offers["sheet"] = [_NONE, *table.source.sheets], settings["sheet"] or _NONE
        offers["target"] = table.responses, table.target
        groups = [name for name in table.frame if name != table.target]
        chosen = _APART if isinstance(table.groups, range) else table.groups or _NONE
        offers["groups"] = [_NONE, _APART, *groups], chosen
        offers["features"] = table.others, table.features
    for name, (names, value) in offers.items():
        controls[name].options, controls[name].value = tuple(names), value
