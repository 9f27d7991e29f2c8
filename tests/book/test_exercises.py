"""Every exercise has a hint and a solution, and a marked one tells right from wrong."""

import ast

import pytest
from chapters import CODED_SOLUTION, HINT, MARKING, WRITTEN_SOLUTION, chapters, has_tag, run_cell

from droplab import widgets

CHAPTERS = chapters()
EACH_CHAPTER = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)
THE_CORE = range(1, 9)


def function_name(cell):
    functions = [node for node in ast.parse(cell.source).body if isinstance(node, ast.FunctionDef)]
    return functions[-1].name


def marked_exercises():
    for chapter in CHAPTERS:
        for cells in chapter.exercises():
            for answer in [cell for cell in cells if has_tag(cell, "answer")]:
                name = f"{chapter.name}-{function_name(answer)}"
                yield pytest.param(chapter, cells, answer, id=name)


def beginning(cells, start):
    (cell,) = [cell for cell in cells if cell.source.startswith(start)]
    return cell


@pytest.fixture
def verdicts(monkeypatch):
    """The outcome of each call of `widgets.check`."""
    outcomes = []
    check = widgets.check

    def recorded(*arguments):
        verdict = check(*arguments)
        outcomes.append(verdict.outcome)
        return verdict

    monkeypatch.setattr(widgets, "check", recorded)
    return outcomes


@EACH_CHAPTER
def test_every_exercise_has_a_hint_and_a_solution(chapter):
    exercises = chapter.exercises()
    assert exercises
    for cells in exercises:
        assert beginning(cells, HINT) is cells[1]
        assert beginning(cells, WRITTEN_SOLUTION)
    assert len(exercises) == sum(cell.source.startswith(HINT) for cell in chapter.cells)


@EACH_CHAPTER
def test_enough_of_them_are_marked_and_each_has_a_likely_mistake(chapter):
    answers = [function_name(cell) for cell in chapter.code if has_tag(cell, "answer")]
    assert len(answers) >= (2 if chapter.number in THE_CORE else 1)
    assert sorted(answers) == sorted(chapter.trials["mistakes"])


@pytest.mark.parametrize("chapter, cells, answer", list(marked_exercises()))
def test_the_check_tells_a_blank_the_solution_and_a_mistake_apart(chapter, cells, answer, verdicts):
    name = function_name(answer)
    solution = beginning(cells, CODED_SOLUTION).source
    names = {"__name__": "__main__"}
    # Chapter 0 imports the widgets in its first cell, and the rest with its setting.
    for cell in (chapter.code[0], chapter.setting_cell, beginning(cells, MARKING)):
        run_cell(cell.source, names)

    assert run_cell(answer.source, names).startswith("Not answered yet")
    readers_function = names[name]
    assert run_cell(solution, names) == ""
    assert names[name] is readers_function

    right, wrong = chapter.trials["mistakes"][name]
    assert right in solution
    with pytest.raises(AssertionError):
        run_cell(solution.replace(right, wrong), names)
    assert verdicts == ["unanswered", "right", "wrong"]
