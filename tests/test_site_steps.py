"""docs/site/steps.toml says what the chapters' numbered steps say."""

import itertools
import re
import tomllib
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
RECORDED = tomllib.loads((ROOT / "docs/site/steps.toml").read_text(encoding="utf-8"))
#: As in "lower the step size to 0.08", "up to about 1.3" and "Choose 32 hidden units".
DESTINATION = re.compile(r"(?:\bto (?:about )?|Choose |(?:set|Start at) \$\w+ = )(\d+(?:\.\d+)?)")
MOVING = re.compile(r"\b(?:slide|lower|raise|move|pull|set|start|choose|switch)\b", re.IGNORECASE)


def written_steps():
    """The numbered steps under each explorer that the site records."""
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        for cell, below in itertools.pairwise(nbformat.read(path, as_version=4).cells):
            for output in cell.get("outputs", []):
                shown = re.fullmatch(
                    r"<(\w+) explorer>", output.get("data", {}).get("text/plain", "")
                )
                steps = re.findall(r"(?m)^\d+\. (.*)", below.source)
                if shown and steps and shown[1] not in ("playground", "advice"):
                    yield (path.stem, shown[1]), steps


WRITTEN = dict(written_steps())


def test_it_lists_the_explorers_that_have_steps():
    assert {(chapter, name) for chapter in RECORDED for name in RECORDED[chapter]} == set(WRITTEN)


@pytest.mark.parametrize("chapter, name", WRITTEN)
def test_each_step_has_its_buttons_and_its_numbers(chapter, name):
    for text, actions in zip(WRITTEN[chapter, name], RECORDED[chapter][name], strict=True):
        buttons = {action for action in actions if isinstance(action, str)}
        short = {button.partition(":")[0] for button in buttons}  # as the text may call them
        values = {v for action in actions if isinstance(action, dict) for v in action.values()}
        assert set(re.findall(r"\*\*(.+?)\*\*", text)) <= buttons | short | values, text
        assert all(button in text for button in short), text
        for sentence in filter(MOVING.search, text.split(". ")):
            assert set(map(float, DESTINATION.findall(sentence))) <= values, sentence
