"""What the Plot class gives every plot, tried on two that are as small as can be."""

import numpy as np
import pictures
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from droplab.plots import figure
from droplab.plots import marks as m
from droplab.plots.edges import tag
from droplab.plots.names import shorten
from droplab.plots.outcome import Outcome
from droplab.plots.plot import Plot
from droplab.plots.view import follow, follow_equally


def level_at(height):
    return xr.Dataset({"height": height}, {"step": range(5), "now": 2})


class Level(Outcome):
    height: float


class Fixed(Plot):
    """Sets its axes and its title once, in `frame`."""

    reads = Level
    panels = (("A level", "step", "height"),)
    alt = "A level."
    legend_columns = (1,)

    def frame(self, v, ax):
        ax.set(xlim=(0, 4), yscale="log", ylim=(0.01, 10))

    def draw(self, v, ax):
        m.level(ax, v.height, "target", "the level")
        m.point(ax, v.now, v.height, "theory")

    def describe(self, v):
        return f"It is {m.number(v.height)}."


class Following(Fixed):
    def frame(self, v, ax):
        ax.set_xlim(0, 4)

    def draw(self, v, ax):
        m.titles([ax], "a level" if v.height > 0 else "a level that lies below zero, " * 3)
        follow(ax.yaxis, 0, v.height)
        super().draw(v, ax)


def test_fixed_axes_stay_and_flag_what_has_left_them():
    plot = Fixed(level_at(1.0))
    (ax,) = plot.axes
    limits = ax.axis()
    for height, flag, arrow in ((1e5, "↑ the level", "^"), (0.0, "↓ the level: 0", "v")):
        plot.update(level_at(height))
        assert [text.get_text() for text in ax.texts] == [flag]
        assert ax.lines[-1].get_marker() == arrow and ax.axis() == limits
    plot.update(level_at(2.0))
    assert not ax.texts and len(ax.lines) == 2 and plot.sentence == "It is 2."


def test_the_arrowhead_of_a_hollow_point_is_hollow():
    class Hollow(Fixed):
        def draw(self, v, ax):
            m.point(ax, v.now, v.height, "theory", mfc="white", mec="red")

    arrow = Hollow(level_at(1e5)).axes[0].lines[-1]
    assert (arrow.get_marker(), arrow.get_mfc(), arrow.get_mec()) == ("^", "white", "red")


def test_what_does_not_exist_leaves_the_legend_and_comes_back():
    plot = Fixed(level_at(1.0))
    first = plot.jpeg()
    plot.update(level_at(np.nan))
    assert plot.axes[0].get_legend() is None
    plot.update(level_at(1.0))
    assert plot.jpeg() == first


SYMBOLS = {
    "a dashed line": lambda ax: m.level(ax, 1, "target", "it", ls="--"),
    "a thick line": lambda ax: m.level(ax, 1, "target", "it", lw=4),
    "another colour": lambda ax: m.level(ax, 1, "ridge", "it"),
    "a point": lambda ax: m.point(ax, 2, 1, "target", "it"),
    "an area": lambda ax: m.band(ax, [0, 4], 1, 2, "target", "it"),
    "threads": lambda ax: m.threads(ax, [0, 4], [[1], [2]], "target", "it"),
}


@pytest.mark.parametrize("other", SYMBOLS.values(), ids=SYMBOLS)
def test_a_legend_follows_a_symbol_that_changes_under_the_same_name(other):
    class Changing(Fixed):
        def draw(self, v, ax):
            if v.height > 1:
                other(ax)
            else:
                m.level(ax, 1, "target", "it")

    plot = Changing(level_at(1.0))
    plot.update(level_at(2.0))
    assert plot.jpeg() == Changing(level_at(2.0)).jpeg()


def test_the_frame_is_drawn_again_only_when_the_subject_is_lost(monkeypatch):
    plot, drawn = Following(level_at(1.0)), []
    monkeypatch.setattr(plot.figure.canvas, "draw", lambda: drawn.append(1))
    for height, is_lost in ((0.5, False), (1.0, False), (1.2, True), (1.35, False), (0.1, True)):
        drawn.clear()
        plot.update(level_at(height))
        assert bool(drawn) == is_lost, height


def test_after_new_axes_and_a_longer_title_the_picture_is_whole_and_as_if_redrawn():
    plot = Following(level_at(1.0))
    plot.update(level_at(-2.5e-12))
    blitted = np.array(plot.figure.pixels())
    plot.figure.canvas.draw()
    assert (blitted != np.array(plot.figure.pixels())).any(axis=-1).mean() < 1e-3
    assert list(pictures.crowding(plot.figure)) == []


SIZES = st.floats(1e-30, 1e30)


@settings(max_examples=25)
@given(st.lists(st.tuples(SIZES, SIZES), min_size=1, max_size=4))
def test_followed_values_are_in_view_after_any_history(moves):
    _, (curves, plane) = figure(("", "", ""), ("", "", ""))
    curves.set_yscale("log")
    for one, other in moves:
        follow(curves.yaxis, one, [other, np.nan, np.inf, 0])
        low, high = curves.get_ylim()
        assert low < min(one, other) and max(one, other) < high
        follow_equally(plane, [0, one], [-other, 0])
        assert pictures.in_panel(plane, plane.transData.transform([[0, 0], [one, -other]])).all()
        assert np.divide(*pictures.pixels_per_unit(plane)) == pytest.approx(1)
        assert max(one / np.ptp(plane.get_xlim()), other / np.ptp(plane.get_ylim())) > 0.3


def test_tags_at_one_corner_stay_inside_and_apart():
    fig, (ax,) = figure(("Corner", "x", "y"))
    fig.canvas.draw()
    for name in ("$first$", "second", "third"):
        tag(ax, 1, 1, name)
    assert all(pictures.in_panel(ax, t.get_window_extent().get_points()).all() for t in ax.texts)
    assert list(pictures.crowding(fig)) == []


WORDS = st.sampled_from(["Temperatura ", "Media ", "Maxima ", "(C)", "2020", "2021", "_"])


@given(st.sets(st.lists(WORDS, min_size=1, max_size=6).map("".join)), st.integers(10, 24))
def test_shortened_names_fit_and_differ(names, letters):
    names = sorted(names)
    short = [shorten(name, letters, names) for name in names]
    assert len(set(short)) == len(names) and all(len(name) <= letters for name in short)


def test_a_shortened_name_keeps_the_part_that_differs():
    names = ["Temperatura Media (C)", "Temperatura Maxima (C)"]
    assert [shorten(name, 14, names) for name in names] == ["Temp…Media (C)", "Temp…Maxima (…"]


def test_a_plot_gets_what_it_declares_and_nothing_else():
    assert not hasattr(Level(level_at(1.0).assign(width=2)), "width")
    with pytest.raises(KeyError, match="Level declares 'height'"):
        Level(level_at(1.0).drop_vars("height"))
