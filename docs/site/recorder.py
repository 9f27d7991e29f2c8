"""Take one explorer through its plan, and keep its picture and its sentence at each setting."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import ipywidgets as w
from plan import Grid, Plan, is_menu

from droplab.widgets import Explorer
from droplab.widgets.machinery.controls import Setting, Settings, brief, values_of

WIDTH = 1280  # pixels: twice the width at which a phone shows the picture
Place = tuple[int, ...]  #: the number of the stop at which each control stands


@dataclass
class Frame:
    sentence: str
    limits: list[tuple[float, ...]]  #: of each panel's axes


class Recorder:
    """Writes 0.webp, 1.webp, ... and recording.json into a folder. Frame 0 is the opening."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan = plan
        self.explorer = plan.explorer
        self.folder = folder
        self.frames: dict[Place, Frame] = {}

    def record(self) -> None:
        self.folder.mkdir(parents=True)
        self.keep()
        for grid in self.plan.grids:
            self.fill(grid)
        self.explorer.reset()  # later cells of the chapter may read it
        (self.folder / "recording.json").write_text(json.dumps(self.describe()))

    def fill(self, grid: Grid) -> None:
        if self.place(grid.start) not in self.frames:
            self.explorer.set(**grid.start)
            self.explorer.fit_axes()  # as a preset does
            self.keep()
        controls = self.explorer.controls
        reached = [grid.start]
        # Menus go first, and so change least often: a new choice may need a whole new figure.
        for name in sorted(grid.controls, key=lambda name: not is_menu(controls[name])):
            reached = [settings for start in reached for settings in self.sweep(name, start)]

    def sweep(self, name: str, start: Settings) -> list[Settings]:
        """Move one control to each end in turn, so that the axes follow as they would a drag."""
        line = [start | {name: value} for value in self.plan.stops[name]]
        here = line.index(start)
        for way in (line[here + 1 :], line[:here][::-1]):
            previous = start
            for settings in way:
                if self.place(settings) not in self.frames:
                    self.return_to(previous)
                    self.explorer.set(**settings)
                    self.keep()
                previous = settings
        return line

    def return_to(self, settings: Settings) -> None:
        """Go back to a frame and to its axes, which its neighbours then share if they can."""
        if settings != self.explorer.settings:
            self.explorer.set(**settings)
            limits = self.frames[self.place(settings)].limits
            for panel, its_limits in zip(self.explorer.figure.axes, limits, strict=True):
                panel.axis(its_limits)

    def keep(self) -> None:
        figure = self.explorer.figure
        picture = figure.pixels().convert("RGB")
        picture.thumbnail((WIDTH, picture.height))
        picture.save(self.folder / f"{len(self.frames)}.webp", quality=70, method=2)
        limits = [panel.axis() for panel in figure.axes]
        self.frames[self.place(self.explorer.settings)] = Frame(self.explorer.sentence, limits)

    def place(self, settings: Settings) -> Place:
        return tuple(stops.index(settings[name]) for name, stops in self.plan.stops.items())

    def describe(self) -> dict[str, object]:
        """All that the page needs besides the pictures."""
        plan = self.plan
        presets = {
            name: {"stops": self.place(plan.opening | preset), "names": list(preset)}
            for name, preset in self.explorer.presets.items()
        }
        return {
            "controls": [self.describe_control(name) for name in plan.stops],
            "presets": presets,
            "advancing": plan.advancing,
            "steps": [asdict(step) | {"start": self.place(step.start)} for step in plan.steps],
            "shape": shape_of(self.explorer),
            "frames": [
                {"stops": place, "sentence": frame.sentence} for place, frame in self.frames.items()
            ],
        }

    def describe_control(self, name: str) -> dict[str, object]:
        control = self.explorer.controls[name]
        stops = self.plan.stops[name]
        return {
            "name": name,
            "label": control.description,
            "isMenu": is_menu(control),
            "values": stops,
            "texts": [text_of(control, value) for value in stops],
        }


def shape_of(explorer: Explorer) -> dict[str, object]:
    """The picture's height, and the sides of each panel with its words, as shares of its width."""
    figure = explorer.figure
    width = figure.bbox.width
    boxes = [panel.get_tightbbox() for panel in figure.axes]
    return {
        "height": figure.bbox.height / width,
        "panels": [{"left": box.x0 / width, "right": box.x1 / width} for box in boxes],
    }


def text_of(control: w.ValueWidget, value: Setting) -> str:
    if not is_menu(control):
        return brief(value).replace("-", "−")
    entry = list(control.options)[values_of(control).index(value)]
    return str(entry[0] if isinstance(entry, tuple) else entry)
