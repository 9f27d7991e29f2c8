"""What only a browser can show of an explorer: typing, playing and a lost kernel."""

import lab
import pytest
from playwright.sync_api import expect

PATIENTLY = {"timeout": 120_000}
CLOUD = "from droplab import widgets\nwidgets.cloud()"


@pytest.fixture(scope="module")
def page(open_notebook):
    with open_notebook("controls.ipynb", CLOUD, kills_kernel=True) as page:
        lab.run_all(page)
        expect(page.locator(".droplab-minder")).to_have_count(1, **PATIENTLY)
        yield page


def test_a_typed_number_takes_effect_and_nonsense_does_not_stay(page):
    box = page.locator(".droplab-explorer").first
    readout = box.locator(".widget-readout").first
    readout.fill("0.333")
    readout.press("Enter")
    expect(box).to_contain_text("keep probability 0.333", **PATIENTLY)
    expect(readout).to_have_text("0.333")
    readout.fill("7")
    readout.blur()
    expect(box.get_by_role("alert")).to_contain_text("from 0.05 to 1", **PATIENTLY)
    expect(readout).to_have_text("0.333")
    readout.fill("0.333")
    readout.press("Enter")
    expect(box.get_by_role("alert")).to_have_count(0, **PATIENTLY)
    box.get_by_role("button", name="Reset").click()
    expect(readout).to_have_text("0.7", **PATIENTLY)


def test_reset_stops_the_play_at_its_own_step(page):
    box = page.locator(".droplab-explorer").first
    step = box.locator(".widget-readout").last
    first = step.inner_text()
    box.locator(".widget-play button").first.click()
    expect(step).not_to_have_text(first, **PATIENTLY)
    box.get_by_role("button", name="Reset").click()
    expect(box.locator(".fa-pause")).to_have_count(0, **PATIENTLY)
    page.wait_for_timeout(500)  # for any tick that was on its way
    lab.settle(page)
    expect(step).to_have_text(first)


def test_a_step_typed_slowly_during_play_is_where_it_stops(page):
    box = page.locator(".droplab-explorer").first
    step = box.locator(".widget-readout").last
    first = step.inner_text()
    box.get_by_role("button", name="Play or pause").click()
    expect(step).not_to_have_text(first, **PATIENTLY)
    step.press("ControlOrMeta+a")
    for key in "13":
        page.wait_for_timeout(400)  # for the play to move on between the keys
        step.press(key)
    step.press("Enter")
    expect(box.locator(".fa-pause")).to_have_count(0, **PATIENTLY)
    lab.settle(page)
    expect(box).to_contain_text("at step 13.", timeout=20_000)
    expect(step).to_have_text("13")


def test_in_a_fast_drag_the_last_position_wins_and_stale_ones_are_skipped(page):
    box = page.locator(".droplab-explorer").first
    box.evaluate("""box => {
        window.frames_seen = 0;
        new MutationObserver(() => frames_seen++)
            .observe(box.querySelector("img"), {attributeFilter: ["src"]});
        const slider = box.querySelectorAll(".noUi-target")[2].noUiSlider;
        for (let step = 39; step >= 3; step--) slider.set(step);
    }""")
    expect(box).to_contain_text("at step 3.", **PATIENTLY)
    lab.settle(box.page)
    assert box.page.evaluate("frames_seen") <= 3
    expect(box.locator(".widget-readout").last).to_have_text("3")


def test_play_runs_to_the_last_step(page):
    box = page.locator(".droplab-explorer").first
    last = float(box.locator(".noUi-handle").last.get_attribute("aria-valuemax"))
    box.locator(".noUi-target").last.evaluate("(bar, step) => bar.noUiSlider.set(step)", last - 8)
    expect(box).to_contain_text(f"at step {last - 8:g}.", **PATIENTLY)
    box.get_by_role("button", name="Play or pause").press("Enter")
    expect(box).to_contain_text(f"at step {last:g}.", **PATIENTLY)
    box.get_by_role("button", name="Stop").press("Enter")
    expect(box).to_contain_text("at step 0.", **PATIENTLY)


def test_the_figure_and_its_code_can_be_taken_away(page):
    box = page.locator(".droplab-explorer").first
    box.get_by_role("button", name="Show code").press("Enter")
    expect(box.locator("pre")).to_contain_text("dl.simulate(", **PATIENTLY)
    box.get_by_role("button", name="Save PDF").press("Enter")
    with box.page.expect_download() as download:
        box.get_by_role("link", name="Download cloud_p=").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_a_figure_saved_during_play_is_the_one_on_show(page):
    box = page.locator(".droplab-explorer").first
    step = box.locator(".widget-readout").last
    first = step.inner_text()
    box.locator(".widget-play button").first.click()
    expect(step).not_to_have_text(first, **PATIENTLY)
    box.get_by_role("button", name="Save SVG").click()
    expect(box.locator(".fa-pause")).to_have_count(0, **PATIENTLY)
    with page.expect_download() as download:
        box.get_by_role("link", name=".svg").click()
    assert f"step k = {step.inner_text()} " in download.value.path().read_text("utf-8")


def test_the_end_key_reaches_the_end_after_a_typed_number(page):
    box = page.locator(".droplab-explorer").first
    readout = box.locator(".widget-readout").first
    readout.fill("0.987")
    readout.press("Enter")
    expect(box).to_contain_text("keep probability 0.987", **PATIENTLY)
    box.locator(".noUi-handle").first.press("End")
    expect(box).to_contain_text("keep probability 1 ", **PATIENTLY)


def test_on_a_phone_the_picture_keeps_its_size_and_says_that_it_scrolls(page):
    picture = page.locator(".droplab-picture")
    hint = "picture => getComputedStyle(picture, '::before').content"
    assert picture.evaluate(hint) == "none"
    wide = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    lab.wait_for(page, f"({hint})(document.querySelector('.droplab-picture')).includes('Scroll')")
    assert picture.evaluate("box => box.clientWidth < 390 && box.scrollWidth >= 640")
    page.set_viewport_size(wide)


def test_an_explorer_without_its_kernel_looks_dead_until_it_is_run_again(page):
    box = page.locator(".droplab-explorer").first
    notice = box.locator(".droplab-minder")
    expect(notice).to_have_text("")
    page.evaluate(f"{lab.KERNEL}.restart()")
    expect(notice).to_contain_text("Run All Cells", **PATIENTLY)
    assert box.locator(".widget-slider").first.evaluate("slider => slider.inert")
    expect(box.locator(".droplab-picture")).to_have_css("filter", "grayscale(1)")

    lab.settle(page)
    lab.run_all(page)
    expect(notice).to_have_text("", **PATIENTLY)
    lab.nudge(box, box.locator(".noUi-handle").first)

    page.evaluate(f"void {lab.KERNEL}.requestExecute({{code: 'import os; os._exit(1)'}})")
    expect(notice).to_contain_text("lost its kernel", **PATIENTLY)
