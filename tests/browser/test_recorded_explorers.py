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
PRESS = """(box, name) => {
    [...box.querySelectorAll("button")].find(button => button.textContent === name).click();
}"""
MOVE = """(box, [name, stop]) => {
    const control = box.querySelector(`[name=${name}]`);
    control.value = stop;
    control.dispatchEvent(new Event("input", {bubbles: true}));
}"""


class Reader:
    """Uses one explorer, and at each look checks that controls, sentence and picture agree."""

    def __init__(self, box):
        self.box, self.element = box, box.element_handle()
        self.recording = json.loads(box.locator("script").text_content())
        self.controls = {control["name"]: control for control in self.recording["controls"]}
        self.press("Reset")

    def look(self):
        seen = self.element.evaluate(SEEN)
        if seen["picture"].endswith(".webp"):
            frame = self.recording["frames"][int(Path(seen["picture"]).stem)]
            assert frame == {"stops": seen["stops"], "sentence": seen["sentence"]}
        at = list(zip(self.controls.values(), seen["stops"], strict=True))
        assert seen["readouts"] == [c["texts"][stop] for c, stop in at if not c["isMenu"]]
        self.sentence = seen["sentence"]
        self.settings = {control["name"]: control["values"][stop] for control, stop in at}
        return self.settings

    def press(self, name):
        self.element.evaluate(PRESS, name)
        return self.look()

    def move(self, name, value):
        stop = self.controls[name]["values"].index(value)
        self.element.evaluate(MOVE, [name, stop])
        return self.look()

    def drag(self, name, value):
        """Through every stop on the way, with no other control stirring."""
        before, values = self.settings, self.controls[name]["values"]
        start, end = values.index(before[name]), values.index(value)
        way = 1 if end > start else -1
        for stop in range(start + way, end + way, way):
            assert self.move(name, values[stop]) == before | {name: values[stop]}


@pytest.fixture(scope="module")
def phone(browser):
    """One tab for all the tests. It sets no formulas, which is slow and not the subject here."""
    faults = []
    with browser.new_page(**PHONE) as page:
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        devtools = page.context.new_cdp_session(page)
        devtools.send("Network.enable")
        devtools.send("Network.setBlockedURLs", {"urls": ["*tex-svg-full.js*"]})
        yield page
    assert faults == []


def visit(page, chapter):
    page.goto((SITE / f"notebooks/{chapter}.html").as_uri())
    return page


def explorers(page, name):
    return page.locator(".cell:has(.explorer)", has_text=f"widgets.{name}(").locator(".explorer")


def press_every_preset(reader):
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


def carry_out(reader, steps):
    for action in (action for step in steps for action in step):
        if isinstance(action, str):
            reader.press(action)
            assert reader.box.locator(".followed").count() == 0
        else:
            reader.drag(*next(iter(action.items())))


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_reader_can_press_every_preset_and_carry_out_every_step(phone, chapter):
    visit(phone, chapter)
    uploads = 1 if chapter == "09-your-own-data" else 0
    assert phone.locator(".explorer:not(:has(button))").count() == uploads
    for box in phone.locator(".explorer").all():
        expect(box.locator(".explorer-note:visible a")).to_contain_text("run this chapter")
    for box in phone.locator(".explorer:has(button)").all():
        press_every_preset(Reader(box))
    for name, steps in STEPS.get(chapter, {}).items():
        carry_out(Reader(explorers(phone, name).first), steps)


@pytest.mark.parametrize(
    "chapter, name, problem",
    [
        ("02-dropout-as-ridge", "ridge", dl.examples.diabetes),
        ("05-the-limit", "floor", lambda: None),
        ("10-minibatches-and-momentum", "minibatches", lambda: None),
    ],
)
def test_its_sentences_are_the_live_explorers(phone, chapter, name, problem):
    reader = Reader(explorers(visit(phone, chapter), name).last)
    live = getattr(widgets, name)(problem(), **reader.settings)
    assert reader.sentence == live.sentence
    for preset in live.presets:
        live.preset(preset)
        assert (reader.press(preset), reader.sentence) == (live.settings, live.sentence)
    for control in reader.controls.values():
        live.set(**reader.move(control["name"], control["values"][0]))
        assert reader.sentence == live.sentence


def test_a_preset_keeps_the_choice_in_a_menu(phone):
    reader = Reader(explorers(visit(phone, "06-how-large-a-step"), "bounds"))
    reader.press("Past the theorem")
    reader.move("result", "second_moment")
    assert reader.press("Too large a step")["result"] == "second_moment"


def test_a_key_moves_a_slider_and_the_controls_that_must_follow_say_so(phone):
    reader = Reader(explorers(visit(phone, "00-start-here"), "cloud"))
    opening = reader.settings
    reader.press("Large step")
    reader.box.get_by_role("slider", name="keep probability").press("Home")
    assert reader.look() == opening | {"p": reader.controls["p"]["values"][0]}
    slider = reader.box.get_by_role("slider", name="keep probability")
    expect(slider).to_have_attribute("aria-valuetext", str(reader.settings["p"]))
    expect(reader.box.locator(".followed")).to_contain_text("step size")
    remark = reader.box.get_by_role("status").last
    expect(remark).to_contain_text(f"step size α to {opening['alpha']}")
    reader.press("Reset")
    expect(reader.box.locator(".explorer-remark")).to_be_empty()


def test_play_runs_through_the_steps_and_keeps_the_preset(phone):
    reader = Reader(explorers(visit(phone, "00-start-here"), "cloud"))
    preset = reader.press("Large step")
    assert reader.move("step", 0) == preset | {"step": 0}
    reader.press("Play")
    reader.box.get_by_role("button", name="Play").wait_for()
    assert reader.look() == preset


def test_frames_are_fetched_as_the_reader_comes_near_and_all_only_at_a_touch(browser):
    asked = []
    with browser.new_page(**PHONE) as page:
        page.set_default_timeout(120_000)
        page.on("request", lambda sent: sent.url.endswith(".webp") and asked.append(sent.url))
        box = visit(page, "02-dropout-as-ridge").locator(".explorer").first
        page.wait_for_load_state("networkidle")
        assert asked == []
        with page.expect_request(lambda _: len(asked) == 12):
            box.scroll_into_view_if_needed()
        page.wait_for_timeout(1000)
        assert len(asked) == 12
        frames = json.loads(box.locator("script").text_content())["frames"]
        with page.expect_request(lambda _: len(asked) == len(frames)):
            box.get_by_role("button", name="Reset").tap()
    assert len(set(asked)) == len(frames) and len({Path(url).parent for url in asked}) == 1


def test_no_first_view_can_cost_a_megabyte_more_and_the_site_stays_under_100():
    for folder in SITE.glob("_frames/*/*"):
        pictures = sorted(path.stat().st_size for path in folder.glob("*.webp"))
        assert sum(pictures[-12:]) + (folder / "recording.json").stat().st_size < 1e6, folder
    assert sum(path.stat().st_size for path in SITE.rglob("*") if path.is_file()) < 100e6


def test_a_picture_that_does_not_come_leaves_the_setting_as_it_was(browser):
    with browser.new_page(**PHONE) as page:  # with nothing in its cache
        page.set_default_timeout(120_000)
        page.route("**/*.webp", lambda route: route.abort())
        reader = Reader(explorers(visit(page, "00-start-here"), "cloud"))
        opening = reader.settings
        assert reader.move("p", 1.0) == opening
        expect(reader.box.locator(".explorer-remark")).to_contain_text("could not be loaded")
        page.unroute("**/*.webp")
        assert reader.move("p", 1.0) == opening | {"p": 1.0}


def test_without_javascript_the_still_remains(browser):
    with browser.new_page(**PHONE, java_script_enabled=False) as page:
        box = visit(page, "05-the-limit").locator(".explorer").first
        expect(box.locator("img[src$='.png']")).to_be_visible()
        expect(box.get_by_text("This is a still picture")).to_be_visible()
        expect(box.get_by_text("These are recorded settings")).to_be_hidden()
