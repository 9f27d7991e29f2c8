"""Every explorer's words are true, and its subject is in view, wherever a reader can take it."""

import re
from pathlib import Path

import numpy as np
import pytest
from claims import Training, false_claims, quoted
from tours import DESIGNS, ODD_NAMES, TRAPS, check_tour, close, each, tour, tours, training

import droplab as dl
from droplab import widgets

pytestmark = pytest.mark.filterwarnings("error")
#: An explorer with a test file of its own is toured there.
NAMES = [
    name
    for name in widgets.__all__
    if name.islower()
    and name not in ("playground", "your_data", "check")
    and not Path(__file__).with_name(f"test_{name}.py").exists()
]
TRAPS |= {
    "averaging": [
        {"p": 1.0, "alpha": 1.3},
        {"alpha": 0.03},
        {"p": 0.3, "alpha": 1.6},
        {"alpha": 1.8, "step": 10_000},
    ],
    "floor": [{"correlation": 0.0, "alpha": 2.0}, {"correlation": 0.0, "alpha": 2.2}],
    "risk": [{"alpha": 1.4, "p": 0.95}, {"sigma": 0.15}],
    "schemes": [
        {"alpha": 0.22},
        {"p": 1.0, "alpha": 0.22, "correlation": -0.9},
        {"correlation": 0.0},
    ],
}


@tours(*NAMES)
def test_pictures_are_whole_and_the_shown_code_makes_their_dataset(name, design):
    check_tour(name, design)


@pytest.mark.parametrize("name", ["cloud", "ridge", "paths", "ellipses", "averaging", "schemes"])
def test_features_are_named_as_typed_and_long_names_stay_apart(name):
    scenes = tour(name, list(DESIGNS)[-1])
    long = next(scene for scene in scenes if scene.settings["x"] == ODD_NAMES[2])
    for scene, parts in ((scenes[0], ODD_NAMES[:2]), (long, ("9h", "15h"))):
        assert all(any(part in text for text in scene.literal) for part in parts)


@tours("cloud", "ridge", "paths", "ellipses", "averaging", "schemes")
def test_axes_say_when_coefficients_are_per_standard_deviation(name, design):
    said = ["per standard deviation" in label for label in tour(name, design)[0].labels]
    assert sum(said) == ({"ridge": 3, "paths": 1}.get(name, 2) if design == "diabetes" else 0)


#: Explorers of the paper's algorithm alone, whose words `claims` can judge.
PLAIN = ["neuron", "ridge", "cloud", "paths", "operator", "ellipses", "floor", "phases", "bounds"]


@tours(*PLAIN, "averaging", "risk")
def test_titles_sentences_and_presets_are_true(name, design):
    def find(scene):
        run = training(scene)
        sentence, _, simplified = scene.sentence.partition("and for it")
        legend = [entry for entry in scene.legend if "diverges" not in entry]  # but a map's key
        for text in (*scene.titles, sentence, scene.preset, *legend):
            yield from false_claims(text, run, scene.data)
        if name == "averaging":
            other = training(scene, "simplified")
            yield from false_claims(simplified, other, scene.data)
            yield from ["simplified dropout's failure is unsaid"] * (
                other.converges == bool(simplified)
            )
        if "alpha" in scene.settings and not run.converges and run.fate not in sentence:
            yield f"{run.fate!r} is missing from {sentence!r}"

    assert each(tour(name, design), find) == []


def test_the_mean_step_is_called_a_contraction_only_where_it_is_one():
    seen = {
        ("contraction" in scene.literal, training(scene).fate == "mean diverges")
        for scene in tour("operator", "toy")
    }
    assert seen == {(True, False), (False, True)}


@tours("bounds")
def test_a_bound_is_claimed_only_where_it_applies(name, design):
    for scene in tour(name, design):
        row = scene.data.sel(result=scene.settings["result"])
        now = row.sel(step=scene.data.now)
        assert ("applies and holds" in scene.sentence) == now.applies
        assert ("promises nothing" in scene.sentence) != now.applies
        assert ("does not apply" in scene.titles[0]) != row.applies.any()


def test_lemma_one_is_said_to_be_shown_as_a_gap():
    explorer = widgets.bounds(result="contraction", p=0.7, alpha=0.1)
    assert "gap 1 − ‖M‖" in explorer.sentence
    gaps = [0.1 * 0.7 * 0.3, 0.1 * 0.7 * (1 - 0.7 * 0.5)]  # αp(1 − p), and αp λmin(𝕏_p)
    assert quoted(explorer.sentence, "bound is # and the exact value #") == close(gaps)


@tours("phases")
def test_step_sizes_that_are_called_safe_are_so(name, design):
    for scene in tour(name, design):
        limits = quoted(scene.sentence, "below # are safe for the variance, and below # for")
        fails = (lambda run: not run.converges), (lambda run: run.fate == "mean diverges")
        for limit, has_failed in zip(limits, fails, strict=True):
            runs = (
                Training(scene.problem, scene.settings["p"], limit * f) for f in (0.99999, 1.002)
            )
            assert [has_failed(run) for run in runs] == [False, True]


@tours("cloud", "paths", "ellipses", "floor", "phases", "schemes")
def test_a_divergence_is_called_unseen_only_if_no_run_shows_it(name, design):
    for scene in tour(name, design):
        if "not yet within the steps shown" in scene.sentence:
            errors = scene.data.sq_error.median("seed")
            assert (errors.isel(step=-1) < 10 * errors.isel(step=0)).any(), scene.settings


@pytest.mark.parametrize("name", ["floor", "cloud", "averaging", "schemes", "minibatches"])
@pytest.mark.parametrize("units", [[1, 1e4, 1e-3], [1, 1e9, 1]])
def test_a_floor_is_told_from_rounding_error_in_any_units(name, units):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)) + 0.5
    y = X.sum(axis=1) + rng.normal(size=30)
    explorer = getattr(widgets, name)(problem := dl.Problem(X * units, y))
    loop = {"scheme": "per_row", "optimizer": dl.SGD(8, 0.8)} if name == "minibatches" else {}
    floor = dl.limit(problem, 0.7, explorer.settings["alpha"], **loop).mse.item()
    assert explorer.dataset.floor.values.flat[0] == pytest.approx(floor, abs=0)
    said = "falls like 1/k" if name == "averaging" else f"tends to {floor:.3g}"
    assert said in explorer.sentence
    if name == "cloud":
        orthogonal = dl.Problem(np.linalg.qr(X).Q * units, y)
        assert "there is no floor" in widgets.cloud(orthogonal).sentence


def test_the_phase_presets_visit_all_four_regimes():
    for design in ("toy", "diabetes"):
        regimes = [scene.data.regime for scene in tour("phases", design) if scene.preset]
        assert regimes == ["fast", "slow", "variance_diverges", "mean_diverges"]


@tours("schemes")
def test_each_scheme_is_given_its_own_fate(name, design):
    for scene in tour(name, design):
        runs = [training(scene, scheme) for scheme in ("shared", "per_row")]
        clauses = scene.sentence.split(" with a shared mask, and ")
        for run, clause, floor in zip(runs, clauses * 2, scene.data.floor.values, strict=False):
            assert run.converges or run.fate in clause
            expected = {"floor": close([floor]), "rest": [0]}.get(run.fate)
            assert quoted(clause, r"to #") == expected
        floors = [run.fate == "floor" for run in runs]
        assert ("its own floor" in scene.titles[1]) == all(floors)
        assert ("has a floor" in scene.titles[1] or "have a floor" in scene.titles[1]) == (
            all(run.converges for run in runs) and not all(floors)
        )
        if side := re.search("smaller|larger", scene.preset + scene.sentence):
            assert (scene.data.floor.diff("scheme") < 0) == (side[0] == "smaller")


@tours("cloud", "floor", "ellipses", "paths", "risk", "averaging", "ridge")
def test_quoted_numbers_are_the_datasets(name, design):
    numbers = {
        "mean squared error is # at": lambda d, run: [d.mse],
        "it tends to #": lambda d, run: [d.floor],
        "variance of # to the #": lambda d, run: [d.floor, np.trace(d.beta_tilde_cov)],
        r"at most #\.": lambda d, run: [np.abs(1 - run.alpha * run.curvatures).max()],
        r"risk at step \d+ is #": lambda d, run: [d.risk.sum()],
        "iterate's error is # and the average's is #": lambda d, run: d.mse[:2],
        "1/p − 1 = #": lambda d, run: [1 / run.p - 1],
    }
    for scene in tour(name, design):
        now = scene.data.sel(step=scene.data.now) if "now" in scene.data.coords else scene.data
        for words, expected in numbers.items():
            if found := quoted(scene.sentence, words):
                assert found == close([float(x) for x in expected(now, training(scene))])


@tours("paths")
def test_the_mean_error_shrinks_at_least_as_fast_as_promised(name, design):
    for scene in tour(name, design):
        if promised := quoted(scene.sentence, r"at most #\."):
            run = training(scene)
            assert np.abs(1 - run.alpha * run.curvatures).max() <= promised[0] + 1e-12


def inside(scene, vectors):
    """Which of these vectors lie in the first panel, by their first two features."""
    points = np.asarray(vectors)[..., :2]
    low, high = scene.limits[0, : points.shape[-1]].T
    return ((low <= points) & (points <= high)).all(axis=-1)


@tours("cloud", "ellipses", "schemes", "averaging", "ridge")
def test_a_plane_holds_its_subject_on_equal_scales(name, design):
    for scene in tour(name, design):
        data, where = scene.data, scene.preset or scene.settings
        if scene.settings.get("x") == ODD_NAMES[2] or scene.settings.get("y") == ODD_NAMES[0]:
            continue
        if scene.problem.d > 1 and not (name == "ridge" and "raw" in design):
            assert scene.scales[0] == pytest.approx(scene.scales[1]), where
        if name == "ridge":
            assert inside(scene, [data.ols, data.beta_tilde, data.weights]).all(), where
            continue
        origin = data.target_mean.values * (name in ("ellipses", "schemes"))
        assert inside(scene, data.target_mean - origin).all(), where
        now = data.sel(step=data.now)
        points = (now.beta_mean[:1] if name == "averaging" else now.beta).values - origin
        if (np.abs(points) < 1e90).all():  # of two clouds, one that diverges may be left out
            assert inside(scene, points).mean(axis=-1).max() > 0.8, where


@tours("risk")
def test_the_risk_is_framed_up_to_its_total(name, design):
    for scene in tour(name, design):
        total = scene.data.risk.sel(step=scene.data.now).sum()
        tops = scene.limits[:, 1, 1]
        assert (tops > scene.data.ols_risk.item()).all()
        assert not training(scene).converges or (tops > total.item()).all()
