"""The words of `minibatches` and `contest`, judged by a sum over all batches and masks."""

from itertools import cycle

import numpy as np
import pytest
from all_masks import AllMasks
from claims import quoted
from tours import corners, ends_of

import droplab as dl
from droplab import widgets

pytestmark = pytest.mark.filterwarnings("error")
_rng = np.random.default_rng(5)
X, Y = _rng.normal(size=(4, 2)) + 0.5, _rng.normal(size=4)
UNIT = X / np.sqrt(np.mean(X**2, axis=0))
PROBLEMS = {
    "equal columns": dl.Problem(UNIT, Y),
    "unequal columns, in the model": dl.Problem(X * [1, 3], beta_star=[1, -1], sigma=0.5),
    "a bias": dl.Problem(UNIT[:, :1], Y, intercept="bias"),
    "an exact fit": dl.Problem(UNIT[:, :1], 2 * UNIT[:, 0]),
}


def titles(explorer):
    return [ax.get_title("left").replace("\n", " ").lower() for ax in explorer.figure.axes]


def fate(oracle, alpha, measure):
    """How the oracle's training ends: words if it fails, and else its floor."""
    size = 2 * oracle.problem.d
    if np.abs(np.linalg.eigvals(oracle.mean(oracle.step(alpha))[:size, :size])).max() > 1:
        return "the mean diverges"
    if oracle.radius(alpha) > 1:
        return "the variance diverges"
    floor = np.vdot(measure, oracle.excess(alpha))
    return floor if floor > 1e-15 else 0  # the sum has rounding error of its own


def assert_tells(clause, outcome):
    if isinstance(outcome, str):
        assert outcome in clause
    else:
        assert quoted(clause, "tends to #") == pytest.approx([outcome], rel=6e-3, abs=0)


@pytest.mark.parametrize("name", ["a bias", "an exact fit"])
def test_minibatches_tells_the_fate_the_limit_and_what_momentum_does_to_it(name):
    problem, seen = PROBLEMS[name], set()
    explorer, first = widgets.minibatches(problem), 1 / np.linalg.norm(problem.gram, 2)
    ends = [
        (at["p"], at["batch"], at["momentum"], at["alpha"] / first, scheme)
        for at, scheme in zip(corners(explorer), cycle(["per_row", "shared", "per_row"]))
    ]
    for p, batch, momentum, share, scheme in [
        *(ends if name == "a bias" else []),
        (0.7, 2, 0.0, 0.3, "per_row"),
        (0.7, 4, 0.6, 0.3, "shared"),
        (0.3, 1, 0.9, 2.1, "per_row"),
        (1.0, 3, 0.2, 0.3, "shared"),
        (1.0, 4, 0.9, 3.1, "per_row"),
        (0.9, 2, 0.3, 9.0, "shared"),
    ]:
        alpha = share * first
        explorer.set(p=p, alpha=alpha, batch=batch, momentum=momentum, scheme=scheme)
        left, right, _ = titles(explorer)
        sentence = explorer.sentence
        oracle, plain = (AllMasks(problem, p, scheme, dl.SGD(batch, m)) for m in (momentum, 0))
        outcome = fate(oracle, alpha, np.eye(problem.d))
        assert_tells(sentence, outcome)
        if isinstance(outcome, str):
            assert right == outcome
        elif outcome == 0:
            assert right == "there is no floor"
        else:
            (share,) = quoted(sentence, "masks make #% of that")
            assert (share > 0, share < 100) == (p < 1 and name == "a bias", batch < 4)
            assert ("masks" in right) == (share > 50) != ("batch" in right)
        (limit,) = quoted(sentence, "below #")
        assert oracle.radius(0.999999 * limit) < 1 < oracle.radius(1.002 * limit)
        if scheme == "shared" and p < 1:
            assert "learning rate" not in sentence
        else:
            (largest,) = quoted(sentence, "any learning rate below # is stable")
            largest *= 2 / (problem.n * p**2)
            assert oracle.radius(0.999999 * largest) < 1 < oracle.radius(1.002 * largest)
        if momentum:
            assert ("widens" if plain.radius(limit) > 1 else "narrows") in left
        seen |= {*left.split(), *right.split()}
    assert {"widens", "narrows", "mean", "variance", "no"} <= seen


def drawn_shares(explorer):
    """The masks' share of each bar, whose other part must be the batch's."""
    ax = explorer.figure.axes[2]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["floor", "prediction\nfloor"]
    assert [bar.get_label() for bar in ax.patches[:2]] == ["batch", "masks"]
    heights = np.array([np.ptp(bar.get_xy()[:, 1]) for bar in ax.patches])
    batch, masks = heights[::2], heights[1::2]
    np.testing.assert_allclose(batch + masks, 1)
    return masks


def test_the_masks_share_is_stated_and_drawn_and_is_not_the_full_batchs_floor():
    explorer = widgets.minibatches(p=0.7, alpha=0.16, batch=4, momentum=0.8)
    share = 0.2425 / (0.2425 + 0.1702)  # the full batch's floor is 0.0728
    assert quoted(explorer.sentence, "masks make #%") == [round(100 * share)]
    assert drawn_shares(explorer)[0] == pytest.approx(share, abs=1e-3)


@pytest.mark.parametrize("setting", [{"p": 1.0, "batch": 12}, {"alpha": 3}])
def test_no_shares_are_drawn_without_a_floor(setting):
    explorer = widgets.minibatches()
    explorer.set(**setting)
    ax = explorer.figure.axes[2]
    assert not ax.patches and "no floor" in ax.texts[0].get_text()


def test_the_share_of_the_prediction_floor_is_given_beside_that_of_the_floor():
    diabetes = dl.examples.diabetes()
    p, alpha = dl.from_framework(0.2, 0.02, diabetes.n)  # chapter 10's "about a quarter"
    explorer = widgets.minibatches(diabetes, p=p, alpha=alpha, batch=32, momentum=0)
    words = "masks make #% of that floor, and #% of the prediction floor"
    assert quoted(explorer.sentence, words) == [42, pytest.approx(25, abs=1)]
    assert drawn_shares(explorer) == pytest.approx([0.42, 0.25], abs=0.01)


def test_the_momentum_slider_spans_its_axis():
    explorer = widgets.minibatches()
    assert explorer.figure.axes[0].get_xlim() == tuple(ends_of(explorer)["momentum"])


def test_momentum_rescues_and_ruins_what_the_presets_say():
    explorer = widgets.minibatches(p=0.4, scheme="shared")
    for preset, converges in [("Momentum rescues a step", True), ("Momentum ruins a step", False)]:
        explorer.preset(preset)
        assert np.isfinite(explorer.dataset.floor) == converges
        explorer.set(momentum=0)
        assert np.isfinite(explorer.dataset.floor) != converges


def test_a_large_batch_is_shown_without_runs():
    explorer = widgets.minibatches(dl.examples.correlated(3000, 2, 0.5, observed=True), batch=3000)
    assert "sq_error" not in explorer.dataset
    assert "single runs" not in explorer.figure.axes[1].get_legend_handles_labels()[1]


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_contest_gives_each_method_its_fate_and_names_the_winner(name):
    problem = PROBLEMS[name]
    explorer, first = widgets.contest(problem), 1 / np.linalg.norm(problem.gram, 2)
    settings = [(0.8, 2, 0.3), (0.4, 4, 0.3), (0.4, 1, 2.1), (0.8, 2, 30)]
    if name == "equal columns":
        settings += [(at["p"], at["batch"], at["alpha"] / first) for at in corners(explorer)]
    for p, batch, share in settings:
        alpha = share * first
        explorer.set(p=p, alpha=alpha, batch=batch)
        (left, right), decay = titles(explorer), explorer.dataset.weight_decay.item()
        dropout = AllMasks(problem, p, "per_row", dl.SGD(batch))
        rival = AllMasks(problem, 1.0, "shared", dl.SGD(batch, weight_decay=decay))
        measure = problem.gram / problem.n
        outcomes = fate(dropout, alpha, p**2 * measure), fate(rival, p**2 * alpha, measure)
        for clause, outcome in zip(explorer.sentence.split(", and under"), outcomes, strict=True):
            assert_tells(clause, outcome)

        same = np.allclose(dropout.mean(dropout.hessian), p**2 * rival.mean(rival.hessian))
        assert same == ("one mean path" in left) == ("differ" not in explorer.sentence)
        fails = [isinstance(outcome, str) for outcome in outcomes]
        names = np.array(["dropout", "weight decay"])
        if all(fails):
            assert right in (f"for both, {outcomes[0]}", "neither converges here")
        elif any(fails):
            assert right == f"only {names[fails.index(False)]} converges here"
        elif not any(outcomes):
            assert right == "neither has a floor here"
        elif not all(outcomes):
            assert right == f"only {names[np.argmax(outcomes)]} has a floor here"
        elif p == 1:
            assert right == "the prediction floors are equal here"
        else:
            assert right == f"{names[np.argmin(outcomes)]} levels off lower here"


def test_the_contest_shows_divergence_only_at_batches_that_diverge():
    explorer = widgets.contest(alpha=1.45)
    problem, sizes = explorer.recipe.names["problem"], np.arange(1, 13)
    limits = dl.limit(problem, 0.7, 1.45, scheme="per_row", optimizer=dl.SGD(sizes))
    unstable = sizes[~limits.stable]
    assert unstable.tolist() == [1, 2]  # and 3 is not on the curve's grid
    marks = {line.get_label(): line for line in explorer.figure.axes[1].lines}
    assert marks["dropout diverges"].get_xdata().tolist() == [1, 2]
    batches, floors = marks["dropout"].get_data()
    expected = limits.excess_error.where(limits.stable).sel(batch=batches)
    np.testing.assert_allclose(floors, expected)


@pytest.mark.parametrize("first", [{}, {"p": 0.8, "alpha": 0.05}])
def test_light_and_heavy_dropout_keep_the_learning_rate(first):
    explorer = widgets.contest(**first)
    before = quoted(explorer.sentence, "learning rate #")
    for preset, rate in [("Light dropout", 0.05), ("Heavy dropout", 0.7)]:
        explorer.preset(preset)
        assert quoted(explorer.sentence, "dropout rate # and learning rate #") == [rate, *before]


def test_the_contests_curves_agree_with_its_floors():
    data = widgets.contest().dataset
    np.testing.assert_allclose(data.mse[:, -1], data.floor)
    np.testing.assert_allclose(data.floors.sel(batches=data.batch), data.floor)


@pytest.mark.parametrize("name", ["minibatches", "contest"])
def test_the_dataset_names_the_regime(name):
    explorer = getattr(widgets, name)()
    assert (explorer.dataset.regime == "converges").all()
    explorer.set(alpha=100)
    assert (explorer.dataset.regime == "mean_diverges").all()
