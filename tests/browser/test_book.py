"""The book as a reader meets it: in JupyterLab, in Chromium, 1,000 pixels wide.

nbval runs the chapters, so here each is only opened, and each explorer is run once.
"""

import re
from functools import partial
from pathlib import Path

import lab
import pytest
from playwright.sync_api import expect

from droplab import widgets

BOOK = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
NAMES = [name for name in widgets.__all__ if name.islower() and name not in ("playground", "check")]
FAULTS = ".jupyter-widgets-error-widget, mjx-merror, [data-mime-type$='stderr']"
#: What a reader sees of the prose and the widgets, leaving out code and typeset formulas.
PROSE = """() => [
    ...document.querySelectorAll(".jp-RenderedMarkdown, .droplab-explorer")
].map(part => {
    const copy = part.cloneNode(true);
    copy.querySelectorAll("pre, code, mjx-container").forEach(node => node.remove());
    return copy.textContent;
}).join(" ")"""


def assert_clean(page):
    assert page.locator(FAULTS).all_inner_texts() == []
    assert not re.search(
        "Error displaying widget|Traceback", page.locator(".jp-Notebook").inner_text()
    )
    assert re.findall(r".{0,30}(?:\\[a-zA-Z]{2,}|\$).{0,30}", page.evaluate(PROSE)) == []


def changes_picture(box, action):
    before = lab.fingerprint(box)
    lab.repaint(box, action)
    lab.settle(box.page)
    return lab.fingerprint(box) != before


def choose_another(menu):
    """By keyboard. JupyterLab keeps plain arrow keys for itself until a menu is open."""
    arrow = "ArrowUp" if menu.evaluate("menu => menu.selectedIndex > 0") else "ArrowDown"
    menu.focus()
    for key in ("Space", arrow, "Enter"):
        menu.page.keyboard.press(key, delay=200)


def try_each_kind_of_control(box):
    """To a browser, all controls of a kind are alike. tests/widgets tries every one."""
    for handle in box.locator(".noUi-handle").all()[-1:]:
        assert changes_picture(box, partial(lab.press_arrow, handle))
    for button in box.locator(".droplab-shortcuts > button").all()[-2:]:
        assert changes_picture(box, partial(button.press, "Enter")), button.inner_text()
    for menu in box.locator("select:visible").all()[-1:]:
        assert changes_picture(box, partial(choose_another, menu))


@pytest.mark.parametrize("path", BOOK, ids=lambda path: path.stem)
def test_a_chapter_opens_with_its_pictures_and_formulas(open_notebook, path):
    outputs = [output.get("data", {}) for output in lab.saved_outputs(path)]
    pictures = sum("image/png" in data for data in outputs)
    explorers = sum(data.get("text/plain", "").endswith(" explorer>") for data in outputs)
    assert pictures >= explorers >= 1
    with open_notebook(path.name) as page:
        expect(page.locator(".jp-RenderedImage img")).to_have_count(pictures, timeout=60_000)
        lab.wait_for(page, f"!({PROSE})().includes('$')")  # formulas are typeset late
        assert_clean(page)


@pytest.fixture(scope="module")
def page(open_notebook):
    with open_notebook("explorers.ipynb", "from droplab import widgets") as page:
        lab.run_all(page)
        yield page


@pytest.mark.parametrize("name", NAMES)
def test_an_explorer_comes_alive_and_its_controls_move_it(page, name):
    lab.run_only(page, f"widgets.{name}()")
    box = page.locator(".droplab-explorer")
    expect(box.locator(".droplab-minder")).to_have_count(1, timeout=60_000)
    try_each_kind_of_control(box)
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth + 1")
    assert box.locator("img").evaluate("i => i.title && i.naturalWidth >= 2 * i.width")
    assert_clean(page)


def test_the_playgrounds_settings_reach_python_and_come_back(page):
    source = """
import ipywidgets
toy, heard, button = widgets.playground(p=0.6), ipywidgets.Label(), ipywidgets.Button()
toy.observe(lambda _: setattr(heard, "value", f"Python has {toy.p} {toy.start}"), ["p", "start"])
button.on_click(lambda _: toy.set(alpha=3, average=True))
display(heard, button, toy)
"""
    lab.run_only(page, source)
    page.get_by_role("slider", name="keep probability").press("ArrowLeft")
    page.get_by_role("button", name="Start at").press("ArrowUp")
    page.locator(".widget-label", has_text="Python has 0.59 (0.0, 0.1)").wait_for()
    page.locator(".widget-button").click()
    page.get_by_text("step size 3 and correlation 0.5, the runs’ mean").wait_for()
    expect(page.get_by_role("switch", name="Running average")).to_be_checked()
