"""The recorded explorers on the site that `make book` has built, used as on a phone."""

import json
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect

import droplab as dl
from droplab import widgets

pytestmark = pytest.mark.site
ROOT = Path(__file__).parents[2]
SITE = ROOT / "build/book"
CHAPTERS = [path.stem for path in sorted(ROOT.glob("notebooks/*.ipynb"))]
STEPS = tomllib.loads((ROOT / "docs/site/steps.toml").read_text(encoding="utf-8"))
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "reduced_motion": "reduce"}
#: What the reader sees, once the picture has arrived.
SEEN = """async box => {
    while (box.querySelector("[aria-busy=true]")) await new Promise(requestAnimationFrame);
    return {
        stops: [...box.querySelectorAll("input, select")].map(control => +control.value),
        readouts: [...box.querySelectorAll("input + b")].map(value => value.textContent),
        sentence: box.querySelector(".explorer-sentence").textContent,
        picture: box.querySelector("img").src,
    };
}"""
MOVE = """(control, stop) => {
    control.value = stop;
    control.dispatchEvent(new Event("input", {bubbles: true}));
}"""


class Reader:
    """Uses one explorer, and at each look checks that controls, sentence and picture agree."""

    def __init__(self, box):
        self.box = box
        self.recording = json.loads(box.locator("script").text_content())
        self.controls = {control["name"]: control for control in self.recording["controls"]}
        self.press("Reset")

    def look(self):
        seen = self.box.evaluate(SEEN)
        if seen["picture"].endswith(".webp"):
            frame = self.recording["frames"][int(Path(seen["picture"]).stem)]
            assert frame == {"stops": seen["stops"], "sentence": seen["sentence"]}
        at = list(zip(self.controls.values(), seen["stops"], strict=True))
        assert seen["readouts"] == [c["texts"][stop] for c, stop in at if not c["isMenu"]]
        self.sentence = seen["sentence"]
        self.settings = {control["name"]: control["values"][stop] for control, stop in at}
        return self.settings

    def press(self, name):
        self.box.get_by_role("button", name=name, exact=True).dispatch_event("click")
        return self.look()

    def move(self, name, value):
        stop = self.controls[name]["values"].index(value)
        self.box.locator(f"[name={name}]").evaluate(MOVE, stop)
        return self.look()

    def drag(self, name, value):
        """Through every stop on the way, with no other control stirring."""
        before, values = self.settings, self.controls[name]["values"]
        start, end = values.index(before[name]), values.index(value)
        way = 1 if end > start else -1
        for stop in range(start + way, end + way, way):
            assert self.move(name, values[stop]) == before | {name: values[stop]}


@pytest.fixture
def open_chapter(browser):
    pages, faults = [], []

    def open_chapter(chapter, **options):
        page = browser.new_page(**PHONE | options)
        pages.append(page)
        page.set_default_timeout(120_000)
        page.route("**/tex-svg-full.js", lambda route: route.abort())  # slow, and not the subject
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((SITE / f"notebooks/{chapter}.html").as_uri())
        return page

    yield open_chapter
    for page in pages:
        page.close()
    assert faults == []


def explorer(page, name):
    """The last on the page that `widgets.<name>` made."""
    return page.locator(".cell", has_text=f"widgets.{name}(").locator(".explorer").last


def fetched(page):
    asked = []
    page.on("request", lambda request: request.url.endswith(".webp") and asked.append(request.url))
    return asked


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_every_explorer_but_the_upload_moves_to_every_preset(open_chapter, chapter):
    page = open_chapter(chapter)
    stills = page.locator(".explorer:not(:has(button))")
    assert stills.count() == (1 if chapter == "09-your-own-data" else 0)
    for box in page.locator(".explorer").all():
        expect(box.get_by_role("link", name="run this chapter")).to_be_visible()
    for box in page.locator(".explorer:has(button)").all():
        reader = Reader(box)
        opening = reader.settings
        assert reader.recording["presets"]
        for name, preset in reader.recording["presets"].items():
            pressed = reader.press(name)
            stops = [reader.controls[key]["values"].index(pressed[key]) for key in pressed]
            assert stops == preset["stops"]
            if "step" in pressed:
                early = reader.controls["step"]["values"][1]
                assert reader.move("step", early) == pressed | {"step": early}
            assert reader.press("Reset") == opening


@pytest.mark.parametrize("chapter", STEPS)
def test_a_reader_can_carry_out_every_numbered_step(open_chapter, chapter):
    page = open_chapter(chapter)
    for name, steps in STEPS[chapter].items():
        cells = page.locator(".cell", has_text=f"widgets.{name}(")
        reader = Reader(cells.locator(".explorer").first)
        for action in (action for step in steps for action in step):
            if isinstance(action, str):
                reader.press(action)
                assert reader.box.locator(".followed").count() == 0
            else:
                reader.drag(*next(iter(action.items())))


@pytest.mark.parametrize(
    "chapter, name, problem",
    [
        ("02-dropout-as-ridge", "ridge", dl.examples.diabetes),
        ("05-the-limit", "floor", lambda: None),
        ("10-minibatches-and-momentum", "minibatches", lambda: None),
    ],
)
def test_its_sentences_are_the_live_explorers(open_chapter, chapter, name, problem):
    reader = Reader(explorer(open_chapter(chapter), name))
    live = getattr(widgets, name)(problem(), **reader.settings)
    assert reader.sentence == live.sentence
    for preset in live.presets:
        live.preset(preset)
        assert (reader.press(preset), reader.sentence) == (live.settings, live.sentence)
    for control in reader.controls.values():
        live.set(**reader.move(control["name"], control["values"][0]))
        assert reader.sentence == live.sentence


def test_a_preset_keeps_the_choice_in_a_menu(open_chapter):
    reader = Reader(explorer(open_chapter("06-how-large-a-step"), "bounds"))
    reader.press("Past the theorem")
    reader.move("result", "second_moment")
    assert reader.press("Too large a step")["result"] == "second_moment"


def test_a_key_moves_a_slider_and_the_controls_that_must_follow_say_so(open_chapter):
    reader = Reader(explorer(open_chapter("00-start-here"), "cloud"))
    opening = reader.settings
    reader.press("Large step")
    reader.box.get_by_role("slider", name="keep probability").press("Home")
    assert reader.look() == opening | {"p": reader.controls["p"]["values"][0]}
    expect(reader.box.locator(".followed")).to_contain_text("step size")
    remark = reader.box.get_by_role("status").last
    expect(remark).to_contain_text(f"step size α to {opening['alpha']}")
    reader.press("Reset")
    expect(reader.box.locator(".explorer-remark")).to_be_empty()


def test_play_runs_through_the_steps_and_keeps_the_preset(open_chapter):
    reader = Reader(explorer(open_chapter("00-start-here"), "cloud"))
    preset = reader.press("Large step")
    playing = reader.press("Play")
    assert playing["step"] < preset["step"] and playing["alpha"] == preset["alpha"]
    reader.box.get_by_role("button", name="Play").wait_for()
    assert reader.look() == preset


def test_frames_are_fetched_as_the_reader_comes_near_and_all_only_at_a_touch(open_chapter):
    page = open_chapter("05-the-limit")
    asked, box = fetched(page), explorer(page, "floor")
    page.reload(wait_until="networkidle")
    assert asked == []
    box.scroll_into_view_if_needed()
    expect(box.locator("img[src$='.webp']")).to_be_visible(timeout=60_000)
    page.wait_for_timeout(1000)
    assert 1 <= len(asked) <= 12
    with page.expect_request(lambda _: len(asked) > 100):
        box.get_by_role("button", name="Reset").tap()
    assert len({Path(url).parent for url in asked}) == 1


def test_no_first_view_can_cost_a_megabyte_more_and_the_site_stays_under_100():
    for folder in SITE.glob("_frames/*/*"):
        pictures = sorted(path.stat().st_size for path in folder.glob("*.webp"))
        assert sum(pictures[-12:]) + (folder / "recording.json").stat().st_size < 1e6, folder
    assert sum(path.stat().st_size for path in SITE.rglob("*") if path.is_file()) < 100e6


def test_a_picture_that_does_not_come_leaves_the_setting_as_it_was(open_chapter):
    page = open_chapter("05-the-limit")
    page.route("**/*.webp", lambda route: route.abort())
    reader = Reader(explorer(page, "floor"))
    opening = reader.settings
    assert reader.move("p", 1.0) == opening
    expect(reader.box.locator(".explorer-remark")).to_contain_text("could not be loaded")
    page.unroute("**/*.webp")
    assert reader.move("p", 1.0) == opening | {"p": 1.0}


def test_without_javascript_the_still_remains(open_chapter):
    box = explorer(open_chapter("05-the-limit", java_script_enabled=False), "floor")
    expect(box.locator("img[src$='.png']")).to_be_visible()
    expect(box.get_by_text("This is a still picture")).to_be_visible()
    expect(box.get_by_text("These are recorded settings")).to_be_hidden()
