"""The site that `make book` has built, on a phone: 390 pixels wide."""

import re
from pathlib import Path

import lab
import pytest
from playwright.sync_api import expect

import droplab
from droplab import plots, tables, widgets

pytestmark = pytest.mark.site
ROOT = Path(__file__).parents[2]
SOURCES = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")])
#: What passes the edge of the screen, or of a box around it, where no scrolling can bring it back.
CLIPPED = """selector => [...document.querySelectorAll(selector)].filter(part => {
    let {left, right} = part.getBoundingClientRect();
    if (left === right) return false;
    for (let box = part.parentElement; box !== document.body; box = box.parentElement) {
        const edge = box.getBoundingClientRect(), {overflowX, display} = getComputedStyle(box);
        if (overflowX === "visible" || display === "inline") continue;
        const scrolls = overflowX !== "hidden" && overflowX !== "clip";
        if (left < edge.left - 1 || (right > edge.right + 1 && !scrolls)) return true;
        right = Math.min(right, edge.right);
        // To read a formula, nobody should have to slide the whole chapter sideways.
        if (box.querySelector("h1") && box.scrollWidth > box.clientWidth + 1) return true;
    }
    return left < 0 || right > document.documentElement.clientWidth + 1;
}).map(part => part.parentElement.parentElement.textContent.slice(0, 80))"""

#: The boxes that say "Scroll sideways" though their picture or formula fits, or the reverse.
WRONGLY_SIGNED = """() => [...document.querySelectorAll(".math, .wide-picture")].filter(box => {
    const width = part => part.getBoundingClientRect().width;
    const overhang = width(box.querySelector("svg, img")) - width(box);
    const says = part => getComputedStyle(part, "::after").content.includes("Scroll sideways");
    return [box, ...box.children].some(says) ? overhang < -1 : overhang > 2;
})"""
SILENT_TABLES = """() => [...document.querySelectorAll("article table")].filter(table => {
    for (let box = table; box.tagName !== "ARTICLE"; box = box.parentElement)
        if (getComputedStyle(box).overflowX === "auto" && box.scrollWidth > box.clientWidth + 1)
            return !getComputedStyle(box, "::before").content.includes("Scroll sideways");
})"""


@pytest.fixture(scope="module", params=SOURCES, ids=lambda path: path.stem)
def source(request):
    return request.param


@pytest.fixture(scope="module")
def page(browser, source):
    page = browser.new_page(viewport={"width": 390, "height": 800}, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    page.goto((ROOT / "build/book" / source.relative_to(ROOT)).with_suffix(".html").as_uri())
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    page.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    yield page
    page.close()


def test_every_formula_is_typeset_and_can_be_read_whole(page):
    assert page.locator("article .math:not(:has(mjx-container)), [data-mjx-error]").count() == 0
    assert page.evaluate(CLIPPED, "article mjx-container > svg") == []


def test_a_formula_or_a_still_that_scrolls_says_so_and_no_other_does(page):
    page.wait_for_function(f"({WRONGLY_SIGNED})().length === 0")
    assert page.locator(".wide-picture:not(.scrolls)").count() == 0


def test_a_table_that_scrolls_says_so_above_its_first_row(page):
    page.wait_for_function(f"({SILENT_TABLES})().length === 0")


def test_no_figure_shrinks_until_its_labels_cannot_be_read(page):
    for figure in page.locator(".cell_output:not(:has(.explorer)) img").all():
        scale = figure.bounding_box()["width"] / int(figure.get_attribute("width"))
        assert 14 * scale > 7.5  # at a figure's own size its labels are 14 pixels high


def test_nothing_is_wider_than_the_screen(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(CLIPPED, "article :is(p, li, dt, code, table, img, canvas)") == []


def test_pictures_are_described_and_stills_have_their_sentences(page, source):
    for picture in page.locator("article img").all():
        alt = picture.get_attribute("alt")
        assert " " in alt and not re.search(r"\.png|_images", alt)
    saved = lab.saved_outputs(source) if source.suffix == ".ipynb" else []
    outputs = [output for output in saved if "data" in output]
    stills = [o for o in outputs if re.match(r"<(?!playground)\w+ explorer>", o.data["text/plain"])]
    sentences = [still.metadata["image/png"]["caption"] for still in stills]
    assert page.locator(".explorer-sentence").all_text_contents() == sentences


def test_the_general_index_fits_the_screen(browser):
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.goto((ROOT / "build/book/genindex.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate(CLIPPED, ".genindextable a") == []


def test_the_contents_drawer_closes_on_the_heading_that_was_tapped(browser):
    with browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True) as page:
        page.goto((ROOT / "build/book/docs/playground.html").as_uri())
        page.locator(".secondary-toggle").tap()
        page.get_by_role("dialog").get_by_role("link", name="Sharing a setting").tap()
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_role("heading", name="Sharing a setting")).to_be_in_viewport()


def test_the_reference_lists_all_that_the_modules_offer():
    reference = (ROOT / "build/book/docs/api.html").read_text(encoding="utf-8")
    for module in (droplab, plots, tables, widgets):
        names = [f"{module.__name__}.{name}" for name in module.__all__ if name != "__version__"]
        assert [name for name in names if not re.search(f'id="(module-)?{name}"', reference)] == []
