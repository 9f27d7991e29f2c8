"""Take one explorer through many settings, and keep its picture and its sentence at each."""

import json
from pathlib import Path

import ipywidgets as w
import numpy as np

from droplab.widgets import Explorer
from droplab.widgets.machinery.controls import Setting, Settings, brief, values_of

SPREAD = 10  # stops along a slider, besides those that the opening, a preset or a step needs
LANDMARKS = (0, 0.5)  # no correlation, and the customary keep probability
WIDTH = 1280  # pixels: twice the width at which a phone shows the picture
Action = str | Settings  #: a button's name, or a control with the value to leave it at


class Recorder:
    """Writes 0.webp, 1.webp, ... and recording.json into a folder. Frame 0 is the opening."""

    def __init__(self, explorer: Explorer, actions: list[Action], folder: Path) -> None:
        self.explorer, self.actions, self.folder = explorer, actions, folder
        self.opening = explorer.settings
        self.frames: dict[tuple[int, ...], str] = {}  # each control's stop, and the sentence
        named = [*explorer.presets.values(), *(a for a in actions if isinstance(a, dict))]
        self.stops = {
            name: choose_stops(name, control, [each[name] for each in named if name in each])
            for name, control in explorer.controls.items()
        }
        self.menus = [name for name in self.stops if is_menu(explorer.controls[name])]
        self.advancing = advancing_buttons(explorer)

    def record(self) -> None:
        self.folder.mkdir(parents=True)
        self.keep()
        presets = {}
        for name in self.stops:
            self.sweep(name, self.opening)
        for name, preset in self.explorer.presets.items():
            settings = self.press(name, self.opening)
            presets[name] = {"stops": self.place(settings), "names": list(preset)}
            if "step" in self.stops:
                self.sweep("step", settings)
        settings = self.opening
        for action in self.actions:
            if isinstance(action, str):
                settings = self.press(action, settings)
            else:
                (name,) = action
                self.sweep(name, settings)
                settings = settings | action
        self.explorer.reset()  # later cells of the chapter may read it
        recording = {
            "controls": [self.describe(name) for name in self.stops],
            "presets": presets,
            "advancing": self.advancing,
            "frames": [{"stops": at, "sentence": words} for at, words in self.frames.items()],
        }
        (self.folder / "recording.json").write_text(json.dumps(recording))

    def press(self, button: str, start: Settings) -> Settings:
        """Where a button leads from this setting."""
        if button == "Reset":
            return self.opening
        if button in self.advancing:
            self.sweep(self.advancing[button], start)
            return start
        self.explorer.set(**{name: start[name] for name in self.menus})  # a preset keeps them
        self.explorer.preset(button)
        self.keep()
        return self.explorer.settings

    def sweep(self, name: str, start: Settings) -> None:
        """Move one control to each end in turn, so that the axes follow as they would a drag."""
        stops = self.stops[name]
        here = stops.index(start[name])
        for way in (stops[here + 1 :], stops[:here][::-1]):
            settings = [start | {name: value} for value in way]
            missing = [each for each in settings if self.place(each) not in self.frames]
            if missing and start != self.explorer.settings:
                self.explorer.set(**start)
                self.explorer.fit_axes()
            for each in missing:
                self.explorer.set(**each)
                self.keep()

    def keep(self) -> None:
        place = self.place(self.explorer.settings)
        if place not in self.frames:
            picture = self.explorer.figure.pixels().convert("RGB")
            picture.thumbnail((WIDTH, picture.height))
            picture.save(self.folder / f"{len(self.frames)}.webp", quality=70, method=2)
            self.frames[place] = self.explorer.sentence

    def place(self, settings: Settings) -> tuple[int, ...]:
        return tuple(stops.index(settings[name]) for name, stops in self.stops.items())

    def describe(self, name: str) -> dict[str, object]:
        control, stops = self.explorer.controls[name], self.stops[name]
        return {
            "name": name,
            "label": control.description,
            "isMenu": is_menu(control),
            "values": stops,
            "texts": [text_of(control, value) for value in stops],
        }


def choose_stops(name: str, control: w.ValueWidget, named: list[Setting]) -> list[Setting]:
    """One set for all of a control's sweeps, so that a drag along one never leaves it."""
    values = values_of(control)
    if is_menu(control):
        return values
    shares = np.linspace(0, 1, SPREAD) ** (1.5 if name == "step" else 1)  # early steps do most
    spread = [values[round(share * (len(values) - 1))] for share in shares]
    beside = values[max(control.index - 1, 0) : control.index + 2]
    landmarks = [value for value in values if value in LANDMARKS]
    return sorted({*spread, *beside, *landmarks, *named})


def is_menu(control: w.ValueWidget) -> bool:
    return isinstance(control, w.Dropdown)


def text_of(control: w.ValueWidget, value: Setting) -> str:
    if not is_menu(control):
        return brief(value).replace("-", "−")
    entry = list(control.options)[values_of(control).index(value)]
    return str(entry[0] if isinstance(entry, tuple) else entry)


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
