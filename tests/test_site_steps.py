"""docs/site/steps.toml says what the chapters' numbered steps say, and is planned as it says."""

import re
import runpy
import tomllib
from pathlib import Path

import nbformat
import pytest

import droplab as dl
from droplab import widgets

ROOT = Path(__file__).parents[1]
TABLES = tomllib.loads((ROOT / "docs/site/steps.toml").read_text(encoding="utf-8"))
RECORDED = {
    (chapter, name): table["steps"]
    for chapter, tables in TABLES.items()
    for name, table in tables.items()
    if "steps" in table
}
Plan = runpy.run_path(str(ROOT / "docs/site/plan.py"))["Plan"]
#: As in "lower the step size to 0.08", "up to about 1.3" and "Choose 32 hidden units".
DESTINATION = re.compile(r"(?:\bto (?:about )?|Choose |(?:set|Start at) \$\w+ = )(\d+(?:\.\d+)?)")
MOVING = re.compile(r"\b(?:slide|lower|raise|move|pull|set|start|choose|switch)\b", re.IGNORECASE)


def steps_in(cells):
    """The first numbered list in these cells, if it comes before any heading."""
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    section = re.split(r"(?m)^#+ ", text)[0]
    first_list = re.search(r"(?m)(?:^\d+\. .*\n*)+", section)
    return re.findall(r"(?m)^\d+\. (.*)", first_list[0]) if first_list else []


def written_steps():
    """The numbered steps under each explorer that the site records."""
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        cells = nbformat.read(path, as_version=4).cells
        for place, cell in enumerate(cells):
            for output in cell.get("outputs", []):
                text = output.get("data", {}).get("text/plain", "")
                shown = re.fullmatch(r"<(?!playground|advice)(\w+) explorer>", text)
                if shown and steps_in(cells[place:]):
                    yield (path.stem, shown[1]), steps_in(cells[place:])


WRITTEN = dict(written_steps())


def test_it_lists_the_explorers_that_have_steps():
    assert set(RECORDED) == set(WRITTEN)


@pytest.mark.parametrize("chapter, name", WRITTEN)
def test_each_step_has_its_buttons_and_its_numbers(chapter, name):
    for text, step in zip(WRITTEN[chapter, name], RECORDED[chapter, name], strict=True):
        actions = [step.get("start", {}), *step["do"]]
        buttons = {action for action in actions if isinstance(action, str)}
        short = {button.partition(":")[0] for button in buttons}  # as the text may call them
        values = {v for action in actions if isinstance(action, dict) for v in action.values()}
        assert set(re.findall(r"\*\*(.+?)\*\*", text)) <= buttons | short | values, text
        assert all(button in text for button in short - {"Play"}), text
        for sentence in filter(MOVING.search, text.split(". ")):
            assert set(map(float, DESTINATION.findall(sentence))) <= values, sentence


def test_a_step_begins_where_the_last_one_ended_and_after_its_own_first_press():
    explorer = widgets.floor()
    steps = [
        {"panels": [1], "do": ["Small step", {"p": 0.4}]},
        {"panels": [1], "do": [{"correlation": 0.0}, "Large step"]},
        {"panels": [2], "start": {"step": 1}, "do": ["Play"]},
    ]
    first, second, third = Plan(explorer, {"steps": steps}).steps
    assert first.start == explorer.settings | explorer.presets["Small step"]
    assert second.start == first.start | {"p": 0.4}
    assert third.start == explorer.settings | explorer.presets["Large step"] | {"step": 1}
    assert [first.controls, second.controls, third.controls] == [["p"], ["correlation"], ["step"]]


def test_chapter_6s_grid_can_follow_the_amber_band():
    stops = Plan(widgets.phases(), TABLES["06-how-large-a-step"]["phases"]).stops
    problem = dl.examples.two_features(0.5, observed=True)
    assert len(stops["p"]) >= 7
    for p in stops["p"][:-1]:  # at p = 1 there is no band
        limits = dl.stability(problem, p)
        assert any(limits.alpha_critical < alpha < limits.alpha_mean for alpha in stops["alpha"]), p
