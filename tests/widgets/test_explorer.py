"""What the Explorer class gives every explorer, tried on one."""

import base64
import gc
import re

import numpy as np
import pytest
from ipywidgets import Button
from matplotlib.artist import Artist

import droplab as dl
from droplab import widgets


@pytest.fixture
def explorer():
    return widgets.cloud()


def pixels(explorer):
    return np.array(explorer.figure.pixels())


def press(explorer, label):
    everything = (*explorer.shortcuts.children, *explorer.tools.children)
    (found,) = (w for w in everything if getattr(w, "description", "") == label)
    found.click() if isinstance(found, Button) else setattr(found, "value", not found.value)


def test_a_blitted_picture_equals_a_whole_redraw(explorer):
    explorer.set(alpha=3)
    explorer.set(p=0.35, alpha=0.6, step=12)
    blitted = pixels(explorer)
    explorer.figure.canvas.draw()
    differs = (blitted != pixels(explorer)).any(axis=-1)
    assert differs.mean() < 1e-3  # where data and spines overlap, their order differs


def test_values_between_the_stops_are_kept_exactly(explorer):
    explorer.set(p=0.333, alpha=0.4321, step=137)
    data = explorer.dataset
    assert (data.p, data.alpha, data.now) == (0.333, 0.4321, 137)
    assert [explorer.controls[name].value for name in ("p", "alpha", "step")] == [
        0.333,
        0.4321,
        137,
    ]
    exact = dl.moments(dl.examples.two_features(observed=True), 0.333, 0.4321, [137])
    assert data.mse.sel(step=137) == pytest.approx(exact.mse.item())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"p": 0}, "keeps no features"),
        ({"alpha": -1}, "step size"),
        ({"step": 2.5}, "whole numbers"),
        ({"p": [0.2, 0.3]}, "one number"),
        ({"rate": 0.2}, "choose from 'p', 'alpha', 'step'"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(explorer, settings, message):
    before = explorer.dataset, explorer.settings, explorer.code
    with pytest.raises(ValueError, match=message):
        explorer.set(**settings)
    assert (explorer.dataset is before[0], explorer.settings, explorer.code) == (True, *before[1:])


def test_a_callback_that_raises_is_not_swallowed(explorer, monkeypatch):
    monkeypatch.setattr(dl, "moments", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        explorer.controls["p"].value = 0.3
    assert "last good" in explorer._caption.value


def test_reset_returns_to_the_first_settings_and_axes():
    explorer = widgets.cloud(p=0.9)
    first = pixels(explorer)
    press(explorer, "Large step")
    assert explorer.settings["p"] == 0.9
    still = pixels(explorer)
    press(explorer, "Fit axes")
    assert not np.array_equal(pixels(explorer), still)
    press(explorer, "Reset")
    np.testing.assert_array_equal(pixels(explorer), first)


def test_shown_code_follows_the_controls(explorer):
    press(explorer, "Show code")
    explorer.set(p=0.3)
    assert "p = 0.3" in explorer._listing.value


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_saving_gives_vector_graphics_and_leaves_the_picture(explorer, tmp_path, kind, start):
    before = pixels(explorer)
    explorer.save(tmp_path / f"slide.{kind}")
    press(explorer, f"Save {kind.upper()}")
    offered = base64.b64decode(re.search('base64,([^"]*)', explorer._link.value)[1])
    for content in (offered, (tmp_path / f"slide.{kind}").read_bytes()):
        assert content.startswith(start) and b"<image" not in content
    np.testing.assert_array_equal(pixels(explorer), before)


def test_moves_leave_no_artists_behind(explorer):
    def count_after(moves):
        for move in range(moves):
            explorer.set(step=move)
        explorer.set(step=40)
        gc.collect()
        return sum(issubclass(type(thing), Artist) for thing in gc.get_objects())

    assert count_after(3) >= count_after(30)
