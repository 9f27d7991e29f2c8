"""The one class behind every explorer: controls, a recipe for a dataset, and a plot of it."""

import inspect
import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import BinaryIO

import ipywidgets as w
import numpy as np
import xarray as xr
from traitlets import Bunch

from droplab.plots.plot import Plot
from droplab.plots.style import BookFigure
from droplab.plumbing.arguments import choose
from droplab.plumbing.progress import reporting
from droplab.widgets.machinery import controls as c
from droplab.widgets.machinery.controls import Presets, Setting, Settings
from droplab.widgets.machinery.minder import Minder
from droplab.widgets.machinery.player import player
from droplab.widgets.machinery.recipe import Names, Recipe

_UNSAFE = re.compile(r"[^.\w+]+")  # in a file's name
_LONGEST_STEM = 240  # bytes, since file systems allow a name 255
_LONGEST_VALUE = 20  # letters of one setting in it


class Explorer(w.VBox):
    """A picture with controls, which shows as a still picture where there is no kernel.

    The controls' values and the `fixed` ones are its inputs. The recipe makes them into a dataset,
    which is blitted onto the plot's frame. The plot's constructor may name inputs too, and a change
    in one of those makes a new plot. `settings` are first values for the controls.

    >>> from droplab import widgets
    >>> explorer = widgets.cloud(p=0.8)
    >>> explorer.set(alpha=0.25, step=10)
    >>> explorer.dataset.alpha.item(), explorer.settings["step"]
    (0.25, 10)
    """

    dataset: xr.Dataset  #: what the picture shows now; ``now`` is the chosen step
    settings: Settings  #: the value of each control
    controls: dict[str, w.ValueWidget]  #: each control's widget
    presets: Presets  #: settings by name, on top of the first ones
    _plot: Plot

    def __init__(
        self,
        plot: type[Plot],
        recipe: Recipe,
        controls: Mapping[str, w.ValueWidget],
        fixed: Mapping[str, object],
        presets: Presets,
        settings: Settings,
    ) -> None:
        self.recipe = recipe
        self.fixed = dict(fixed)
        self.controls = dict(controls)
        # A reader's own problem lacks some of the toy's controls, and so the presets that set them.
        self.presets = {name: each for name, each in presets.items() if set(each) <= set(controls)}
        self._plot_type = plot
        self._name = plot.__name__.lower()
        self._is_placing = False
        self._view: Names = {}  # the arguments that the present plot was made with
        self._make_parts()
        self.settings = {name: control.value for name, control in controls.items()}
        self._show(self._changed(settings), refit=True, progress=True)
        self._first = self.settings
        for name, control in controls.items():
            control.observe(partial(self._moved, name), "value")
            control.add_class(f"droplab-control-{name}")
        parts = [self.panel, self.shortcuts, self.picture, self.caption, self.tools, self.listing]
        super().__init__([*parts, self.minder], layout={"max_width": c.WIDTH})
        self.add_class("droplab-explorer")

    def _make_parts(self) -> None:
        self._player = player(self.controls["step"]) if "step" in self.controls else None
        self._show_code = w.ToggleButton(description="Show code", layout={"width": "auto"})
        self._show_code.observe(lambda _: self._pause(), "value")  # or each step would deselect it
        self._show_code.observe(lambda _: self._list_code(), "value")
        self.panel = c.row(*self.controls.values())
        buttons = [c.button(name, partial(self.preset, name)) for name in self.presets]
        buttons.append(c.button("Reset", self.reset, icon="undo"))
        if self._player:
            buttons.insert(0, self._player)
        self.shortcuts = c.row(*buttons).add_class("droplab-shortcuts")
        self.picture = c.Picture(self._plot_type.alt)
        self.caption = w.HTML()
        self.listing = w.HTML()
        self.link = w.HTML()
        self.tools = c.row(
            self._show_code,
            c.button("Fit axes", self.fit_axes, tooltip="Fit the axes to the current setting"),
            c.button("Save SVG", partial(self.offer, "svg")),
            c.button("Save PDF", partial(self.offer, "pdf")),
            self.link,
        )
        self.minder = Minder(self._typed)

    @property
    def sentence(self) -> str:
        """What the current setting shows, in words."""
        return self._plot.sentence

    @property
    def figure(self) -> BookFigure:
        """The matplotlib figure behind the picture."""
        return self._plot.figure

    @property
    def code(self) -> str:
        """A script that makes `dataset` in an empty notebook."""
        return self.recipe.code()

    def set(self, **settings: Setting) -> None:
        """Move controls and redraw. If that raises, the explorer stays as it was."""
        self._show(self._changed(settings))

    def preset(self, name: str) -> None:
        """Go to one of the `presets`, and fit the axes. Menus that it does not name stay."""
        menus = {k: v for k, v in self.settings.items() if isinstance(self.controls[k], w.Dropdown)}
        self._pause()
        self._show(self._first | menus | choose("preset", name, self.presets), refit=True)

    def reset(self) -> None:
        """Go back to the first settings and the first axes."""
        self._pause()
        self._show(self._first, refit=True)

    def fit_axes(self) -> None:
        """Fit the axes to the current setting."""
        self._show(self.settings, refit=True)

    def save(self, path: str | PathLike[str] | BinaryIO, format: str | None = None) -> None:
        """Save the figure above a line with its setting. A suffix such as .svg sets the format."""
        stated = [f"{self._label(name)} = {text}" for name, text in self._stated().items()]
        if "problem" in self.fixed:
            stated.insert(0, f"problem = {self.fixed['problem']!r}")
        with _quietly():
            self.figure.save(", ".join(stated), path, format)

    def offer(self, kind: str) -> None:
        """Show a link that downloads the figure ("svg", "pdf", "png") or the dataset ("nc")."""
        self._pause()  # or the next step would take the link away
        file = io.BytesIO()
        if kind == "nc":
            self.dataset.to_netcdf(file, engine="h5netcdf")
        else:
            self.save(file, kind)
        self.link.value = c.download(f"{self._file_stem()}.{kind}", file.getvalue())

    def _file_stem(self) -> str:
        parts = [self._name]
        for name, text in self._stated().items():
            parts.append(f"{name}={_UNSAFE.sub('-', text)[:_LONGEST_VALUE]}")
        return "_".join(parts).encode()[:_LONGEST_STEM].decode(errors="ignore")

    def _changed(self, settings: Settings) -> Settings:
        """All the settings, after these changes have been checked and made."""
        return self.settings | c.checked(self.controls, settings)

    def _inputs(self, settings: Settings) -> Names:
        """What the recipe and the plot's constructor may ask for by name."""
        inputs = self.fixed | settings
        steps = inputs.get("steps")
        if "step" in settings and isinstance(steps, range | list) and settings["step"] not in steps:
            inputs["steps"] = sorted([*steps, settings["step"]])  # one typed between two stops
        return inputs

    def _stated(self) -> dict[str, str]:
        """The setting, as a saved figure and its file's name give it."""
        return {name: c.brief(value) for name, value in self.settings.items()}

    def _label(self, name: str) -> str:
        return getattr(self.controls.get(name), "description", "") or name

    def _show(self, settings: Settings, refit: bool = False, progress: bool = False) -> None:
        """Compute and draw these settings; only if that works, take them on."""
        with _quietly(), reporting(progress):
            inputs = self._inputs(settings)
            dataset = self.recipe.run(inputs)
            asked = inspect.signature(self._plot_type).parameters
            view = {name: inputs[name] for name in asked if name in inputs}
            if refit or view != self._view:
                self._replace(self._plot_type(dataset, **view))
            else:
                self._plot.update(dataset)
        self.dataset = dataset
        self.settings = settings
        self._view = view
        self.picture.image.value = self._plot.jpeg()
        self.caption.value = c.paragraph(self.sentence)
        self.link.value = ""  # its file was of the last setting
        self._list_code()
        with self._placing():
            self._place(settings)

    def _replace(self, plot: Plot) -> None:
        if hasattr(self, "_plot"):
            self._plot.figure.release()
        self._plot = plot

    def _place(self, settings: Settings) -> None:
        """Put the controls at these settings."""
        for name, value in settings.items():
            c.move(self.controls[name], value)

    @contextmanager
    def _placing(self) -> Iterator[None]:
        """Controls that move in here were not moved by the reader, and so draw nothing."""
        self._is_placing = True
        try:
            yield
        finally:
            self._is_placing = False

    def _moved(self, name: str, change: Bunch) -> None:
        # The browser sends a control's next value only once this returns, and then only its latest.
        if not self._is_placing:
            self._respond(name, change.new)

    def _respond(self, name: str, value: Setting) -> None:
        """The reader has moved a control."""
        try:
            self.set(**{name: value})
        except Exception as error:
            with self._placing():
                self._place(self.settings)
            self._complain(f"{error} The picture is the last good one.")
            raise

    def _typed(self, name: str, text: str) -> None:
        if name == "step":
            self._pause()  # or the play would move straight on from it
        try:
            self.set(**{name: c.typed_value(self.controls[name], text)})
        except (ValueError, TypeError) as error:
            self._complain(str(error))

    def _complain(self, fault: str) -> None:
        self._pause()  # or the next step would take the complaint away
        self.caption.value = c.paragraph(fault, "alert") + c.paragraph(self.sentence)

    def _pause(self) -> None:
        if self._player:
            self._player.playing = False

    def _list_code(self) -> None:
        self.listing.value = c.listing(self.code) if self._show_code.value else ""

    def _repr_mimebundle_(self, **options: object) -> tuple[dict, dict]:
        still, metadata = self.figure.bundle()
        metadata["image/png"]["caption"] = self.sentence
        return super()._repr_mimebundle_(**options) | still | {"text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return f"<{self._name} explorer>"


@contextmanager
def _quietly() -> Iterator[None]:
    """Divergence is a result here, and no remark on a design is worth repeating at every move."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
