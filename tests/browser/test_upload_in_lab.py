"""What only a browser can show of `your_data`: uploads, its menus of names, and a second run."""

import lab
import pytest
from playwright.sync_api import expect

from droplab.widgets.explorers.your_data.upload_button import UPLOAD_LIMIT_MB

PATIENTLY = {"timeout": 120_000}
MAKE = "widgets.your_data(features=['bmi'], batch=None, steps=100)"
ROWS = "".join(
    f"{k * 7 % 11},{k * k % 13},{k * 5 % 17},{k * 7 % 11 + k * 3 % 19}\n" for k in range(30)
)
TABLE = f"<b>x</b>,$cost_1$,_id,y\n{ROWS}".encode()


def upload(box, path, content):
    path.write_bytes(content)
    with box.page.expect_file_chooser() as chooser:
        box.get_by_role("button", name="Upload a table").click()
    chooser.value.set_files(path)


@pytest.fixture(scope="module")
def page(open_notebook):
    cells = f"from droplab import widgets\n{MAKE}", MAKE
    with open_notebook("upload.ipynb", *cells) as page:
        lab.run_all(page)
        expect(page.get_by_role("checkbox", name="bmi")).to_have_count(2, **PATIENTLY)
        yield page


@pytest.fixture
def box(page):
    return page.locator(".droplab-your-data").first


def test_a_menu_used_during_an_upload_lands_on_no_other_column(box, tmp_path):
    page = box.page
    page.evaluate(f"void {lab.KERNEL}.requestExecute({{code: 'import time; time.sleep(2)'}})")
    upload(box, tmp_path / "first.csv", TABLE)
    page.wait_for_timeout(300)  # for the browser to read the file
    box.get_by_label("response").select_option(label="sex")
    expect(box).to_contain_text("first.csv: 30 rows", **PATIENTLY)
    lab.settle(page)
    expect(box).to_contain_text("3 features explain 'y'")
    expect(box.get_by_label("response")).to_have_value("y")


def test_names_stay_text_and_a_click_unticks_one_feature(box, tmp_path):
    upload(box, tmp_path / "mine.csv", TABLE)
    expect(box).to_contain_text("mine.csv: 30 rows", **PATIENTLY)
    box.get_by_label("response").select_option(label="$cost_1$")
    expect(box).to_contain_text("3 features explain '$cost_1$'", **PATIENTLY)
    box.get_by_role("checkbox", name="<b>x</b>").click()
    expect(box).to_contain_text("2 features explain", **PATIENTLY)
    box.get_by_role("button", name="All usable").click()
    expect(box.get_by_role("checkbox", name="<b>x</b>")).to_be_checked(**PATIENTLY)
    assert box.locator("b, mjx-container").count() == 0


def test_a_file_over_the_limit_is_refused_and_the_next_one_arrives_whole(box, tmp_path):
    upload(box, tmp_path / "huge.csv", bytes(UPLOAD_LIMIT_MB * 10**6 + 1))
    refusal = f"huge.csv: It is {UPLOAD_LIMIT_MB}.1 MB"
    expect(box.get_by_role("alert")).to_contain_text(refusal, **PATIENTLY)
    expect(box.locator(".droplab-stale")).to_have_css("filter", "grayscale(1)")
    rows = "".join(f"{k % 7:.500f},{k % 7 + k % 3:.500f}\n" for k in range(15_000))
    upload(box, tmp_path / "long.csv", f"x,y\n{rows}".encode())
    expect(box).to_contain_text("long.csv: 15,000 rows", **PATIENTLY)
    expect(box.locator(".droplab-stale")).to_have_count(0)


def test_an_upload_reaches_pasted_code_and_returns_to_its_own_cell_alone(page, box, tmp_path):
    upload(box, tmp_path / "kept.csv", TABLE)
    expect(box).to_contain_text("kept.csv: 30 rows", **PATIENTLY)
    box.get_by_label("response").select_option(label="_id")
    expect(box).to_contain_text("explain '_id'", **PATIENTLY)
    box.get_by_label("momentum").select_option(label="0.5")
    expect(box).to_contain_text("momentum 0.5", **PATIENTLY)
    other = page.locator(".droplab-your-data").nth(1)
    other.get_by_label("momentum").select_option(label="0.99")
    expect(other).to_contain_text("momentum 0.99", **PATIENTLY)
    other.evaluate("box => box.classList.add('earlier')")
    box.evaluate("box => box.classList.add('earlier')")
    cell = {"cell_type": "code", "source": box.locator("pre").last.text_content()}
    page.evaluate(
        "cell => { jupyterapp.shell.currentWidget.model.sharedModel.addCell(cell) }", cell
    )
    lab.run_all(page)
    expect(page.locator(".jp-OutputArea").last).to_contain_text("'$cost_1$': ", **PATIENTLY)
    expect(page.locator(".earlier")).to_have_count(0)
    expect(box).to_contain_text("kept.csv: 30 rows and 3 features explain '_id'", **PATIENTLY)
    expect(box).to_contain_text("momentum 0.5")
    expect(other).to_contain_text("diabetes: 442", **PATIENTLY)
    expect(other).to_contain_text("momentum 0.99")  # with no upload, the menus stay too
