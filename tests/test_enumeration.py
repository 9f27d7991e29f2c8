import numpy as np
import pytest

import droplab as dl


def test_the_number_kept_is_binomial():
    mean, square = dl.mask_average(lambda D: [np.trace(D), np.trace(D) ** 2], 6, 0.3)
    assert (mean, square - mean**2) == pytest.approx((6 * 0.3, 6 * 0.3 * 0.7))


def test_impossible_masks_are_not_visited():
    assert dl.mask_average(lambda D: np.linalg.inv(D).sum(), 3, 1) == 3


def test_too_many_masks_are_refused_at_once():
    with pytest.raises(ValueError, match="1,099,511,627,776 masks.*Use moments"):
        dl.mask_average(np.trace, 40, 0.3)
