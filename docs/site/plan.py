"""What to record of one explorer: the stops of its controls, and where each of its steps begins."""

import itertools
from dataclasses import dataclass
from typing import Any

import ipywidgets as w

from droplab.widgets import Explorer
from droplab.widgets.machinery.controls import Setting, Settings, values_of

GRID_STOPS = 7  # along a slider of the grid, where each stop costs a whole row of frames
OTHER_STOPS = 9
#: Stops that a reader will look for: heavy and customary dropout, and no correlation.
LANDMARKS = {"p": (0.2, 0.5), "correlation": (0.0,)}


@dataclass
class Grid:
    """Every combination of these controls' stops, with the others as they are at `start`."""

    controls: list[str]
    start: Settings


@dataclass
class Step:
    """What the button of a numbered step sets up."""

    start: Settings
    panels: list[int]
    controls: list[str]
    buttons: list[str]


class Plan:
    """Reads an explorer's table in steps.toml. The first of its `grids` is the opening's."""

    def __init__(self, explorer: Explorer, table: dict[str, Any]) -> None:
        self.explorer = explorer
        self.opening = explorer.settings
        self.advancing = advancing_buttons(explorer)
        self.main = table.get("grid", list(explorer.controls)[:2])
        written_steps = table.get("steps", [])
        self.stops = self.choose_stops(table.get("stops", {}), written_steps)

        self.grids = [Grid(self.main, self.opening)]
        self.grids += [Grid([name], self.opening) for name in explorer.controls]
        for preset in explorer.presets:
            start = self.press(preset, self.opening)
            free = [name for name in explorer.controls if name in self.main or name == "step"]
            self.grids += [Grid([name], start) for name in free]

        self.steps: list[Step] = []
        settings = self.opening
        for written in written_steps:
            settings = self.add_step(written, settings)

    def choose_stops(self, listed: Settings, steps: list[dict]) -> dict[str, list[Setting]]:
        """One set of stops for each control, so that no slider changes when another moves."""
        visited = [self.opening, *self.explorer.presets.values()]
        for step in steps:
            visited.append(step.get("start", {}))
            visited += [action for action in step["do"] if isinstance(action, dict)]
        stops = {}
        for name, control in self.explorer.controls.items():
            needed = {settings[name] for settings in visited if name in settings}
            if is_menu(control):
                stops[name] = values_of(control)
            elif name in listed:
                stops[name] = sorted(needed.union(listed[name]))
            else:
                count = GRID_STOPS if name in self.main else OTHER_STOPS
                stops[name] = spread(name, values_of(control), needed, count)
        return stops

    def add_step(self, written: dict[str, Any], settings: Settings) -> Settings:
        """Plan a step that begins at these settings, and give those at which it ends."""
        actions = written["do"]
        controls = self.controls_of(actions)
        buttons = [action for action in actions if isinstance(action, str) and action != "Play"]
        settings = settings | written.get("start", {})
        if buttons and actions[0] == buttons[0]:  # the step's own button makes the first press
            settings = self.press(buttons[0], settings)
        self.steps.append(Step(settings, written["panels"], controls, buttons))
        self.grids.append(Grid(controls, settings))
        for action in actions:
            if isinstance(action, dict):
                settings = settings | action
            else:
                settings = self.press(action, settings)
                self.grids.append(Grid(controls, settings))
        return settings

    def controls_of(self, actions: list[str | Settings]) -> list[str]:
        """Those that the actions move, by hand or by a button such as Play."""
        moved_by = {"Play": "step"} | self.advancing
        moved = set()
        for action in actions:
            if isinstance(action, dict):
                moved.update(action)
            elif action in moved_by:
                moved.add(moved_by[action])
        return sorted(moved, key=list(self.stops).index)

    def press(self, button: str, settings: Settings) -> Settings:
        """Where a button leads. As in the live explorer, a preset keeps the other menus."""
        if button == "Reset":
            return self.opening
        if button == "Play":
            return settings | {"step": self.stops["step"][-1]}
        if button in self.advancing:  # its control is free, so any of its stops will do
            return settings
        controls = self.explorer.controls
        menus = {name: settings[name] for name in controls if is_menu(controls[name])}
        return self.opening | menus | self.explorer.presets[button]


def spread(name: str, values: list[Setting], needed: set[Setting], count: int) -> list[Setting]:
    """The needed stops and both ends. Then the widest gap is halved until there are enough."""
    values = sorted(needed.union(values))
    places = {place for place, value in enumerate(values) if value in needed}
    places |= {place for place, value in enumerate(values) if value in LANDMARKS.get(name, ())}
    places |= {0, len(values) - 1}

    def width(gap: tuple[int, int]) -> float:
        low, high = gap
        if name == "step" and high > low + 1:  # the early steps do the most
            return high**0.5 - low**0.5 + 1
        return high - low - 1

    while len(places) < min(count, len(values)):
        low, high = max(itertools.pairwise(sorted(places)), key=width)
        places.add((low + high) // 2)
    return [values[place] for place in sorted(places)]


def is_menu(control: w.ValueWidget) -> bool:
    return isinstance(control, w.Dropdown)


def advancing_buttons(explorer: Explorer) -> dict[str, str]:
    """An explorer's own buttons, such as New mask, each with the control that it moves on."""
    found = {}
    for button in explorer.shortcuts.children:
        if isinstance(button, w.Button) and button.description not in {*explorer.presets, "Reset"}:
            before = explorer.settings
            button.click()
            moved = [name for name in before if explorer.settings[name] != before[name]]
            if len(moved) == 1:
                found[button.description] = moved[0]
            explorer.reset()
    return found
