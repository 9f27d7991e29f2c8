import base64
import gc
import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text
from uploads import LINE, NAMES, TABLE, csv, run, undrawn

import droplab as dl
from droplab import widgets
from droplab.widgets.explorers.your_data import advice_explorer, cell_memory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def explorer(monkeypatch):
    return undrawn(monkeypatch)


def same_advice(explorer, problem, sgd=None, steps=100, **options):
    advice = dl.advise(problem, optimizer=sgd or dl.SGD(momentum=0.9), steps=steps, **options)
    names = ("p", "lr", "steps", "loo_error", "excess_error")
    return all(np.isclose(explorer.dataset[name], advice[name]) for name in names)


def is_stale(explorer):
    return "droplab-stale" in explorer.advice._dom_classes


def press(box, label):
    (button,) = (each for each in box.children if getattr(each, "description", "") == label)
    button.click()


def test_shown_code_reproduces_the_dataset_for_each_source(explorer):
    def check(explorer):
        xr.testing.assert_identical(run(explorer.code)["dataset"], explorer.dataset)

    check(explorer)
    check(widgets.your_data(target="bmi", features=["bp", "s5"], scheme="shared", steps=100))
    explorer.load("it's.csv", csv(TABLE[3:], sep=";", decimal=","))
    check(explorer)
    assert same_advice(explorer, dl.Problem.from_table(TABLE[3:], "y"))


def test_pasted_code_fits_the_table_that_was_advised_on_or_stops(explorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    on_disk, content = tmp_path / "mine.csv", csv(TABLE[7:])
    on_disk.write_bytes(csv(TABLE[:12]))
    explorer.load("mine.csv", content)
    code = explorer.snippets["scikit-learn"]
    assert run(code)["problem"].n == 18

    explorer.load("mine.csv", csv(TABLE[1:]))
    gc.collect()
    with pytest.raises(ValueError, match="not the file that was advised on"):
        run(code)
    on_disk.unlink()
    with pytest.raises(FileNotFoundError, match="Upload it"):
        run(code)
    on_disk.write_bytes(content)
    assert run(code)["problem"].n == 18


def test_the_training_can_be_chosen(explorer):
    explorer.set(momentum=0.3, steps=250, intercept="bias", standardize=False, scheme="shared")
    assert explorer.controls["steps"].label == "250"
    problem = dl.Problem.from_table(TABLE, "y", intercept="bias", standardize=False)
    explorer.controls["batch"].label = "8"
    assert same_advice(explorer, problem, dl.SGD(8, 0.3, sampling="epochs"), 250, scheme="shared")
    explorer.controls["drop_last"].label = "kept"
    kept = dl.SGD(8, 0.3, sampling="epochs", drop_last=False)
    assert same_advice(explorer, problem, kept, 250, scheme="shared")
    explorer.controls["steps"].label = "none; fresh batches"
    assert same_advice(explorer, problem, dl.SGD(8, 0.3), None, scheme="shared")


def test_groups_leave_together_and_are_no_feature(explorer):
    table = pd.concat([TABLE, TABLE + 0.1], ignore_index=True).assign(patient=[*range(25)] * 2)
    grouped = dl.Problem.from_table(table, "y", groups="patient")
    explorer.set(batch=None)
    explorer.load("visits.csv", csv(table[["patient", *TABLE]]))
    explorer.controls["groups"].choose("patient")
    assert same_advice(explorer, grouped) and "patient" not in explorer.controls["features"].options
    given = widgets.your_data(grouped, batch=None, steps=100)
    assert same_advice(given, grouped)
    assert run(given.snippets["scikit-learn"])["problem"].groups.max() == 24


def test_the_first_advice_is_short_enough_to_run_and_follows_the_masks():
    explorer = widgets.your_data()
    first = explorer.dataset
    assert first.steps <= 1000 and first.excess_error < 0.02 * first.loo_error
    explorer.preset("Shared masks")
    assert explorer.dataset.p == first.p and explorer.dataset.alpha != first.alpha


@pytest.mark.parametrize(
    "settings",
    [
        {"batch": -1},
        {"target": "z"},
        {"features": "z"},
        {"intercept": 3},
        {"rate": 1},
        {"groups": "z"},
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(explorer, settings):
    before = explorer.settings, [control.value for control in explorer.controls.values()]
    with pytest.raises(ValueError, match=next(iter(settings))):
        explorer.set(**settings)
    assert (explorer.settings, [c.value for c in explorer.controls.values()]) == before


def test_a_new_response_returns_the_old_one_to_the_features(explorer):
    explorer.controls["target"].value = "_id"
    assert explorer.problem.features == ("<b>x</b>", "$cost_1$", "y")
    explorer.controls["target"].value = "y"
    explorer.controls["features"].value = NAMES[:2]
    for target, features in [(NAMES[0], [NAMES[1], "y"]), ("y", NAMES[:2])]:  # "_id" stays out
        explorer.controls["target"].value = target
        assert explorer.problem.features == explorer.controls["features"].value == tuple(features)
    explorer.set(target="_id", features=NAMES[:1])
    assert explorer.problem.features == tuple(NAMES[:1])


def test_a_click_unticks_one_feature_and_a_name_from_another_table_does_nothing(explorer):
    explorer.controls["features"].choose("_id", False)
    assert explorer.problem.features == tuple(NAMES[:2])
    explorer.load("other.csv", csv(TABLE.set_axis([*"abcd"], axis=1)))
    explorer.controls["target"].choose("_id")
    explorer.controls["features"].choose("$cost_1$", False)
    assert (explorer.problem.target, explorer.problem.features) == ("d", ("a", "b", "c"))


def test_reset_keeps_the_upload_and_its_columns(explorer):
    explorer.load("mine.csv", csv(TABLE[3:]))
    explorer.set(target="_id", features=["y"], momentum=0.5, intercept="bias", other_p=0.3)
    press(explorer.shortcuts, "Reset")
    assert same_advice(explorer, dl.Problem.from_table(TABLE[3:], "_id", features=["y"]))
    assert explorer.dataset.other_p == 0.8 and not explorer.problem.has_bias


@pytest.fixture
def one_cell(monkeypatch):
    monkeypatch.setattr(cell_memory, "this_place", lambda source: ("a cell", 1))
    monkeypatch.setattr(advice_explorer, "_LATEST", {})


def test_a_cell_that_is_run_again_keeps_its_menus_with_no_upload_too(monkeypatch, one_cell):
    first = undrawn(monkeypatch)
    first.set(target="_id", features=["y"], momentum=0.5, standardize=False, p=0.9, other_p=0.3)
    for _ in range(2):
        again = undrawn(monkeypatch)
        xr.testing.assert_identical(again.dataset, first.dataset)
        assert all(again.controls[name].value == c.value for name, c in first.controls.items())
    edited = undrawn(monkeypatch, features=["_id"])
    assert (edited.problem.target, edited.problem.features) == ("y", ("_id",))
    assert edited.settings["momentum"] == 0.5
    press(edited.panel.children[0], "Use the diabetes data")
    assert undrawn(monkeypatch, features=["_id"]).problem.n == 442


def test_a_cell_that_is_run_again_keeps_its_upload_and_menus_unless_edited(monkeypatch, one_cell):
    first = undrawn(monkeypatch, features=NAMES[0])
    first.load("mine.csv", csv(TABLE.set_axis([*"abcd"], axis=1)))
    first.set(target="a", batch=8, momentum=0.0, steps=50, intercept="bias")
    first.set(other_p=0.3)
    again = undrawn(monkeypatch, features=NAMES[0])
    xr.testing.assert_identical(again.dataset, first.dataset)
    assert all(again.controls[name].value == each.value for name, each in first.controls.items())
    edited = undrawn(monkeypatch, steps=70)
    assert [edited.settings[name] for name in ("target", "batch", "steps")] == ["a", 8, 70]
    edited.reset()
    assert [edited.settings[name] for name in ("target", "batch", "steps")] == ["a", 32, 70]


def test_what_was_dropped_or_recoded_is_shown_as_text(explorer):
    table = TABLE.assign(**{"<i>k</i>": 0.1, "site": ["a", "b"] * 12 + ["a"], "flag": TABLE.y > 0})
    table.loc[4, "_id"] = np.nan
    explorer.load("<u>.csv", csv(table))
    shown = explorer.notes.value
    assert "&lt;i&gt;k" in shown and "&lt;u&gt;" in shown and "<i>" not in shown
    assert explorer.problem.target == "y"
    assert "Dropped 1 of 25" in shown and "Recoded" in shown and "alert" not in shown


@pytest.mark.parametrize(
    "content", [b"", b"a,b\nx,y\nz,w\n", b"\x89PNG\r\n\x00\x01", b"a\n1.5\n4\n"]
)
def test_after_a_bad_file_the_earlier_advice_is_marked_as_such(explorer, content):
    before = explorer.dataset, explorer.code, explorer.settings
    explorer.load("bad.csv", content)
    assert explorer.dataset is before[0] and (explorer.code, explorer.settings) == before[1:]
    explorer.controls["other_p"].value = 0.3
    explorer.controls["batch"].value = 8
    assert explorer.message.startswith("bad.csv: ") and is_stale(explorer)
    assert "earlier advice, for your problem" in explorer.alert.value
    explorer.back.click()
    assert not explorer.message and not is_stale(explorer)
    assert explorer.controls["features"].value == tuple(NAMES)


def test_the_picture_and_the_advice_name_the_table():
    explorer = widgets.your_data(batch=None, steps=100)
    explorer.load("$my$ table.csv", csv(TABLE[:10]))
    title = "$my$ table.csv: predicting y from 10 rows"
    (text,) = (text for text in explorer.figure.findobj(Text) if text.get_text() == title)
    assert not text.get_parse_math()
    assert "$my$ table.csv" in explorer.sentence and "too few" in explorer.sentence


def test_the_picture_marks_the_advised_run_whatever_the_verdict():
    def check(title):
        data = explorer.dataset
        lines = (line for ax in explorer.figure.axes for line in ax.lines)
        stars = [line.get_xydata()[0].tolist() for line in lines if line.get_label() == "advised"]
        assert stars == [[data.p, data.loo_error], [data.p, data.lr]]
        assert title in explorer.figure.get_suptitle().splitlines()[0]

    explorer = widgets.your_data(dl.Problem.from_table(LINE, "y"), p=0.5, steps=100)
    check("Dropout at rate 0.5 shows no gain")
    explorer.controls["p"].value = "1"
    check("use rate 0")
    assert "use dropout rate 0." in explorer.sentence
    explorer.load("noisy.csv", csv(TABLE))  # p was chosen for the other table
    assert explorer.dataset.p < 1 and explorer.controls["p"].value == ""
    check("noisy.csv")


def test_there_is_advice_without_dropout_where_least_squares_interpolates():
    explorer = widgets.your_data(dl.Problem.from_table(TABLE[:4], "y"), p=1, steps=100)
    errors, _, rates = (ax.get_legend_handles_labels()[1] for ax in explorer.figure.axes)
    assert "advised" in rates and "advised" not in errors and "nan" not in explorer.sentence


def test_long_names_are_drawn_whole_and_inside_the_figure():
    stem = "Average temperature of the cooling water at the inlet of the second turbine, in "
    names = [f"{stem}May", f"{stem}June", "_$x$"]
    table = TABLE.set_axis([*names, "y"], axis=1)
    figure = widgets.your_data(dl.Problem.from_table(table, "y")).figure
    texts = {t.get_text().replace("\n", " ")[3:]: t for t in figure.findobj(Text)}
    for name in [*names[:2], r"_\$x\$"]:  # matplotlib's way to write a dollar sign
        assert all(figure.bbox.contains(*at) for at in texts[name].get_window_extent().corners())


def test_the_result_downloads_as_netcdf_named_for_its_setting(explorer):
    press(explorer.tools, "Save netCDF")
    link = explorer.link.value
    assert "_target=y_" in link and "_drop_last=dropped_momentum=0.9_" in link
    content = base64.b64decode(re.search('base64,([^"]*)', link)[1])
    xr.testing.assert_identical(xr.load_dataset(io.BytesIO(content)), explorer.dataset)


def test_a_model_is_refused():
    with pytest.raises(ValueError, match="is a model"):
        widgets.your_data(dl.examples.two_features())
