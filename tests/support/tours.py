"""Take an explorer wherever a reader can, and keep what it shows and says at each stop.

An explorer is built once for each problem, and all the tests of one file share its tour.
"""

import re
import warnings
from functools import cache
from itertools import cycle, product
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pictures
import pytest
import xarray as xr
from claims import Training, quoted
from matplotlib.backends.backend_agg import FigureCanvasAgg

import droplab as dl
from droplab import widgets
from droplab.plots.plot import Plot
from droplab.widgets.machinery.controls import values_of

ODD_NAMES = [
    "$cost_1$",
    r"$\frac{$ <b>",
    *(f"_mean daily temperature in the shade at {h}h" for h in (9, 15)),
]
_rng = np.random.default_rng(3)
DESIGNS = {
    "one feature": _rng.normal(size=(5, 1)),
    "wide, with odd names, raw units and equal columns": pd.DataFrame(
        (1 + _rng.normal(size=(3, 3)))[:, [0, 1, 2, 2]] * [1, 30, 0.3, 0.3], columns=ODD_NAMES
    ),
}
#: Settings between the ends at which a picture is easily wrong, which a test file may add to.
TRAPS = {}


def problem_for(name, design):
    if design == "diabetes" and name != "risk":
        return dl.examples.diabetes()
    X = dl.examples.diabetes().X if design == "diabetes" else DESIGNS[design]
    if name == "risk" or "raw" in design:
        return dl.Problem(X, beta_star=np.ones(X.shape[1]), sigma=0.4)
    return dl.Problem(X, np.cos(np.arange(len(X))))


def ends_of(explorer):
    sliders = {key: each for key, each in explorer.controls.items() if hasattr(each, "readout")}
    return {key: np.take(values_of(slider), [0, -1]).tolist() for key, slider in sliders.items()}


def corners(explorer):
    """Every way to put all the sliders at their ends."""
    ends = ends_of(explorer)
    return [dict(zip(ends, corner, strict=True)) for corner in product(*ends.values())]


def stops(explorer, design, traps):
    """On the toy, every end, corner and choice. Elsewhere, every two sliders meet at all ends."""
    first, ends = explorer.settings, ends_of(explorer)
    if design == "toy":
        yield from ({key: end} for key in ends for end in ends[key] if end != first[key])
        yield from traps
        menus = [key for key in first if key not in ends]
        choices = [{key: value} for key in menus for value in values_of(explorer.controls[key])]
        yield from (choice for choice in choices if not choice.items() <= first.items())
        # The corners take the choices in turn, since all the pairs would take too long.
        for corner, choice in zip(corners(explorer), cycle(choices or [{}])):
            yield corner | choice
        return
    for low in (None, *ends):
        yield {key: ends[key][low not in (None, key)] for key in ends}
    if "x" in first and "odd names" in design:
        yield {"x": ODD_NAMES[2], "y": ODD_NAMES[3]}
        yield {"y": ODD_NAMES[0]}


def look(explorer, preset="", nudged=False):
    """What the tests need of the present picture, which the next move will overwrite."""
    axes = explorer.figure.axes
    texts = [text for ax in axes for text in (*ax.texts, ax.xaxis.label, ax.yaxis.label)]
    legends = [ax.get_legend_handles_labels()[1] for ax in axes]
    return SimpleNamespace(
        preset=preset,
        nudged=nudged,
        picture=hash(explorer.picture.image.value),
        settings=explorer.settings,
        data=explorer.dataset,
        problem=explorer.recipe.names.get("problem"),
        sentence=explorer.sentence,
        titles=[ax.get_title("left").replace("\n", " ") for ax in axes],
        labels=[label for ax in axes for label in (ax.get_xlabel(), ax.get_ylabel())],
        legend=sum(legends, []),
        flagged=[name for ax in axes for name in pictures.flagged(ax)],
        faults=[*pictures.crowding(explorer.figure), *pictures.unseen(explorer.figure)],
        limits=np.array([[ax.get_xlim(), ax.get_ylim()] for ax in axes]),
        literal=[text.get_text() for text in texts if not text.get_parse_math()],
        scales=pictures.pixels_per_unit(axes[0]),
    )


def nudges(explorer):
    """One key press on each slider, and back."""
    for control in explorer.controls.values():
        assert control.description
        if hasattr(control, "readout"):
            first = control.index
            control.index = abs(first - 1)
            yield look(explorer, nudged=True)
            control.index = first


@cache
def tour(name, design):
    """A scene for the first picture, each preset and each slider's ends."""
    make, traps = getattr(widgets, name), TRAPS.get(name, [])
    explorer = make() if design == "toy" else make(problem_for(name, design))
    first, scenes = explorer.settings, [look(explorer)]
    if design == "toy":
        scenes[0].bundle = explorer._repr_mimebundle_()
        scenes += nudges(explorer)
    for preset, settings in explorer.presets.items() if design == "toy" else ():
        explorer.set(**first | settings)  # harder than the button, which starts from fresh axes
        scenes.append(look(explorer, preset))
    # Painting the frame would be half of the time, and from here on only its geometry is judged.
    with (
        patch.object(FigureCanvasAgg, "draw", pictures.place_labels),
        patch.object(Plot, "jpeg", lambda plot: b""),
    ):
        presets = explorer.presets.items() if design == "diabetes" else ()
        for preset, settings in [
            *presets,
            *(("", stop) for stop in stops(explorer, design, traps)),
        ]:
            explorer.set(**first | settings)
            scenes.append(look(explorer, preset))
    with warnings.catch_warnings(action="ignore"):  # outside an explorer, remarks are welcome
        exec(explorer.code, shown := {})
    scenes[0].shown_and_own = shown["dataset"], explorer.dataset
    if design == "toy" and "alpha" in first:  # the first picture of a run that overflows
        explorer.set(**first | {"alpha": 1e9})
        explorer.fit_axes()
        scenes.append(look(explorer))
    return scenes


def tours(*names, designs=("toy", "diabetes", *DESIGNS)):
    cases = [(name, design) for name in names for design in designs]
    return pytest.mark.parametrize(("name", "design"), cases)


def training(scene, scheme="shared"):
    return Training(scene.problem, scene.settings["p"], scene.settings.get("alpha", 0), scheme)


def each(scenes, find):
    """The faults that `find` yields, under the settings at which they arise."""
    return [
        f"{scene.preset or scene.settings}: {fault}" for scene in scenes for fault in find(scene)
    ]


def close(number):
    return pytest.approx(np.asarray(number).tolist(), rel=6e-3)  # sentences give three digits


def check_tour(name, design):
    """What holds for every explorer, whatever it is about."""
    scenes = tour(name, design)
    assert each(scenes, lambda scene: scene.faults) == []
    for scene in scenes:
        assert all(scene.titles) and not re.search(r"\b(nan|inf)\b|, ,|  ", scene.sentence)
        for key, words in (("p", "[Kk]eep probability #"), ("alpha", "and step size #")):
            assert quoted(scene.sentence, words) in (None, [scene.settings.get(key)])
    xr.testing.assert_identical(*scenes[0].shown_and_own)
    if design == "toy":
        _check_key_presses(*scenes)
        _check_presets_and_still(scenes)
        if "alpha" in (last := scenes[-1]).settings:
            assert "diverge" in last.sentence
            assert "diverge" in " ".join([*last.titles, *last.literal])


def _check_key_presses(first, *others):
    for scene in (scene for scene in others if scene.nudged):
        assert scene.picture != first.picture, scene.settings
        assert (scene.limits == first.limits).all(), scene.settings


def _check_presets_and_still(scenes):
    presets = [scene for scene in scenes if scene.preset]
    assert len({scene.picture for scene in presets}) == len(presets) >= 3
    calm = [s for s in presets if not re.search("diverg|no floor|nothing is", s.sentence)]
    assert each([scenes[0], *calm], lambda scene: scene.flagged) == []
    data, metadata = scenes[0].bundle
    assert len(data["image/png"]) < 150_000 and "0x" not in data["text/plain"]
    assert scenes[0].sentence in metadata["image/png"]["alt"]
