"""The playground's Python side: its settings, droplab's numbers for them, and its page."""

import json
import re
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from string import Template

import anywidget
import numpy as np
import traitlets
import xarray as xr
from numpy.typing import ArrayLike

from droplab.plots.style import COLORS, BookFigure
from droplab.plumbing.arguments import Array, choose, flag, one_number
from droplab.plumbing.matching import coefficients
from droplab.plumbing.progress import reporting
from droplab.plumbing.streams import noise
from droplab.widgets.explorers.playground import wording
from droplab.widgets.explorers.playground.still import still

Setting = float | bool | tuple[float, ...]

SWITCHES = {"average": False, "exposure": False}
DEFAULTS: dict[str, Setting] = {"p": 0.7, "alpha": 0.4, "correlation": 0.5, "start": (0.0, 0.0)}
DEFAULTS |= SWITCHES
RANGES = {"p": (0.05, 1), "alpha": (0.01, 10), "correlation": (-0.99, 0.99), "start": (-10, 10)}
_SPEC = {
    "ranges": RANGES,
    "switches": list(SWITCHES),
    "noise": noise(np.array([0]), 2)[0].tolist(),  # in Y, as `two_features` observes it
    "colors": dict(COLORS),
    "words": wording.WORDS,
    "code": wording.CODE,
}
_MODULES = ("theory", "runs", "exposure", "words", "panel", "views", "controls", "address")


def _read(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _script() -> str:
    """The modules as one, for a widget or a saved page has no other file to import from."""
    joined = "\n".join(_read(f"{name}.js") for name in _MODULES)
    return re.sub(r"(?m)^import .*\n", "", joined)


class Playground(anywidget.AnyWidget):
    """What `playground` returns. Each setting is also a trait, to observe or to link.

    >>> toy = Playground(p=0.6)
    >>> toy.set(alpha=3)
    >>> toy.alpha, toy.dataset.regime.item()
    (3.0, 'mean_diverges')
    """

    _esm, _css = _script(), _read("playground.css")
    spec = traitlets.Dict(_SPEC, read_only=True).tag(sync=True)
    p = traitlets.Any().tag(sync=True)
    alpha = traitlets.Any().tag(sync=True)
    correlation = traitlets.Any().tag(sync=True)
    start = traitlets.Any().tag(sync=True)
    average = traitlets.Any().tag(sync=True)
    exposure = traitlets.Any().tag(sync=True)

    def __init__(self, **settings: ArrayLike) -> None:
        self._first = DEFAULTS | {name: _checked(name, value) for name, value in settings.items()}
        self._compute = lru_cache(maxsize=1)(wording.dropout_and_ridge)
        super().__init__(**self._first)

    @property
    def settings(self) -> dict[str, Setting]:
        """The value of each control."""
        return {name: getattr(self, name) for name in DEFAULTS}

    @property
    def code(self) -> str:
        """The lines that make `dataset`."""
        return wording.CODE.format_map(self.settings | {"start": list(self.start)})

    @property
    def dataset(self) -> xr.Dataset:
        """droplab's runs and exact values for the current setting, computed when asked for."""
        with reporting(False):
            return self._compute(self.p, self.alpha, self.correlation, self.start, self.average)

    @property
    def sentence(self) -> str:
        """What the current setting shows, in words."""
        return wording.sentence(self.dataset, self.correlation, self.average)

    @property
    def figure(self) -> BookFigure:
        """The still picture, as a matplotlib figure."""
        figure = still(self.dataset, self.average, self.exposure)
        figure.alt += f" {self.sentence}"
        return figure

    def set(self, **settings: ArrayLike) -> None:
        """Move controls. If a value is refused, none of them moves."""
        checked = {name: _checked(name, value) for name, value in settings.items()}
        with self.hold_sync():
            for name, value in checked.items():
                setattr(self, name, value)

    def reset(self) -> None:
        """Go back to the first settings."""
        self.set(**self._first)

    def html(self) -> str:
        """The live playground at the current setting, as markup to put into a page."""
        # With "<" escaped, no text can close the script element.
        arguments = json.dumps([_SPEC, self.settings]).replace("<", r"\u003c")
        place = 'document.querySelector(".droplab-page:empty")'
        return (
            f'<style>{self._css}</style><div class="droplab-page"></div>'
            f"<noscript>The playground needs JavaScript. {self.sentence}</noscript>"
            f'<script type="module">{self._esm}\nmount({place}, ...{arguments});</script>'
        )

    def save(self, path: str | Path) -> None:
        """Save a page that works offline (.html), or the still picture (.svg, .pdf, .png)."""
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            page = Template(_read("page.html")).substitute(playground=self.html())
            Path(path).write_text(page, encoding="utf-8")
        elif suffix:
            self.figure.savefig(path)
        else:
            raise ValueError(f"{str(path)!r} has no suffix; use .html, .svg, .pdf or .png.")

    @traitlets.validate(*DEFAULTS)
    def _validated(self, proposal: traitlets.Bunch) -> Setting:
        return _checked(proposal.trait.name, proposal.value)

    def _repr_mimebundle_(self, **options: dict) -> tuple[dict, dict]:
        figure = self.figure
        figure.canvas.draw()
        picture, described = figure.bundle()
        described["image/png"]["caption"] = self.sentence
        live, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        setting = {"droplab": {"playground": self.settings}}  # the site brings the still to life
        return live | picture | {"text/plain": repr(self)}, metadata | described | setting

    def __repr__(self) -> str:
        return "<playground explorer>"


def playground(problem: None = None, **settings: ArrayLike) -> Playground:
    """Two features with Y observed, computed and drawn in the browser, so it follows a finger.

    Settings: `p`, `alpha`, `correlation`, `start` (two coefficients), `average` and `exposure`.
    Unlike the other explorers, it takes no `problem`.

    >>> round(playground(p=0.7, alpha=0.5).dataset.floor.item(), 4)
    0.0637
    """
    if problem is not None:
        raise TypeError(
            "The playground takes no problem, only settings by name, such as correlation=0.8: "
            "it always shows dl.examples.two_features. For your own, use widgets.cloud(problem)."
        )
    return Playground(**settings)


def _checked(name: str, given: ArrayLike) -> Setting:
    choose("setting", name, DEFAULTS)
    if name in SWITCHES:
        return flag(name, given)
    if name == "start":
        pair = coefficients(name, given, ("x1", "x2"))
        _require_in_range(name, given, pair)
        return tuple(np.ravel(pair).tolist())
    number = one_number(name, given)
    _require_in_range(name, given, number)
    return float(number)


def _require_in_range(name: str, given: ArrayLike, value: Array | float) -> None:
    low, high = RANGES[name]
    if not np.all((low <= value) & (value <= high)):
        raise ValueError(
            f"{name}={given!s} is outside the playground, whose range is from {low} to {high}. "
            "The other explorers and droplab's functions go further."
        )
