import numpy as np
import pytest
from all_masks import close
from reference_values import CASES, RESPONSES, START, STEPS, X

import droplab as dl


@pytest.mark.parametrize("case", CASES, ids=str)
def test_reference_values(case):
    response, scheme, p, alpha = case
    problem = dl.Problem(X, **RESPONSES[response])
    arguments = {"steps": STEPS, "start": START, "scheme": scheme}
    found = dl.moments(problem, p, alpha, **arguments).assign(
        mse_of_average=dl.moments(problem, p, alpha, average=True, **arguments).mse,
        alpha_critical=dl.stability(problem, p, scheme=scheme).alpha_critical,
        excess_cov=dl.limit(problem, p, alpha, scheme=scheme).excess_cov,
    )
    for name, expected in CASES[case].items():
        values = found[name].values
        close(
            values[..., *np.triu_indices(3)] if "feature2" in found[name].dims else values, expected
        )
