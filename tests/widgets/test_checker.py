"""`widgets.check`, with the answers that readers really give."""

import numpy as np
import pytest

import droplab as dl
from droplab.widgets import check

SETTINGS = [{"h": 2.0, "p": 0.2}, {"h": 5.0, "p": 0.7}]


def exact(h, p):
    return dl.stability(dl.Problem([h**0.5], [1.0]), p).alpha_mean


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_a_right_answer_is_true_and_prints_nothing(shape, capsys):
    verdict = check(lambda h, p: np.full(shape, 2 / (p * h)), exact, SETTINGS)
    assert verdict and "Right" in repr(verdict)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("blank", [None, ...])
def test_a_blank_is_not_answered_yet(blank):
    verdict = check(lambda h, p: blank, exact, SETTINGS)
    assert not verdict and repr(verdict).startswith("Not answered yet")


def test_it_shows_the_first_wrong_setting_with_both_values():
    verdict = check(lambda h, p: 1 / p, exact, SETTINGS)  # right where h = 2
    assert not verdict
    assert "h = 5\n    p = 0.7" in repr(verdict)
    assert "yours = 1.4285714\n    exact = 0.57142857" in repr(verdict)


def test_a_branch_that_returns_nothing_is_wrong_and_not_unanswered():
    verdict = check(lambda h, p: 5.0 if h == 2 else None, exact, SETTINGS)
    assert verdict.outcome == "wrong" and "yours = None" in repr(verdict)


@pytest.mark.parametrize("given", ["5", [[1], [2, 3]], np.nan, np.inf, [5, 5], 5.0001, np.sin, {}])
def test_whatever_else_comes_back_is_wrong(given):
    assert check(lambda h, p: given, exact, SETTINGS[:1]).outcome == "wrong"


def test_one_number_does_not_pass_for_a_matrix():
    assert not check(lambda d: 1.0, lambda d: np.ones((d, d)), [{"d": 2}])


def test_an_exception_is_shown_as_the_readers_with_their_line():
    def answer(h, p):
        return np.linalg.inv(np.zeros((2, 2)))

    verdict = check(answer, exact, SETTINGS)
    assert not verdict and "your function stopped" in repr(verdict)
    assert "return np.linalg.inv(np.zeros((2, 2)))\n    LinAlgError" in repr(verdict)


def test_renamed_arguments_are_reported():
    assert "unexpected keyword argument 'h'" in repr(check(lambda g, p: 1, exact, SETTINGS))


def test_a_fault_in_the_marking_is_not_blamed_on_the_reader():
    with pytest.raises(ZeroDivisionError):
        check(lambda h, p: 1, lambda h, p: 1 / 0, SETTINGS)


def test_an_answer_cannot_change_the_settings():
    def doubled(x):
        x *= 2
        return x

    settings = [{"x": np.ones(2)}]
    assert check(doubled, lambda x: 2 * x, settings)
    assert settings[0]["x"].tolist() == [1, 1]


def test_zero_agrees_with_rounding_error_but_not_with_a_small_value():
    assert check(lambda x: round(x), lambda x: x, [{"x": 1.0}, {"x": 1e-17}])
    assert not check(lambda x: round(x), lambda x: x, [{"x": 1.0}, {"x": 1e-9}])
    assert not check(lambda x: 0, lambda x: x, [{"x": 1e-20}])


def test_an_infinite_answer_can_be_right_and_loosens_nothing():
    settings = [{"x": np.inf}, {"x": 1.0}]
    assert check(lambda x: x, lambda x: x, settings)
    assert not check(lambda x: 2 * x, lambda x: x, settings)


def test_no_settings_is_refused():
    with pytest.raises(ValueError, match="any answer would pass"):
        check(exact, exact, [])
