import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
import xarray as xr

import droplab as dl
from droplab import widgets

NAMES = ["<b>x</b>", "$cost_1$", "_id"]
_rng = np.random.default_rng(5)
TABLE = pd.DataFrame(_rng.normal(size=(25, 3)) + _rng.normal(size=(25, 1)), columns=NAMES).round(3)
TABLE["y"] = (TABLE.sum(axis=1) + 3 * _rng.normal(size=25)).round(3)


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


@pytest.fixture
def explorer():
    return widgets.your_data(dl.Problem.from_table(TABLE, "y"))


def same_advice(explorer, problem, **options):
    advice = dl.advise(problem, **options)
    return all(
        np.isclose(explorer.dataset[k], advice[k]) for k in ("p", "lr", "steps", "loo_error")
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_shown_code_reproduces_the_dataset_for_each_source(explorer, tmp_path, monkeypatch):
    def check(explorer, **given):
        exec(explorer.code, given)
        xr.testing.assert_identical(given["dataset"], explorer.dataset)

    check(explorer, problem=dl.Problem.from_table(TABLE, "y"))
    check(widgets.your_data(target="bmi", scheme="shared"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it's.csv").write_bytes(content := csv(TABLE[3:], sep=";", decimal=","))
    explorer.load("it's.csv", content)
    check(explorer)
    assert same_advice(explorer, dl.Problem.from_table(TABLE[3:], "y"))


def test_the_response_and_the_features_can_be_chosen(explorer):
    explorer.controls["target"].value = "_id"
    assert explorer.problem.features == ("<b>x</b>", "$cost_1$", "y")
    explorer.controls["features"].value = ["y"]
    explorer.set(scheme="shared")
    assert same_advice(
        explorer, dl.Problem.from_table(TABLE, "_id", features=["y"]), scheme="shared"
    )
    explorer.reset()
    assert same_advice(explorer, dl.Problem.from_table(TABLE, "y"))


def test_what_was_dropped_or_recoded_is_shown_as_text(explorer):
    table = TABLE.assign(**{"<i>k</i>": 0.1, "site": ["a", "b"] * 12 + ["a"], "flag": TABLE.y > 0})
    table.loc[4, "_id"] = np.nan
    explorer.load("<u>.csv", csv(table))
    shown = explorer._notes.value
    assert "&lt;i&gt;k" in shown and "&lt;u&gt;" in shown and "<i>" not in shown
    assert explorer.problem.target == "y"
    assert "Dropped 1 of 25" in shown and "Recoded" in shown
    explorer.controls["missing"].value = "raise"
    assert "Values are missing" in explorer.message and explorer.problem.n == 24


@pytest.mark.parametrize(
    "content", [b"", b"a,b\nx,y\nz,w\n", b"\x89PNG\r\n\x00\x01", b"a\n1.5\n4\n"]
)
def test_a_bad_file_leaves_the_last_good_state(explorer, content):
    before = explorer.dataset, explorer._image.value, explorer.code, explorer.settings
    explorer.load("bad.csv", content)
    assert explorer.message.startswith("bad.csv: ") and "bad.csv" in explorer._alert.value
    assert explorer.dataset is before[0]
    assert (explorer._image.value, explorer.code, explorer.settings) == before[1:]
    explorer.set(other_p=0.3)
    assert explorer.dataset.other_p == 0.3 and not explorer.message


def test_a_faulty_column_can_be_left_out_after_the_upload(explorer):
    table = TABLE[:20].astype(object)
    table.loc[2, "_id"] = "broken"
    explorer.load("typo.csv", csv(table))
    assert "broken" in explorer.message and explorer.problem.n == 25
    explorer.controls["features"].value = NAMES[:2]
    assert not explorer.message and explorer.problem.X.shape == (20, 2)


def test_the_result_downloads_as_netcdf(explorer):
    explorer.tools.children[-2].click()
    content = base64.b64decode(re.search('base64,([^"]*)', explorer._link.value)[1])
    xr.testing.assert_identical(xr.load_dataset(io.BytesIO(content)), explorer.dataset)


def test_a_model_is_refused():
    with pytest.raises(ValueError, match="is a model"):
        widgets.your_data(dl.examples.two_features())


def test_the_scikit_learn_snippet_gives_the_advised_weights(explorer):
    names = {"sklearn": sklearn, "X": explorer.problem.X, "y": explorer.problem.y}
    exec(explorer.snippets["scikit-learn"], names)
    assert explorer.dataset.p < 1
    np.testing.assert_allclose(names["model"].coef_, explorer.dataset.weights, rtol=1e-5)


@pytest.mark.parametrize("scheme", ["per_row", "shared"])
def test_the_pytorch_snippet_gets_as_near_as_advised(explorer, scheme):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    explorer.set(scheme=scheme, features=NAMES[:2])
    X, y, data = explorer.problem.X, explorer.problem.y, explorer.dataset
    names = {"torch": torch, "X": torch.tensor(X).float(), "y": torch.tensor(y).float()}
    exec(explorer.snippets["PyTorch"], names)
    miss = X @ (names["layer"].weight.detach().numpy()[0] - data.weights.values)
    # The advice bounds the mean of this; one run exceeds 20 times its mean very rarely.
    assert np.mean(miss**2) < 20 * data.tolerance * data.loo_error
