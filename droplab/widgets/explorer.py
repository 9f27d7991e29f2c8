"""The one class behind every explorer: controls, a recipe for a dataset, and a plot of it."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
import xarray as xr

from droplab.arguments import choose, one_number, whole_numbers
from droplab.plots.plot import Plot
from droplab.plots.style import BookFigure
from droplab.progress import reporting
from droplab.widgets import controls as c
from droplab.widgets.recipe import Recipe


class Explorer(w.VBox):
    """A picture with controls, which shows as a still picture where there is no kernel.

    A control that the recipe reads changes the dataset, which is blitted onto the plot's frame.
    Any other control is passed to the plot, and gets it a new frame.

    >>> from droplab import widgets
    >>> explorer = widgets.cloud(p=0.8)
    >>> explorer.set(alpha=0.25, step=10)
    >>> explorer.dataset.alpha.item(), explorer.settings["step"]
    (0.25, 10)
    """

    dataset: xr.Dataset  #: what the picture shows now; ``now`` is the chosen step
    settings: dict[str, Any]  #: the value of each control
    controls: dict[str, Any]  #: each control's widget
    presets: dict[str, dict[str, Any]]  #: settings by name, on top of the first ones

    def __init__(
        self,
        plot: type[Plot],
        recipe: Recipe,
        controls: Mapping[str, Any],
        fixed: Mapping[str, Any],
        presets: Mapping[str, dict[str, Any]],
        initial: Mapping[str, Any],
    ) -> None:
        self._plot_type, self._recipe, self._fixed = plot, recipe, dict(fixed)
        self.controls, self.presets = dict(controls), dict(presets)
        self._name = plot.__name__.lower()
        self.settings = {name: control.value for name, control in controls.items()}
        self._moving = False
        self._image = c.Picture(format="jpeg", tooltip=plot.alt, layout={"margin": "4px 0"})
        self._caption, self._listing, self._link = w.HTML(), w.HTML(), w.HTML()
        self._show_code = w.ToggleButton(description="Show code", layout={"width": "auto"})
        self._play = w.Play(interval=100, show_repeat=False, tooltip="Play the steps")
        self._play.layout.width = "90px"
        self._show(self.settings | self._checked(initial), refit=True, progress=True)
        self._first = self.settings

        for name, control in controls.items():
            control.observe(partial(self._moved, name), "value")
        self._show_code.observe(lambda _: self._list_code(), "value")
        self.shortcuts = c.row(
            *(c.button(name, partial(self.preset, name)) for name in self.presets),
            c.button("Reset", self.reset, icon="undo"),
        )
        self.shortcuts.add_class("droplab-shortcuts")
        if "step" in controls:  # linked in the browser, so that a slow kernel just skips frames
            self._player = w.jslink((controls["step"], "index"), (self._play, "value"))
            self.shortcuts.children = (self._play, *self.shortcuts.children)
        self.tools = c.row(
            self._show_code,
            c.button("Fit axes", self.fit_axes, tooltip="Fit the axes to the current setting"),
            *(
                c.button(f"Save {kind.upper()}", partial(self._offer, kind))
                for kind in ("svg", "pdf")
            ),
            self._link,
        )
        parts = (self.shortcuts, self._image, self._caption, self.tools, self._listing)
        super().__init__([c.row(*controls.values()), *parts], layout={"max_width": c.WIDTH})
        self.add_class("droplab-explorer")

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
        """The lines that make `dataset`."""
        return self._recipe.code()

    def set(self, **settings: Any) -> None:
        """Move controls and redraw. If that raises, the explorer stays as it was."""
        self._show(self.settings | self._checked(settings))

    def preset(self, name: str) -> None:
        """Go to one of the `presets`."""
        self._show(
            self._first | choose("preset", name, self.presets) | self._features(self.settings)
        )

    def reset(self) -> None:
        """Go back to the first settings and the first axes."""
        self._show(self._first, refit=self._framed_for != self._first)

    def fit_axes(self) -> None:
        """Fit the axes, which otherwise stay still, to the current setting."""
        self._show(self.settings, refit=True)

    def save(self, path: Any, format: str | None = None) -> None:
        """Save the figure; the suffix of `path`, such as .svg, .pdf or .png, sets the format."""
        with _quietly():
            self.figure.savefig(path, format=format)

    def _checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        checked = dict(settings)
        for name, value in settings.items():
            control = choose("control", name, self.controls)
            if isinstance(control, w.Dropdown):
                choose(name, value, dict.fromkeys(c.values_of(control)))
            elif isinstance(control.value, int):
                checked[name] = int(one_number(name, whole_numbers(name, value, "a count")))
            elif isinstance(control.value, float):
                checked[name] = one_number(name, value)
        return checked

    @staticmethod
    def _features(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: settings[name] for name in ("x", "y") if name in settings}

    def _view(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name not in self._recipe.reads}

    def _show(self, settings: dict[str, Any], refit: bool = False, progress: bool = False) -> None:
        inputs = settings | self._fixed
        if "step" in settings and settings["step"] not in inputs["steps"]:
            inputs["steps"] = sorted([*inputs["steps"], settings["step"]])
        with _quietly(), reporting(progress):
            dataset = self._recipe.run(inputs)
            if refit or self._view(settings) != self._view(self.settings):
                self._plot = self._plot_type(dataset, **self._view(settings))
                self._framed_for = settings
            else:
                self._plot.update(dataset)
        self.dataset, self.settings = dataset, settings
        self._image.value = self._plot.jpeg()
        self._caption.value, self._link.value = c.paragraph(self.sentence), ""
        self._list_code()
        self._place(settings)

    def _place(self, settings: Mapping[str, Any]) -> None:
        """Move the controls without drawing once for each."""
        with self._unobserved():
            for name, value in settings.items():
                c.move(self.controls[name], value)
        if "step" in settings:
            self._play.max = len(self.controls["step"].options) - 1

    @contextmanager
    def _unobserved(self) -> Iterator[None]:
        self._moving = True
        try:
            yield
        finally:
            self._moving = False

    def _moved(self, name: str, change: Any) -> None:
        # The browser sends a control's next value only once this returns, and then only its latest.
        if not self._moving:
            try:
                self.set(**{name: change.new})
            except Exception as error:
                self._failed(error)

    def _failed(self, error: Exception) -> None:
        self._caption.value = c.paragraph(f"{error} The picture is the last good one.", "alert")
        raise error

    def _list_code(self) -> None:
        self._listing.value = c.listing(self.code) if self._show_code.value else ""

    def _offer(self, kind: str) -> None:
        file = io.BytesIO()
        if kind == "nc":
            self.dataset.to_netcdf(file, engine="h5netcdf")
        else:
            self.save(file, kind)
        self._link.value = c.download(f"{self._name}.{kind}", file.getvalue())

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        still, metadata = self.figure.bundle()
        return super()._repr_mimebundle_(**options) | still | {"text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return f"<{self._name} explorer>"


@contextmanager
def _quietly() -> Iterator[None]:
    """Divergence is a result here, and no remark on a design is worth repeating at every move."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
