"""The explorers of chapters 0 to 3, beyond what every explorer is held to."""

import numpy as np
import pytest

import droplab as dl
from droplab import widgets
from droplab.widgets.explorers.ridge import damped_gram

ROWS = dl.examples.correlated(8, 3, 0.6, observed=True)
WITH_BIAS = dl.Problem(ROWS.X, ROWS.y, intercept="bias")


def draws_the_bound(explorer):
    error = explorer.figure.axes[1]
    is_drawn = any(line.get_linestyle() == "--" for line in error.lines)
    in_legend = [text.get_text() for text in error.get_legend().get_texts()]
    assert ("proposition's bound" in in_legend) == is_drawn
    return is_drawn


def test_paths_draws_the_bound_only_under_the_propositions_condition():
    explorer = widgets.paths()
    gram_norm = np.linalg.norm(dl.examples.two_features().gram, 2)
    # On each side of the condition; past the mean's threshold; and with a diverging variance.
    for p, alpha in [(0.7, 0.9), (0.7, 1.0), (0.7, 2.5), (0.2, 3.0), (1.0, 0.7), (1.0, 0.6)]:
        explorer.set(p=p, alpha=alpha)
        applies = alpha * p * gram_norm < 1
        assert draws_the_bound(explorer) == applies == explorer.dataset.applies, (p, alpha)


def test_paths_draws_no_bound_for_a_bias_which_the_proposition_does_not_cover():
    assert draws_the_bound(widgets.paths(ROWS))
    assert not draws_the_bound(widgets.paths(WITH_BIAS))


def test_the_neuron_never_masks_a_bias():
    assert widgets.neuron(WITH_BIAS).dataset.feature.values.tolist() == list(ROWS.features)


@pytest.mark.parametrize("problem", [ROWS, WITH_BIAS], ids=["plain", "bias"])
def test_ridges_contours_are_centred_on_the_minimiser(problem):
    beta_tilde = dl.estimators(problem, 0.7).beta_tilde.values
    np.testing.assert_allclose(damped_gram(problem, 0.7) @ beta_tilde, problem.X.T @ problem.y)
