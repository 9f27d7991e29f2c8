"""The book as a reader meets it: in JupyterLab, in Chromium, 1,000 pixels wide."""

import re
from functools import partial
from pathlib import Path

import lab
import nbformat
import pytest
from playwright.sync_api import expect

BOOK = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
FAULTS = ".jupyter-widgets-error-widget, mjx-merror, [data-mime-type$='stderr']"
TABLE = "<b>x</b>,$cost_1$,_id,y\n" + "".join(
    f"{k * 7 % 11},{k * k % 13},{k * 5 % 17},{k * 7 % 11 + k * 3 % 19}\n" for k in range(30)
)
#: What a reader sees of the prose and the widgets, leaving out code and typeset formulas.
PROSE = """() => [
    ...document.querySelectorAll(".jp-RenderedMarkdown, .droplab-explorer")
].map(part => {
    const copy = part.cloneNode(true);
    copy.querySelectorAll("pre, code, mjx-container").forEach(node => node.remove());
    return copy.textContent;
}).join(" ")"""
#: Checks and solutions show nothing live, and nbval runs them.
DROP_FOLDED_CELLS = """() => {
    const book = jupyterapp.shell.currentWidget.model.sharedModel;
    for (const cell of book.cells.filter(cell => cell.getMetadata("tags")?.includes("hide-cell")))
        book.deleteCell(book.cells.indexOf(cell));
}"""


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


def upload(box, name, text):
    with box.page.expect_file_chooser() as chooser:
        box.get_by_role("button", name="Upload a table").click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def choose_another(menu):
    """By keyboard. JupyterLab keeps plain arrow keys for itself until a menu is open."""
    arrow = "ArrowUp" if menu.evaluate("menu => menu.selectedIndex > 0") else "ArrowDown"
    several = menu.get_attribute("multiple") is not None
    menu.focus()
    for key in ("Control+ArrowDown", "Space") if several else ("Space", arrow, "Enter"):
        menu.page.keyboard.press(key, delay=200)


def try_every_control(box):
    for handle in box.locator(".noUi-handle").all():
        assert changes_picture(box, partial(lab.press_arrow, handle))
    # The presets' buttons are all alike, and tests/widgets tries what each preset does.
    for button in box.locator(".droplab-shortcuts > button").all()[-2:]:
        assert changes_picture(box, partial(button.press, "Enter")), button.inner_text()
    # With no gaps in the table, the choice for missing values has nothing to change.
    for menu in box.locator("select:visible").filter(has_not_text="drop rows").all():
        assert changes_picture(box, partial(choose_another, menu))


@pytest.mark.parametrize("path", BOOK, ids=lambda path: path.stem)
def test_a_chapter_shows_pictures_when_opened_and_comes_alive_when_run(open_notebook, path):
    outputs = [
        o.get("data", {}) for c in nbformat.read(path, 4).cells for o in c.get("outputs", [])
    ]
    pictures = sum("image/png" in data for data in outputs)
    names = [data.get("text/plain", "") for data in outputs]
    explorers = sum(name.endswith(" explorer>") for name in names)
    playgrounds = names.count("<playground explorer>")
    assert pictures >= explorers >= 1
    with open_notebook(path.name) as page:
        expect(page.locator(".jp-RenderedImage img")).to_have_count(pictures, timeout=60_000)
        lab.wait_for(page, f"!({PROSE})().includes('$')")  # formulas are typeset late
        assert_clean(page)
        page.evaluate(DROP_FOLDED_CELLS)
        lab.run_all(page)
        boxes = page.locator(".droplab-explorer")
        expect(boxes).to_have_count(explorers - playgrounds, timeout=60_000)
        expect(page.get_by_role("switch", name="Running average")).to_have_count(
            playgrounds, timeout=60_000
        )
        for box in boxes.all():
            try_every_control(box)
            assert box.evaluate("box => box.scrollWidth <= box.clientWidth + 1")
            assert box.locator("img").evaluate("i => i.title && i.naturalWidth >= 2 * i.width")
        assert_clean(page)
        for box in boxes.filter(has_text="Upload a table").all():
            upload(box, "mine.csv", TABLE)
            expect(box).to_contain_text("mine.csv: 30 rows", timeout=60_000)
            expect(box).to_contain_text("steps at learning rate")


@pytest.fixture(scope="class")
def boxes(open_notebook):
    cells = ["from droplab import widgets\nwidgets.cloud()", "widgets.your_data()"]
    with open_notebook("scratch.ipynb", *cells) as page:
        lab.run_all(page)
        expect(page.locator(".droplab-explorer img")).to_have_count(2)
        yield page.locator(".droplab-explorer")


class TestLiveExplorers:
    def test_in_a_fast_drag_the_last_position_wins_and_stale_ones_are_skipped(self, boxes):
        box = boxes.first
        box.evaluate("""box => {
            window.frames_seen = 0;
            new MutationObserver(() => frames_seen++)
                .observe(box.querySelector("img"), {attributeFilter: ["src"]});
            const slider = box.querySelectorAll(".noUi-target")[2].noUiSlider;
            for (let step = 39; step >= 3; step--) slider.set(step);
        }""")
        expect(box).to_contain_text("at step 3.", timeout=60_000)
        lab.settle(box.page)
        assert box.page.evaluate("frames_seen") <= 3
        expect(box.locator(".widget-readout").last).to_have_text("3")

    def test_play_runs_to_the_last_step(self, boxes):
        box = boxes.first
        lab.nudge(box, box.locator(".noUi-handle").last)
        last = float(box.locator(".noUi-handle").last.get_attribute("aria-valuemax"))
        box.locator(".widget-play button").first.press("Enter")
        expect(box).to_contain_text(f"at step {last:g}.", timeout=60_000)

    def test_the_figure_and_its_code_can_be_taken_away(self, boxes):
        box = boxes.first
        box.get_by_role("button", name="Show code").press("Enter")
        expect(box.locator("pre")).to_contain_text("dl.simulate(", timeout=60_000)
        box.get_by_role("button", name="Save PDF").press("Enter")
        with box.page.expect_download() as download:
            box.get_by_role("link", name="Download cloud_p=").click()
        assert download.value.path().read_bytes().startswith(b"%PDF")

    def test_names_stay_text_and_a_bad_file_keeps_the_advice(self, boxes):
        box = boxes.last
        upload(box, "mine.csv", TABLE)
        expect(box).to_contain_text("mine.csv: 30 rows", timeout=60_000)
        for name in ("<b>x</b>", "$cost_1$"):
            box.get_by_label("response").select_option(label=name)
            expect(box).to_contain_text(f"explain '{name}'", timeout=60_000)
        assert box.locator("b, mjx-container").count() == 0
        picture = lab.fingerprint(box)
        upload(box, "words.csv", "a,b\nx,y\nz,w\n")
        expect(box.get_by_role("alert")).to_contain_text("words.csv", timeout=60_000)
        assert lab.fingerprint(box) == picture
