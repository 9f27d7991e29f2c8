"""The explorer's closed forms, against numerical minima of the two losses."""

from itertools import product

import numpy as np
import pytest
from claims import quoted
from scipy.linalg import expm
from scipy.optimize import least_squares, minimize
from scipy.spatial.distance import squareform
from tours import check_tour, close, tour, tours

from droplab import widgets


def least(loss, d, hidden):
    """The two layers that minimise a loss, from a random start."""

    def layers(flat):
        return flat[: d * hidden].reshape(d, hidden), flat[d * hidden :].reshape(hidden, d)

    start = np.random.default_rng(0).normal(size=2 * d * hidden) / 3
    return layers(minimize(lambda flat: loss(*layers(flat)), start, tol=1e-7).x)


def shares(first, second):
    loads = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=1)
    return loads / loads.sum()


@pytest.mark.parametrize(
    ("spectrum", "p", "hidden"),
    [([1, 0.6, 0.3], 0.8, 4), ([0.3, 2, 2], 0.3, 4), ([1, 0.9, 0.8], 0.7, 2), ([3], 0.2, 4)],
)
def test_both_networks_are_minima_of_their_losses(spectrum, p, hidden):
    shown = widgets.units(spectrum, p=p, hidden=hidden).dataset
    goal, omega = np.diag(sorted(spectrum, reverse=True)), shown.weight_decay.item()
    masks = np.array(list(product([0, 1], repeat=hidden)))
    chances = np.where(masks, p, 1 - p).prod(axis=1)

    def dropout(first, second):
        return chances @ np.sum((goal - first * masks[:, None] / p @ second) ** 2, axis=(1, 2))

    def decay(first, second):
        squares = np.sum(first**2) + np.sum(second**2)
        return np.sum((goal - first @ second) ** 2) + omega / 2 * squares

    dropped, decayed = least(dropout, len(goal), hidden), least(decay, len(goal), hidden)
    for first, second in (dropped, decayed):
        assert np.linalg.svdvals(first @ second) == pytest.approx(shown.singular.values, abs=1e-4)
    assert shares(*dropped) == pytest.approx(shown.share.values[0], abs=1e-4)

    # Weight decay has many minima. One of its rotations must have the shares that are shown.
    def rotated(angles):
        rotation = expm(np.triu(squareform(angles)) - np.tril(squareform(angles)))
        return shares(decayed[0] @ rotation, rotation.T @ decayed[1]) - shown.share.values[1]

    assert least_squares(rotated, np.ones(hidden * (hidden - 1) // 2)).cost < 1e-9


@tours("units", designs=["toy"])
def test_its_words_are_true_and_its_bars_in_view(name, design):
    check_tour(name, design)
    for scene in tour(name, design):
        data = scene.data
        dropout, decay = data.share.values
        assert ("Only dropout" in scene.titles[1]) == np.allclose(dropout, dropout[0])
        assert not np.allclose(decay, decay[0])
        extremes = quoted(scene.sentence, "from #% to #%")
        assert extremes == pytest.approx([100 * decay.min(), 100 * decay.max()], rel=0.05)
        hidden = scene.settings["hidden"]
        assert quoted(scene.sentence, "hold only # of # directions") == (
            [hidden, 6] if hidden < 6 else None
        )
        assert ("too few units" in scene.legend) == (hidden < 6)
        if data.p < 1:
            assert quoted(scene.sentence, "rank #,") == [np.sum(data.singular.values > 1e-9)]
            (cut,) = quoted(scene.sentence, "can hold by #, or to zero")
            held = (data.least_squares.values[:hidden] - cut).clip(0)
            assert data.singular.values[:hidden] == pytest.approx(held, abs=1e-3)
            assert quoted(scene.sentence, "weight decay # gives") == close([data.weight_decay])
        assert (scene.limits[:, 1, 1] > [data.least_squares.max(), 100 * decay.max()]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"spectrum": [1, -1]}, "spectrum=-1"),
        ({"spectrum": np.ones((2, 2))}, "list of singular values"),
        ({"spectrum": []}, "list of singular values"),
        ({"p": 0}, "not a keep probability"),
        ({"hidden": 3}, "choose from 2, 4"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        widgets.units(**arguments)
