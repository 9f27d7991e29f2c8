import numpy as np
import pytest

import droplab as dl


def test_the_conversions_undo_each_other():
    p, alpha = np.array([0.3, 1]), np.array([0.02, 0.5])
    np.testing.assert_allclose(dl.from_framework(*dl.to_framework(p, alpha, 17), 17), (p, alpha))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((1, 0.1, 5), "dropping"), ((0.2, -1, 5), "learning rate"), ((0.2, 0.1, 0), "number of rows")],
)
def test_bad_settings_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        dl.from_framework(*arguments)
