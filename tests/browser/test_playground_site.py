"""The playground on the site that `make book` has built."""

import re
from pathlib import Path

import lab
import pytest
from playwright.sync_api import expect

from droplab import widgets

pytestmark = pytest.mark.site
ROOT = Path(__file__).parents[2]
SITE = (ROOT / "build/book").as_uri()


@pytest.fixture
def phone(browser):
    page = browser.new_page(viewport={"width": 390, "height": 700}, reduced_motion="reduce")
    yield page
    page.close()


def test_it_is_on_the_first_screen_and_a_shared_address_survives_the_redirect(phone):
    phone.goto(f"{SITE}/index.html")
    for view in ("plane", "error", "phases"):
        expect(phone.locator(f".dp-{view} canvas")).to_be_in_viewport(ratio=0.99, timeout=60_000)
    phone.goto(f"{SITE}/index.html#p=0.6&alpha=0.3&correlation=0.8")
    shared = widgets.playground(p=0.6, alpha=0.3, correlation=0.8)
    expect(phone.locator(".dp-sentence")).to_have_text(shared.sentence, timeout=60_000)


def test_its_own_page_has_it(phone):
    phone.goto(f"{SITE}/docs/playground.html")
    expect(phone.locator(".dp-sentence")).to_have_text(
        widgets.playground().sentence, timeout=60_000
    )


@pytest.mark.parametrize("chapter", ["00", "03", "06"])
def test_a_chapter_has_it_live_at_its_own_setting(phone, chapter):
    (path,) = ROOT.glob(f"notebooks/{chapter}-*.ipynb")
    (still,) = [out for out in lab.saved_outputs(path) if "droplab" in out.get("metadata", {})]
    phone.goto(f"{SITE}/notebooks/{path.stem}.html")
    sentence = still.metadata["image/png"]["caption"]
    expect(phone.locator(".dp-sentence")).to_have_text(sentence, timeout=60_000)
    playground = phone.get_by_role("group", name="Dropout playground")
    playground.get_by_role("slider", name="keep probability").press("End")
    expect(phone).to_have_url(re.compile("#p=1&alpha="), timeout=60_000)


def test_a_heading_in_contents_leaves_the_setting_in_the_address(phone):
    address = f"{SITE}/docs/playground.html#p=0.6&alpha=0.3&correlation=0.8"
    phone.goto(address)
    phone.locator(".secondary-toggle").click()
    phone.get_by_role("dialog").get_by_role("link", name="Sharing a setting").click()
    expect(phone.get_by_role("heading", name="Sharing a setting")).to_be_in_viewport()
    assert phone.url == address
    phone.go_back()
    expect(phone.locator(".dp-plane canvas")).to_be_in_viewport()
