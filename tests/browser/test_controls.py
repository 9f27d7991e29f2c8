"""What only a browser can show of an explorer: typing, playing, uploads and a lost kernel."""

import lab
import pytest
from playwright.sync_api import expect

from droplab.widgets.file_button import UPLOAD_LIMIT_MB

PATIENTLY = {"timeout": 120_000}
CLOUD = "from droplab import widgets\nwidgets.cloud()"


@pytest.fixture(scope="module")
def page(open_notebook):
    with open_notebook("controls.ipynb", CLOUD, "widgets.your_data(features=['bmi'])") as page:
        lab.run_all(page)
        expect(page.locator(".droplab-minder")).to_have_count(2, **PATIENTLY)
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


def test_a_file_over_the_limit_is_refused_and_the_next_one_arrives_whole(page, tmp_path):
    box = page.locator(".droplab-your-data")

    def upload(name, content):
        (tmp_path / name).write_bytes(content)
        with page.expect_file_chooser() as chooser:
            box.get_by_role("button", name="Upload a table").click()
        chooser.value.set_files(tmp_path / name)

    expect(box).to_contain_text(f"up to {UPLOAD_LIMIT_MB} MB")
    upload("huge.csv", bytes(UPLOAD_LIMIT_MB * 10**6 + 1))
    expect(box.get_by_role("alert")).to_contain_text("huge.csv: It is 50.1 MB", **PATIENTLY)
    expect(box.locator(".droplab-stale")).to_have_count(1)
    rows = "".join(f"{k % 7:.500f},{k % 7 + k % 3:.500f}\n" for k in range(15_000))
    upload("long.csv", f"x,y\n{rows}".encode())
    expect(box).to_contain_text("long.csv: 15,000 rows", **PATIENTLY)
    expect(box.locator(".droplab-stale")).to_have_count(0)


def test_an_explorer_without_its_kernel_looks_dead_until_it_is_run_again(page):
    box = page.locator(".droplab-explorer").first
    notice = box.locator(".droplab-minder")
    expect(notice).to_have_text("")
    page.evaluate(f"{lab.KERNEL}.restart()")
    expect(notice).to_contain_text("Run All Cells", **PATIENTLY)
    assert box.locator(".widget-slider").first.evaluate("slider => slider.inert")
    expect(box.locator("img")).to_have_css("filter", "grayscale(1)")

    lab.settle(page)
    lab.run_all(page)
    expect(notice).to_have_text("", **PATIENTLY)
    lab.nudge(box, box.locator(".noUi-handle").first)

    page.evaluate(f"void {lab.KERNEL}.requestExecute({{code: 'import os; os._exit(1)'}})")
    expect(notice).to_contain_text("lost its kernel", **PATIENTLY)
