import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import droplab as dl
from droplab import widgets

NAMES = ["<b>x</b>", "$cost_1$", "_id"]
_rng = np.random.default_rng(5)
TABLE = pd.DataFrame(_rng.normal(size=(25, 3)) + _rng.normal(size=(25, 1)), columns=NAMES).round(3)
TABLE["y"] = (TABLE.sum(axis=1) + 3 * _rng.normal(size=25)).round(3)
#: Columns far from centred and of unlike sizes, as a bias has to cope with.
RAW = TABLE * [1, 3, 0.5, 1] + [1, -2, 1, 10]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


@pytest.fixture
def explorer():
    return widgets.your_data(dl.Problem.from_table(TABLE, "y"))


def same_advice(explorer, problem, batch=None, momentum=0.9, steps=1000, **options):
    advice = dl.advise(problem, optimizer=dl.SGD(batch, momentum), steps=steps, **options)
    return all(
        np.isclose(explorer.dataset[k], advice[k]) for k in ("p", "lr", "steps", "loo_error")
    )


def visible(explorer):
    reading = ("sheet", "header", "decimal", "na")
    return {name for name in reading if explorer.controls[name].layout.display != "none"}


def follow(explorer, text):
    """Do on screen what the first remedy in this text says."""
    label, entry = re.search("set “(.*?)” to “(.*?)”", text).groups()
    (control,) = (c for c in explorer.controls.values() if c.description == label)
    assert control.layout.display != "none" and "pass " not in text
    setattr(control, "label" if hasattr(control, "label") else "value", entry)


def is_stale(explorer):
    return "droplab-stale" in explorer._advice._dom_classes


def test_shown_code_reproduces_the_dataset_for_each_source(explorer, tmp_path, monkeypatch):
    def check(explorer):
        exec(explorer.code, names := {})
        xr.testing.assert_identical(names["dataset"], explorer.dataset)

    check(explorer)
    check(widgets.your_data(target="bmi", features=["bp", "s5"], scheme="shared"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it's.csv").write_bytes(content := csv(TABLE[3:], sep=";", decimal=","))
    explorer.load("it's.csv", content)
    check(explorer)
    assert "must be in the notebook's own folder" in explorer.code
    assert same_advice(explorer, dl.Problem.from_table(TABLE[3:], "y"))


def test_the_training_can_be_chosen(explorer):
    explorer.controls["batch"].label = "8"
    explorer.set(momentum=0.3, steps=250, intercept="bias", standardize=False, scheme="shared")
    problem = dl.Problem.from_table(TABLE, "y", intercept="bias", standardize=False)
    assert same_advice(explorer, problem, 8, 0.3, 250, scheme="shared")
    assert explorer.controls["steps"].label == "250"
    explorer.controls["steps"].label = "no limit"
    assert same_advice(explorer, problem, 8, 0.3, None, scheme="shared")


def test_the_first_advice_is_short_enough_to_run_and_follows_the_masks():
    explorer = widgets.your_data()
    first = explorer.dataset
    assert first.steps <= 1000 and first.excess_error < 0.02 * first.loo_error
    explorer.preset("Shared masks")
    assert explorer.dataset.p == first.p and explorer.dataset.alpha != first.alpha


@pytest.mark.parametrize(
    "settings", [{"batch": -1}, {"target": "z"}, {"features": "z"}, {"intercept": 3}, {"rate": 1}]
)
def test_a_bad_setting_is_refused_and_changes_nothing(explorer, settings):
    before = explorer.settings, [control.value for control in explorer.controls.values()]
    with pytest.raises(ValueError, match=next(iter(settings))):
        explorer.set(**settings)
    assert (explorer.settings, [c.value for c in explorer.controls.values()]) == before


def test_a_change_of_response_adds_nothing_to_the_chosen_features(explorer):
    explorer.controls["target"].value = "_id"
    assert explorer.problem.features == ("<b>x</b>", "$cost_1$", "y")
    explorer.controls["target"].value = "y"
    explorer.controls["features"].value = NAMES[:2]
    for target, features in [("_id", NAMES[:2]), (NAMES[0], NAMES[1:2]), ("y", NAMES[:2])]:
        explorer.controls["target"].value = target
        assert explorer.problem.features == explorer.controls["features"].value == tuple(features)


def test_reset_keeps_the_upload(explorer):
    explorer.load("mine.csv", csv(TABLE[3:]))
    explorer.set(target="_id", features=["y"], batch=8, other_p=0.3)
    explorer.shortcuts.children[-1].click()
    assert same_advice(explorer, dl.Problem.from_table(TABLE[3:], "y"))
    assert explorer.dataset.other_p == 0.8


def test_what_was_dropped_or_recoded_is_shown_as_text(explorer):
    table = TABLE.assign(**{"<i>k</i>": 0.1, "site": ["a", "b"] * 12 + ["a"], "flag": TABLE.y > 0})
    table.loc[4, "_id"] = np.nan
    explorer.load("<u>.csv", csv(table))
    shown = explorer._notes.value
    assert "&lt;i&gt;k" in shown and "&lt;u&gt;" in shown and "<i>" not in shown
    assert explorer.problem.target == "y"
    assert "Dropped 1 of 25" in shown and "Recoded" in shown and "alert" not in shown
    explorer.controls["missing"].value = "raise"
    assert "Values are missing" in explorer.message and explorer.problem.n == 24
    follow(explorer, explorer.message)
    assert not explorer.message


def test_losing_most_rows_is_an_alert(explorer):
    table = TABLE.copy()
    table.loc[:9, "_id"] = table.loc[17:, NAMES[0]] = np.nan
    explorer.load("gaps.csv", csv(table))
    assert re.match('<p role="alert".*only 7 of the 25 rows.*_id', explorer._notes.value)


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
    assert "earlier advice, for your problem" in explorer._alert.value
    explorer._back.click()
    assert not explorer.message and not is_stale(explorer)
    assert explorer.controls["features"].value == tuple(NAMES)


def test_a_file_over_the_limit_is_refused_and_pieces_are_joined(explorer):
    explorer.upload.limit = 2000
    explorer.load("large.csv", csv(pd.concat([TABLE] * 4)))
    assert "the limit is" in explorer.message and is_stale(explorer)
    content = csv(TABLE[3:])
    for start in range(0, len(content), 200):
        about = {"name": "mine.csv", "size": len(content), "start": start}
        explorer.upload._handle_custom_msg(about, [memoryview(content[start : start + 200])])
    assert not explorer.message and explorer.problem.n == 22
    explorer.upload.value = ({"name": "other.csv", "content": memoryview(csv(TABLE[5:]))},)
    assert explorer.problem.n == 20


def test_a_faulty_column_can_be_left_out_after_the_upload(explorer):
    table = TABLE[:20].astype(object)
    table.loc[2, "_id"] = "broken"
    explorer.load("typo.csv", csv(table))
    assert "broken" in explorer.message and explorer.problem.n == 25
    explorer.controls["features"].value = NAMES[:2]
    assert not explorer.message and explorer.problem.X.shape == (20, 2)


def test_each_reading_choice_appears_when_it_matters_and_can_be_made_as_told(explorer):
    explorer.load("clean.csv", csv(TABLE))
    assert visible(explorer) == set()

    mixed = "".join(f'"{20 + k % 7},{k % 9}",{21 + k % 5}.{101 + 37 * k}\n' for k in range(20))
    explorer.load("beer.csv", f"heat,litres\n{mixed}".encode())
    assert visible(explorer) == {"decimal"}
    follow(explorer, explorer.message)
    assert 21 < explorer.problem.y_offset < 26 and "decimal='.'" in explorer.code
    explorer.reset()
    assert not explorer.message

    explorer.load("two.csv", csv(TABLE) + b"\nSecond site\n" + csv(TABLE[:12]))
    follow(explorer, explorer.message)
    assert not explorer.message and explorer.problem.n == 25
    explorer.controls["header"].label = "on line 29"
    assert explorer.problem.n == 12

    coded = TABLE.assign(_id=TABLE["_id"].mask(TABLE.index < 3, -999))
    explorer.load("coded.csv", csv(coded))
    follow(explorer, explorer._notes.value)
    assert explorer.problem.n == 22

    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        TABLE.to_excel(writer, sheet_name="all", index=False)
        TABLE[:9].to_excel(writer, sheet_name="few", index=False)
    explorer.load("book.xlsx", book.getvalue())
    assert visible(explorer) == {"sheet"}
    explorer.controls["sheet"].value = "few"
    assert explorer.problem.n == 9


def test_long_names_are_drawn_whole_and_inside_the_figure():
    stem = "Average temperature of the cooling water at the inlet of the second turbine, in "
    names = [f"{stem}May", f"{stem}June", "_$x$"]
    table = TABLE.set_axis([*names, "y"], axis=1)
    figure = widgets.your_data(dl.Problem.from_table(table, "y")).figure
    texts = {t.get_text().replace("\n", " ")[3:]: t for t in figure.findobj(Text)}
    for name in names:
        assert not texts[name].get_parse_math()
        assert all(figure.bbox.contains(*at) for at in texts[name].get_window_extent().corners())


def test_the_result_downloads_as_netcdf_named_for_its_setting(explorer):
    explorer.tools.children[-2].click()
    link = explorer.tools.children[-1].value
    assert "_response=y_" in link and "_momentum=0.9_" in link
    content = base64.b64decode(re.search('base64,([^"]*)', link)[1])
    xr.testing.assert_identical(xr.load_dataset(io.BytesIO(content)), explorer.dataset)


def test_a_model_is_refused():
    with pytest.raises(ValueError, match="is a model"):
        widgets.your_data(dl.examples.two_features())


@pytest.fixture
def uploaded(explorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_bytes(csv(RAW))
    explorer.load("mine.csv", csv(RAW))
    return explorer


def test_the_scikit_learn_script_goes_from_the_file_to_the_advised_weights(uploaded):
    for intercept, standardize in [("centre", True), ("bias", True), ("bias", False)]:
        uploaded.set(intercept=intercept, standardize=standardize)
        exec(uploaded.snippets["scikit-learn"], names := {})
        assert uploaded.dataset.p < 1
        np.testing.assert_allclose(names["weights"], uploaded.dataset.weights, rtol=1e-4)


@pytest.mark.parametrize(
    "settings", [{"scheme": "shared"}, {"intercept": "bias", "standardize": False}]
)
def test_the_pytorch_script_goes_from_the_file_to_near_the_advised_weights(uploaded, settings):
    pytest.importorskip("torch").manual_seed(0)
    uploaded.set(batch=8, **settings)
    exec(uploaded.snippets["PyTorch"], names := {})
    assert [len(rows) for rows, _ in names["loader"]] == [8, 8, 8]
    X, data = uploaded.problem.X, uploaded.dataset
    excess = np.mean((X @ (names["weights"] - data.weights.values)) ** 2)
    # The advice gives the mean of this; one run exceeds 20 times its mean very rarely.
    assert excess < 20 * data.excess_error < np.mean((X @ data.weights.values) ** 2)
