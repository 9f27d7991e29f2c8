import numpy as np
import pytest
from all_masks import KEEP, AllMasks, close, problems
from hypothesis import given, settings

import droplab as dl


@settings(max_examples=40)
@given(problems(), KEEP)
def test_the_lemma_is_exact_with_its_remainder(drawn, p):
    problem, start = drawn
    alpha = 0.7 / np.linalg.norm(problem.gram, 2)
    S, oracle = dl.SecondMomentMap(problem, p, alpha), AllMasks(problem, p, "shared")
    A = oracle.moments(alpha, 4, start)[2]
    for k in range(4):
        close(S(A[k]) + S.remainder(k, start), A[k + 1])
        close(S.linear(A[k]).ravel(), oracle.linear_part(alpha) @ A[k].ravel())
        close(S.linear(A[k]) + S.intercept, S(A[k]))


def test_terms_are_the_authors_five():
    problem, p, alpha = dl.examples.correlated(6, 3, 0.5, observed=True), 0.7, 0.1
    G, A = problem.gram, np.cov(problem.X.T)

    def Diag(matrix):
        return np.diag(np.diag(matrix))

    off, Gp, a = G - Diag(G), p * G + (1 - p) * Diag(G), alpha**2 * p**2 * (1 - p)
    beta = np.linalg.solve(Gp, problem.X.T @ problem.y)
    W, M = A + np.outer(beta, beta), np.eye(3) - alpha * p * Gp
    sandwich = off @ Diag(W) @ off
    expected = [
        M @ A @ M,
        a / p * Diag(Gp @ A @ Gp),
        a * (1 - p) * off * W * off,
        a * (p * sandwich + (1 - p) * Diag(sandwich)),
        a * (off @ Diag(Gp @ A) + Diag(Gp @ A) @ off),
    ]
    close(list(dl.SecondMomentMap(problem, p, alpha).terms(A).values()), expected)


def test_bad_arguments_are_named():
    problem = dl.examples.two_features()
    with pytest.raises(ValueError, match="p must be one number"):
        dl.SecondMomentMap(problem, [0.3, 0.7], 0.1)
    with pytest.raises(ValueError, match="S acts on 2 × 2"):
        dl.SecondMomentMap(problem, 0.7, 0.1)(np.ones(2))
    with pytest.raises(ValueError, match="k=-1"):
        dl.SecondMomentMap(problem, 0.7, 0.1).remainder(-1)
