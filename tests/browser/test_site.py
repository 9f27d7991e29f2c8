"""The site that `make book` has built, on a phone: 390 pixels wide."""

import re
from pathlib import Path
from urllib.parse import urlparse

import lab
import nbformat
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
    const says = box.nextElementSibling?.matches(".scroll-hint:not([hidden])");
    return says ? overhang < -1 : overhang > 2;
})"""
SILENT_TABLES = """() => [...document.querySelectorAll("article table")].filter(table => {
    for (let box = table; box.tagName !== "ARTICLE"; box = box.parentElement)
        if (getComputedStyle(box).overflowX === "auto" && box.scrollWidth > box.clientWidth + 1)
            return !box.previousElementSibling?.matches(".scroll-hint:not([hidden])");
})"""
#: Whether the page gets through ten frames in a row with no change to an element or to its height,
#: within a hundred. A playground is left out, since it runs for as long as it is in view.
COMES_TO_REST = """async () => {
    let quiet = 0;
    const changes = new MutationObserver(records => {
        if (records.some(({target}) => !target.closest(".droplab-playground"))) quiet = 0;
    });
    const sizes = new ResizeObserver(() => { quiet = 0 });
    changes.observe(document.body, {subtree: true, attributes: true, childList: true});
    sizes.observe(document.body);
    for (let frame = 0; frame < 100 && quiet < 10; frame++, quiet++)
        await new Promise(requestAnimationFrame);
    changes.disconnect();
    sizes.disconnect();
    return quiet >= 10;
}"""
OPEN_FOLDS = "open => document.querySelectorAll('article details').forEach(d => d.open = open)"
HIDDEN_FROM_FIND = """() => [...document.querySelectorAll("article :is(p, div.math, .highlight)")]
    .filter(part => getComputedStyle(part).contentVisibility === "auto").length"""


@pytest.fixture(scope="module", params=SOURCES, ids=lambda path: path.stem)
def source(request):
    return request.param


@pytest.fixture(scope="module")
def page(browser, source):
    page = browser.new_page(viewport={"width": 390, "height": 800}, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    page.goto((ROOT / "build/book" / source.relative_to(ROOT)).with_suffix(".html").as_uri())
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    page.evaluate(OPEN_FOLDS, True)
    yield page
    page.close()


def test_every_formula_is_typeset_and_can_be_read_whole(page):
    assert page.locator("article .math:not(:has(mjx-container)), [data-mjx-error]").count() == 0
    assert page.evaluate(CLIPPED, "article mjx-container > svg") == []


def test_a_formula_or_a_still_that_scrolls_says_so_and_no_other_does(page):
    page.wait_for_function(f"({WRONGLY_SIGNED})().length === 0")
    assert page.locator(".wide-picture:not(:has(+ .scroll-hint))").count() == 0


def test_a_table_that_scrolls_says_so_above_its_first_row(page):
    page.wait_for_function(f"({SILENT_TABLES})().length === 0")


def test_no_figure_shrinks_until_its_labels_cannot_be_read(page):
    for figure in page.locator(".cell_output:not(:has(.explorer)) img").all():
        own_width = figure.evaluate("image => +image.getAttribute('width') || image.naturalWidth")
        scale = figure.bounding_box()["width"] / own_width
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


def test_an_answer_cell_leads_to_the_running_chapter_and_shows_no_verdict(page, source):
    cells = nbformat.read(source, as_version=4).cells if source.suffix == ".ipynb" else []
    answers = [cell for cell in cells if "answer" in cell.metadata.get("tags", [])]
    links = page.locator(".tag_answer").get_by_role("link", name="run this chapter")
    assert links.count() == len(answers)
    assert page.locator(".tag_answer .cell_output").count() == 0
    assert page.locator(".cell", has_text="# Marking").count() == 0
    hints = [cell for cell in cells if cell.source.startswith("<details><summary>Hint")]
    assert page.locator("details:has(> summary:text-is('Hint')):has(> p)").count() == len(hints)


def test_left_alone_it_stops_changing_at_every_phones_width(page):
    for are_folds_open in (False, True):
        page.evaluate(OPEN_FOLDS, are_folds_open)
        for width in (360, 375, 412, 390):  # the last is the other tests'
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(COMES_TO_REST), width


def test_no_button_floats_over_the_page_and_an_explorer_hides_no_text_from_find(browser):
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        page.set_default_timeout(120_000)
        page.goto((ROOT / "build/book/notebooks/01-why-dropout.html").as_uri())
        page.get_by_role("button", name="New mask").click()
        assert page.get_by_text("Back to top").count() == 0
        assert page.evaluate(HIDDEN_FROM_FIND) == 0


def test_search_excerpts_hold_neither_latex_nor_the_themes_menus(browser):
    def serve(route):  # a page that is opened from a folder may not fetch excerpts
        route.fulfill(path=ROOT / "build/book" / urlparse(route.request.url).path[1:])

    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.route("**", serve)
        page.goto("http://localhost/search.html?q=floor")
        page.get_by_text("Search finished").wait_for()
        chapters = page.locator("ul.search li:has(a[href^='notebooks/'])")
        expect(chapters.locator(".context")).to_have_count(chapters.count(), timeout=60_000)
        excerpts = page.locator("ul.search .context").all_text_contents()
    assert len(excerpts) > 10
    assert [text for text in excerpts if re.search(r"\\[a-z(\[]|\.ipynb|Contents", text)] == []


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
