"""A reader can change a chapter's setting, and run its cells again in any order."""

import ast

import pytest
from chapters import CODED_SOLUTION, TRIALS, chapters, has_tag, run_cell, typed_in

CHAPTERS = chapters()
EACH_CHAPTER = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)
THE_CORE = range(1, 9)


def other_settings():
    for chapter in CHAPTERS:
        if (TRIALS / f"{chapter.name[:2]}.toml").exists():
            for place, setting in enumerate(chapter.trials["settings"]):
                yield pytest.param(chapter, place, setting, id=f"{chapter.name}-{place}")


@EACH_CHAPTER
def test_it_opens_with_its_setting_and_is_tried_at_others(chapter):
    # Chapter 0 opens with the playground and an explorer, before any calculation.
    assert chapter.setting_cell is chapter.code[0] or chapter.number == 0
    assert len(chapter.trials["settings"]) >= (2 if chapter.number in THE_CORE else 1)


@EACH_CHAPTER
def test_a_visible_assertion_says_what_failed(chapter):
    visible = [cell for cell in chapter.code if not has_tag(cell, "hide-cell")]
    nodes = [node for cell in visible for node in ast.walk(ast.parse(cell.source))]
    bare = [ast.unparse(node) for node in nodes if isinstance(node, ast.Assert) and not node.msg]
    assert bare == []


@EACH_CHAPTER
def test_a_folded_check_or_solution_shows_nothing(chapter):
    folded = [cell for cell in chapter.code if has_tag(cell, "hide-cell")]
    assert all(cell.metadata.jupyter.source_hidden for cell in folded)
    assert [cell.source for cell in folded if cell.outputs] == []
    solutions = [cell for cell in chapter.code if cell.source.startswith(CODED_SOLUTION)]
    assert all(cell in folded for cell in solutions)


@pytest.mark.parametrize("chapter, place, setting", list(other_settings()))
def test_it_runs_to_its_end_at_another_setting(chapter, place, setting):
    """The first setting tries reruns in the whole book, and the second the edition for a class."""
    is_for_a_class = place == 1
    sources = [
        typed_in(cell.source, setting) if cell is chapter.setting_cell else cell.source
        for cell in chapter.code
        if not (is_for_a_class and cell.source.startswith(CODED_SOLUTION))
    ]
    names = {"__name__": "__main__"}
    shown = [run_cell(source, names) for source in sources]
    assert {name: names[name] for name in setting} == setting, "a cell rebinds the setting"

    if place == 0:
        # Backwards, each cell meets whatever it and every later cell have left behind.
        for source, before in reversed(list(zip(sources, shown, strict=True))):
            assert run_cell(source, names) == before, f"a second run differs:\n{source}"
