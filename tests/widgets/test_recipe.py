import pytest

from droplab.widgets.recipe import Recipe


def test_only_statements_downstream_of_a_change_run_again():
    calls = []

    def note(name, value):
        calls.append(name)
        return value

    recipe = Recipe("a = note('a', x)", "b = note('b', y)", "dataset = note('sum', a + b)")
    assert recipe.run({"x": 1, "y": 2, "note": note}) == 3
    assert recipe.run({"x": 1, "y": 5, "note": note}) == 6
    assert calls == ["a", "b", "sum", "b", "sum"]


def test_a_failed_run_leaves_nothing_half_done():
    recipe = Recipe("a = x + y", "dataset = a / x")
    recipe.run({"x": 2, "y": 2})
    with pytest.raises(ZeroDivisionError):
        recipe.run({"x": 0, "y": 8})
    assert "x = 2" in recipe.code()
    assert recipe.run({"x": 2, "y": 2}) == 2


def test_text_stays_a_value_in_the_code():
    recipe, names = Recipe("dataset = name"), {}
    recipe.run({"name": 'it\'s "5"\nmm'})
    exec(recipe.code(), names)
    assert names["dataset"] == 'it\'s "5"\nmm'
