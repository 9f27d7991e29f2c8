"""The scripts that `your_data` offers, run for real and held against its advice."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from uploads import LINE, TABLE, csv, run, undrawn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:::keras")
FITTINGS = [("centre", True), ("centre", False), ("bias", True), ("bias", False)]
#: Columns far from centred and of unlike sizes, as a bias has to cope with.
RAW = TABLE * [1, 3, 0.5, 1] + [1, -2, 1, 10]
#: Chapter 9's pilot study, on which dropout helps.
PILOT = load_diabetes(as_frame=True).frame[:40].rename(columns={"target": "y"})
RUNS = 20


@pytest.fixture
def explorer(monkeypatch):
    return undrawn(monkeypatch, RAW)


@pytest.fixture(params=["PyTorch", "Keras"])
def framework(request, monkeypatch, tmp_path):
    pytest.importorskip("torch").manual_seed(0)
    if request.param == "Keras":
        monkeypatch.setenv("KERAS_BACKEND", "torch")
        monkeypatch.setenv("KERAS_HOME", str(tmp_path))  # where it writes its settings
        pytest.importorskip("keras").utils.set_random_seed(0)
    return request.param


def keeps_its_promise(explorer, code):
    data = explorer.dataset
    weights = np.array([run(code)["weights"] for _ in range(RUNS)])
    errors = (((weights - data.weights.values) @ explorer.problem.X.T) ** 2).mean(axis=1)
    doubt = np.hypot(errors.std() / np.sqrt(RUNS), data.excess_error_se)
    return abs(errors.mean() - data.excess_error) < 4 * doubt


def worst_miss(names):
    return np.abs(names["intercept"] + LINE[["a", "b"]] @ names["coef"] - LINE.y).max()


@pytest.mark.parametrize(("intercept", "standardize"), FITTINGS)
def test_the_scripts_predict_in_the_tables_own_units(
    monkeypatch, framework, intercept, standardize
):
    explorer = undrawn(monkeypatch, LINE, intercept=intercept, standardize=standardize, steps=400)
    assert worst_miss(run(explorer.snippets[framework])) < 0.3
    assert worst_miss(run(explorer.snippets["scikit-learn"])) < 0.3


def test_the_scikit_learn_script_gives_the_fully_trained_fit(explorer):
    explorer.load("mine.csv", csv(RAW))
    for intercept, standardize in FITTINGS:
        explorer.set(intercept=intercept, standardize=standardize)
        names, data = run(explorer.snippets["scikit-learn"]), explorer.dataset
        assert data.p < 1
        np.testing.assert_allclose(names["coef"], data.coef[:3], rtol=1e-4)
        np.testing.assert_allclose(names["intercept"], data.intercept, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [({}, [8, 8, 8, 8, 8]), ({"drop_last": False}, [8, 8, 8, 1, 8]), ({"steps": None}, [8] * 5)],
)
def test_the_scripts_deal_the_batches_that_were_advised_on(explorer, framework, settings, sizes):
    explorer.set(batch=8, **settings)
    before, loop = explorer.snippets[framework].rsplit("\nfor ", 1)
    batches = eval(loop.split(":")[0].split(" in ", 1)[1], run(before))
    first = [next(batches) for _ in sizes]
    dealt = [(each[1] if framework == "PyTorch" else each).tolist() for each in first]
    assert [len(rows) for rows in dealt] == sizes
    # Three fresh batches are disjoint about once in five million times.
    assert (len({*np.ravel(dealt[:3])}) == 24) == bool(explorer.settings["steps"])


@pytest.mark.parametrize(
    "settings",
    [
        {"batch": None, "momentum": 0.0},
        {"batch": None, "momentum": 0, "scheme": "shared"},
        {"batch": 16, "momentum": 0.5, "drop_last": False, "intercept": "bias"},
    ],
)
def test_the_scripts_reach_the_promised_excess_error(monkeypatch, framework, settings):
    explorer = undrawn(monkeypatch, PILOT, steps=40, **settings)
    data, code = explorer.dataset, explorer.snippets[framework]
    assert data.dropout_helps and "no gain" not in code
    assert keeps_its_promise(explorer, code)


def test_where_dropout_shows_no_gain_the_scripts_still_keep_the_promise(monkeypatch, framework):
    explorer = undrawn(monkeypatch, LINE, batch=None, momentum=0.5, steps=20, p=0.6)
    data, code = explorer.dataset, explorer.snippets[framework]
    assert not data.dropout_helps and "no gain" in code.splitlines()[0]
    assert keeps_its_promise(explorer, code)
    np.testing.assert_allclose(
        run(explorer.snippets["scikit-learn"])["weights"], data.weights, 1e-4
    )


@pytest.mark.parametrize("momentum", [0.0, 0.3])
def test_with_p_at_1_the_scripts_drop_nothing(monkeypatch, framework, momentum):
    explorer = undrawn(monkeypatch, RAW, batch=None, momentum=momentum, steps=3, p=1)
    data, X, y = explorer.dataset, explorer.problem.X, explorer.problem.y
    weights = velocity = np.zeros(3)
    for _ in range(3):
        velocity = momentum * velocity + 2 * X.T @ (X @ weights - y) / len(y)
        weights = weights - data.lr.item() * velocity
    np.testing.assert_allclose(run(explorer.snippets[framework])["weights"], weights, rtol=1e-4)


def test_advice_of_zero_steps_predicts_the_mean(monkeypatch, framework):
    unrelated = pd.DataFrame({"x": [1.5, -1.5] * 20, "y": [8.5, 8.5, 5.5, 5.5] * 10})
    explorer = undrawn(monkeypatch, unrelated, steps=None)
    assert explorer.dataset.steps == 0
    for library in (framework, "scikit-learn"):
        names = run(explorer.snippets[library])
        np.testing.assert_allclose([*names["coef"], names["intercept"]], [0, 7], atol=1e-12)
