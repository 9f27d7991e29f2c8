"""What the Explorer class gives every explorer, tried on one."""

import base64
import gc
import re

import numpy as np
import pictures
import pytest
from ipywidgets import Button
from matplotlib.artist import Artist

import droplab as dl
from droplab import widgets
from droplab.widgets.machinery.controls import slider, typed_value, values_of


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
    assert "last good" in explorer.caption.value
    assert explorer.controls["p"].value == explorer.settings["p"] == 0.7


def test_reset_returns_to_the_first_settings_and_axes():
    explorer = widgets.cloud(p=0.9)
    first = pixels(explorer)
    press(explorer, "Large step")
    assert explorer.settings["p"] == 0.9
    explorer.set(alpha=0.02)
    still = pixels(explorer)
    press(explorer, "Fit axes")
    assert not np.array_equal(pixels(explorer), still)
    press(explorer, "Reset")
    np.testing.assert_array_equal(pixels(explorer), first)


def test_a_preset_frames_its_subject_and_leaves_other_menus_alone():
    explorer = widgets.bounds(result="mean")
    explorer.set(result="averaging", p=0.3)
    explorer.preset("Past the theorem")
    assert (explorer.settings["result"], explorer.settings["p"]) == ("averaging", 0.7)
    np.testing.assert_array_equal(pixels(explorer), pixels(widgets.bounds(**explorer.settings)))
    explorer.reset()
    assert explorer.settings["result"] == "mean"


def test_a_typed_number_takes_effect_or_is_refused_in_words(explorer):
    def type_in(control, typed):
        explorer.minder._handle_custom_msg({"control": control, "typed": typed}, [])

    type_in("p", " 0.333 ")
    type_in("step", "7")
    for control, typed in [("p", "<b>"), ("p", "nan"), ("step", "1e9"), ("step", "2.5")]:
        explorer.caption.value = ""
        type_in(control, typed)
        assert 'role="alert"' in explorer.caption.value and "<b>" not in explorer.caption.value
    last = values_of(explorer.controls["step"])[-1]
    assert f"Type a whole number from 0 to {last}." in explorer.caption.value
    assert (explorer.dataset.p, explorer.dataset.now) == (0.333, 7)
    assert explorer.controls["p"].label == "0.333"


def test_a_count_can_be_typed_as_the_sentence_writes_it():
    steps, keep = slider("step", [1, 10_000], 1), slider("p", [0.05, 1.0], 1.0)
    assert typed_value(steps, "1,000") == 1000
    for control, text in [(steps, "2,5"), (steps, "1,0000"), (keep, "0,001")]:
        with pytest.raises(ValueError, match="cannot be"):
            typed_value(control, text)


def test_play_starts_over_skips_frames_and_stops_at_the_end(explorer):
    clock, stops = explorer.shortcuts.children[0], values_of(explorer.controls["step"])
    clock.playing = True
    for ticks, step in [(1, stops[0]), (3, stops[3]), (1000, stops[-1])]:
        assert clock.playing
        clock.value += ticks
        assert explorer.dataset.now == step
    assert not clock.playing
    clock.value = 0
    assert explorer.dataset.now == stops[0]


@pytest.mark.parametrize("label", ["Reset", "Large step"])
def test_a_shortcut_stops_the_play_though_a_tick_is_on_its_way(explorer, label):
    clock, first = explorer.shortcuts.children[0], explorer.settings["step"]
    clock.playing = True
    clock.value += 1
    press(explorer, label)
    clock.value += 1
    assert not clock.playing and explorer.dataset.now == first


def test_a_step_typed_during_play_stays_and_so_does_a_refusal(explorer):
    clock = explorer.shortcuts.children[0]
    for typed in ("17", "seventeen"):
        clock.playing = True
        explorer.minder._handle_custom_msg({"control": "step", "typed": typed}, [])
        clock.value += 1
        assert not clock.playing and explorer.dataset.now == 17
    assert "cannot be “seventeen”" in explorer.caption.value


def test_the_legend_of_averaging_follows_runs_that_spread_too_far_to_draw():
    explorer = widgets.averaging(alpha=1.8, step=20)
    for step in (10_000, 20):
        explorer.set(step=step)
        assert list(pictures.unseen(explorer.figure)) == []


def test_saving_stops_the_play_and_so_keeps_its_link(explorer):
    clock = explorer.shortcuts.children[0]
    clock.playing = True
    clock.value += 1
    press(explorer, "Save SVG")
    clock.value += 1
    assert not clock.playing and "step=0.svg" in explorer.link.value


def test_showing_the_code_stops_the_play_so_that_it_can_be_copied(explorer):
    clock = explorer.shortcuts.children[0]
    clock.playing = True
    press(explorer, "Show code")
    listed = explorer.listing.value
    clock.value += 1
    assert not clock.playing and explorer.listing.value == listed != ""


def test_a_saved_figure_states_its_setting(explorer):
    explorer.set(p=0.35, alpha=0.125, step=9)
    press(explorer, "Save SVG")
    assert 'download="cloud_p=0.35_alpha=0.125_step=9.svg"' in explorer.link.value
    svg = base64.b64decode(re.search('base64,([^"]*)', explorer.link.value)[1]).decode()
    assert "keep probability p = 0.35, step size α = 0.125, step k = 9" in svg


def test_moves_after_saving_are_drawn_as_before(explorer, tmp_path):
    explorer.set(step=3)
    before = pixels(explorer)
    explorer.set(step=9)
    explorer.save(tmp_path / "slide.png")
    explorer.set(step=3)
    np.testing.assert_array_equal(pixels(explorer), before)


def test_shown_code_follows_the_controls(explorer):
    press(explorer, "Show code")
    explorer.set(p=0.3)
    assert "p = 0.3" in explorer.listing.value


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_saving_gives_vector_graphics_and_leaves_the_picture(explorer, tmp_path, kind, start):
    before = pixels(explorer)
    explorer.save(tmp_path / f"slide.{kind}")
    press(explorer, f"Save {kind.upper()}")
    offered = base64.b64decode(re.search('base64,([^"]*)', explorer.link.value)[1])
    for content in (offered, (tmp_path / f"slide.{kind}").read_bytes()):
        assert content.startswith(start) and b"<image" not in content
    np.testing.assert_array_equal(pixels(explorer), before)


def test_a_replaced_figure_gives_its_pixels_back_and_can_still_be_drawn():
    explorer = widgets.neuron()
    old, renderer = explorer.figure, explorer.figure.canvas.get_renderer()
    old.canvas.draw()
    before = np.array(old.pixels())
    explorer.reset()
    assert renderer.buffer_rgba().nbytes == 4
    old.canvas.draw()
    np.testing.assert_array_equal(old.pixels(), before)


def test_moves_leave_no_artists_behind(explorer):
    def count_after(moves):
        for move in range(moves):
            explorer.set(step=move)
        explorer.set(step=40)
        gc.collect()
        return sum(issubclass(type(thing), Artist) for thing in gc.get_objects())

    assert count_after(3) >= count_after(12)
