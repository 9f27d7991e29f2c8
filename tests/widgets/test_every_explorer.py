"""What holds for every explorer of chapters 00 to 08, and what each one's numbers mean."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import droplab as dl
from droplab import widgets
from droplab.widgets.controls import values_of

pytestmark = pytest.mark.filterwarnings("error")
OTHERS = {"Explorer", "Playground", "playground", "your_data"}
every = pytest.mark.parametrize("name", sorted(set(widgets.__all__) - OTHERS))
ODD_NAMES = ["$cost_1$", "_id", "<b>x</b>", r"$\frac{$"]
_rng = np.random.default_rng(3)
DESIGNS = {
    "one feature": _rng.normal(size=(5, 1)),
    "odd names, raw units": pd.DataFrame(
        (1 + _rng.normal(size=(9, 4))) * [1, 1e3, 1e-3, 10], columns=ODD_NAMES
    ),
    "wide, with equal columns": _rng.normal(size=(3, 4))[:, [0, 0, 1, 2, 3]],
}


def problem_on(X, model):
    if model:
        return dl.Problem(X, beta_star=np.ones(X.shape[1]), sigma=0.4)
    return dl.Problem(X, np.cos(np.arange(len(X))))


def run_code(explorer, **given):
    with warnings.catch_warnings(action="ignore"):  # outside an explorer, remarks are welcome
        exec(explorer.code, given)
    xr.testing.assert_identical(given["dataset"], explorer.dataset)


def limits(explorer):
    return [ax.axis() for ax in explorer.figure.axes]


def words(explorer):
    return [text.get_text() for text in explorer.figure.findobj(Text)]


@every
def test_each_control_and_preset_changes_the_picture_and_the_code_follows(name):
    explorer = getattr(widgets, name)()
    data, metadata = explorer._repr_mimebundle_()
    assert len(data["image/png"]) < 150_000 and "0x" not in data["text/plain"]
    assert explorer.sentence in metadata["image/png"]["alt"]
    for key, control in explorer.controls.items():
        assert control.description
        picture = explorer._image.value
        control.index = abs(control.index - 1)
        assert explorer._image.value != picture, key
        run_code(explorer)
    pictures = set()
    for preset in explorer.presets:
        explorer.preset(preset)
        pictures.add(explorer._image.value)
    assert len(pictures) == len(explorer.presets) >= 3


@every
@pytest.mark.parametrize("design", [None, *DESIGNS])
def test_the_ends_of_all_sliders_are_survived_on_any_problem(name, design):
    problem = design and problem_on(DESIGNS[design], name == "risk" or "raw" in design)
    explorer = getattr(widgets, name)(problem)
    sliders = {k: values_of(c) for k, c in explorer.controls.items() if hasattr(c, "readout")}
    ends = ([stops[0], stops[-1]] for stops in sliders.values())
    for values in itertools.product(*ends):
        explorer.set(**dict(zip(sliders, values, strict=True)))
        assert not {"nan", "inf"} & set(
            explorer.sentence.replace(".", " ").replace(",", " ").split()
        )
    if problem:
        run_code(explorer)


@every
def test_divergence_is_said_in_words_even_from_the_start(name):
    if name in ("neuron", "ridge"):
        assert "alpha" not in getattr(widgets, name)().controls
        return
    explorer = getattr(widgets, name)(alpha=1e9)
    assert "diverges" in explorer.sentence
    assert any("diverges" in text for text in words(explorer))


@pytest.mark.parametrize("name", ["cloud", "ridge", "paths", "ellipses", "averaging", "schemes"])
def test_chosen_features_are_drawn_under_their_names_as_typed(name):
    explorer = getattr(widgets, name)(problem_on(DESIGNS["odd names, raw units"], False))
    for x, y in (ODD_NAMES[:2], ODD_NAMES[2:], ODD_NAMES[:1] * 2):
        explorer.set(x=x, y=y)
        for feature in (x, y):
            texts = [t for t in explorer.figure.findobj(Text) if feature in t.get_text()]
            assert texts and not any(text.get_parse_math() for text in texts)


def test_the_cloud_draws_the_chosen_features():
    explorer = widgets.cloud(dl.examples.correlated(9, 4, 0.6), x="x4", y="x2", step=7)
    drawn = explorer.figure.axes[0].lines[0].get_xydata()
    np.testing.assert_array_equal(drawn, explorer.dataset.beta.sel(step=7, feature=["x4", "x2"]))


def test_the_neuron_averages_over_all_masks():
    data = widgets.neuron(activation="ReLU", p=0.3).dataset
    z = data.inputs.values
    mean = dl.mask_average(lambda D: max((D @ z).sum(), 0), len(z), 0.3)
    assert data.mean_output == pytest.approx(mean)
    assert data.mean_output > 1.2 * data.rescaled > 0


def test_the_remainder_is_seen_to_decay_even_while_the_variance_explodes():
    data = widgets.operator(p=0.2, alpha=3).dataset
    assert data.remainder_size[-1] < 1e-6 < 1e6 < data.moment_size[-1]


def test_the_paths_bound_is_the_propositions():
    data = widgets.paths().dataset
    table = dl.bounds(dl.examples.two_features(observed=True), data.p, data.alpha, data.step)
    np.testing.assert_allclose(data.bound, table.bound.sel(result="mean"))


def test_ridges_descent_is_dropouts_mean_path():
    data = widgets.floor(dl.examples.correlated(8, 3, 0.6, observed=True)).dataset
    np.testing.assert_allclose(data.ridge_mse, data.bias_norm**2, atol=1e-14)


def test_the_risk_presets_help_and_hurt_beside_the_best_ridge():
    explorer, ratios = widgets.risk(), {}
    for preset in explorer.presets:
        explorer.preset(preset)
        ratios[preset] = explorer.dataset.risk[:, -1].sum() / explorer.dataset.ols_risk
    assert ratios["Much noise: dropout helps"] < 0.7 < 1.3 < ratios["Little noise: dropout hurts"]
    assert "matches least squares" in explorer.sentence  # the last preset has no dropout
    # For these unit columns the weights are plain ridge, so the best p gives the best ridge.
    fit = dl.estimators(problem := dl.examples.two_features(), np.linspace(0.01, 1, 500))
    miss = (fit.weights.values - 1) @ problem.X.T
    noise = fit.p.values**2 * np.tensordot(fit.beta_tilde_cov, problem.gram)
    best = ((miss**2).sum(axis=1) + noise).min() / 2
    assert explorer.dataset.ridge_risk == pytest.approx(best, rel=1e-3)


def test_the_risk_refuses_an_observed_problem():
    with pytest.raises(ValueError, match="true coefficients"):
        widgets.risk(dl.examples.two_features(observed=True))


@pytest.mark.parametrize("side", ["smaller", "larger"])
def test_the_scheme_presets_do_what_they_say(side):
    explorer = widgets.schemes()
    explorer.preset(f"Per-row is {side}")
    shared, per_row = explorer.dataset.floor.values
    assert (per_row < shared) == (side == "smaller")
    assert f"times {side}" in explorer.sentence


def test_the_phase_presets_visit_all_four_regimes():
    explorer, regimes = widgets.phases(), []
    for preset in explorer.presets:
        explorer.preset(preset)
        regimes.append(explorer.dataset.regime.item())
    assert regimes == ["fast", "slow", "variance_diverges", "mean_diverges"]


def test_the_phase_diagram_is_coloured_as_stability_says():
    explorer = widgets.phases(dl.examples.diabetes())
    slow_patch = explorer.figure.axes[0].collections[0].get_paths()[1]
    for p in (0.2, 0.9, 0.9999):
        critical = dl.stability(dl.examples.diabetes(), p).alpha_critical.item()
        found = dl.stability(dl.examples.diabetes(), p, critical * np.array([0.3, 0.6, 0.96]))
        painted = [slow_patch.contains_point((p, alpha)) for alpha in found.alpha.values]
        assert painted == (found.regime == "slow").values.tolist()


def test_a_bound_says_whether_it_applies():
    explorer = widgets.bounds()
    for result in values_of(explorer.controls["result"]):
        explorer.set(result=result)
        assert "applies and holds" in explorer.sentence
    explorer.set(result="second_moment", alpha=0.5)
    assert "promises nothing" in explorer.sentence
    # By the last step both sides are below rounding error, which must not look like a violation.
    assert not any((marks.get_xdata() < 1).any() for marks in explorer.figure.axes[1].lines[1:])
