"""The recorded explorers on the site that `make book` has built, used as on a phone."""

import itertools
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
TABLES = tomllib.loads((ROOT / "docs/site/steps.toml").read_text(encoding="utf-8"))
PHONE = {"viewport": {"width": 390, "height": 660}, "has_touch": True, "reduced_motion": "reduce"}
#: What the reader sees, once the picture has arrived.
SEEN = """async box => {
    while (box.querySelector("[aria-busy=true]")) await new Promise(done => setTimeout(done));
    const controls = [...box.querySelectorAll("input, select")];
    return {
        stops: controls.map(control => +control.value),
        free: controls.filter(control => !control.closest("[hidden]")).map(({name}) => name),
        readouts: [...box.querySelectorAll(".explorer-control b")].map(value => value.textContent),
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
FREE = """(box, name) => {
    const row = box.querySelector(`[name=${name}]`).closest(".explorer-control");
    row.querySelector(".explorer-way-back").click();
}"""
#: The names of those parts of an open step that are not wholly in sight.
OUT_OF_SIGHT = """(box, {controls, left, right}) => {
    const around = selector => box.querySelector(selector).getBoundingClientRect();
    const {x, y, width, height} = around("img"), sentence = around(".explorer-sentence");
    const parts = {
        words: around(".explorer-words"),
        panel: new DOMRect(x + left * width, y, (right - left) * width, height),
        sentence: new DOMRect(sentence.x, sentence.y, sentence.width, 20),
    };
    for (const name of controls) parts[name] = around(`[name=${name}]`);
    for (const button of box.querySelectorAll(".explorer-controls + * button"))
        parts[button.textContent] = button.getBoundingClientRect();
    const header = document.querySelector(".bd-header-article").getBoundingClientRect();
    const column = box.getBoundingClientRect();
    return Object.keys(parts).filter(name => {
        const {top, bottom, left, right, height} = parts[name];
        const isBeside = left < column.left - 1 || right > column.right + 1;
        return height === 0 || top < header.bottom || bottom > innerHeight || isBeside;
    });
}"""


class Reader:
    """Uses one explorer, and at each look checks that controls, sentence and picture agree."""

    def __init__(self, box):
        self.box = box
        self.element = box.element_handle()
        self.recording = json.loads(box.locator("script").text_content())
        self.controls = {control["name"]: control for control in self.recording["controls"]}
        self.opening = self.press("Reset")

    def look(self):
        seen = self.element.evaluate(SEEN)
        frame = self.recording["frames"][int(Path(seen["picture"]).stem)]
        assert frame == {"stops": seen["stops"], "sentence": seen["sentence"]}
        at = list(zip(self.controls.values(), seen["stops"], strict=True))
        assert seen["readouts"] == [control["texts"][stop] for control, stop in at]
        self.sentence = seen["sentence"]
        self.free = seen["free"]
        self.settings = {control["name"]: control["values"][stop] for control, stop in at}
        return self.settings

    def press(self, name):
        self.element.evaluate(PRESS, name)
        return self.look()

    def set_free(self, name):
        if name not in self.free:
            self.element.evaluate(FREE, name)
        return self.look()

    def move(self, name, value):
        """The control must be free, and no other may stir."""
        assert name in self.free
        expected = self.settings | {name: value}
        self.element.evaluate(MOVE, [name, self.controls[name]["values"].index(value)])
        assert self.look() == expected
        return self.settings

    def track(self, name):
        track = self.box.locator(f".explorer-track:has([name={name}])")
        track.evaluate("track => track.scrollIntoView({block: 'center'})")
        return track


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for most of the tests."""
    faults = []
    with browser.new_page(**PHONE) as page:
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []


@pytest.fixture
def phone(tab):
    """It sets no formulas, which is slow and seldom the subject here."""
    with tab.route("**/tex-svg-full.js*", lambda route: route.abort()):
        yield tab


def visit(page, chapter):
    page.goto((SITE / f"notebooks/{chapter}.html").as_uri())
    return page


def explorers(page, name):
    return page.locator(".cell:has(.explorer)", has_text=f"widgets.{name}(").locator(".explorer")


def swipe(page, element, right=0, down=0):
    """A finger goes from the middle of an element by so many pixels."""
    box = element.bounding_box()
    x = box["x"] + box["width"] / 2
    y = box["y"] + box["height"] / 2
    devtools = page.context.new_cdp_session(page)

    def touch(kind, *points):
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(points)})

    touch("touchStart", {"x": x, "y": y})
    for tenths in range(1, 11):
        touch("touchMove", {"x": x + right * tenths / 10, "y": y + down * tenths / 10})
    touch("touchEnd")


def wander(reader):
    """Move each control after each other one, tapping the way back whenever it is fixed."""
    for first, second in itertools.permutations(reader.controls, 2):
        assert reader.press("Reset") == reader.opening
        for name in (first, second):
            value = reader.settings[name]
            assert reader.set_free(name)[name] == value
            reader.move(name, next(v for v in reader.controls[name]["values"] if v != value))


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_no_control_moves_another_and_a_fixed_one_is_one_tap_from_free(phone, chapter):
    visit(phone, chapter)
    uploads = 1 if chapter == "09-your-own-data" else 0
    assert phone.locator(".explorer:not(:has(button))").count() == uploads
    for box in phone.locator(".explorer").all():
        expect(box.locator(".explorer-note:visible a")).to_contain_text("run this chapter")
    for box in phone.locator(".explorer:has(button)").all():
        reader = Reader(box)
        assert reader.free == list(reader.controls)
        wander(reader)
        for name, preset in reader.recording["presets"].items():
            reader.press("Reset")
            pressed = reader.press(name)
            stops = [reader.controls[key]["values"].index(pressed[key]) for key in pressed]
            assert stops == preset["stops"]
            assert "step" in reader.free or "step" not in pressed


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_the_two_main_controls_have_a_full_grid(chapter):
    for path in SITE.glob(f"_frames/{chapter}/*/recording.json"):
        recording = json.loads(path.read_text())
        frames = [frame["stops"] for frame in recording["frames"]]
        sizes = [len(control["values"]) for control in recording["controls"]]
        full_grids = []
        for pair in itertools.combinations(range(len(sizes)), 2):
            others = [i for i in range(len(sizes)) if i not in pair]
            plane = [stops for stops in frames if all(stops[i] == frames[0][i] for i in others)]
            if len(plane) == sizes[pair[0]] * sizes[pair[1]]:
                full_grids.append(len(plane))
        assert max(full_grids) >= 7 * 5, path  # the network has only five widths


@pytest.mark.parametrize("chapter", [chapter for chapter in TABLES if chapter != "00-start-here"])
def test_each_steps_button_puts_all_that_it_needs_on_one_screen(tab, chapter):
    visit(tab, chapter).evaluate("async () => { await MathJax.startup.promise }")
    for name, table in TABLES[chapter].items():
        reader = Reader(explorers(tab, name).first)
        items = reader.box.locator("xpath=following::ol[1]/li")
        steps = zip(items.all(), reader.recording["steps"], table["steps"], strict=True)
        for item, step, written in reversed(list(steps)):  # a step needs no other before it
            item.get_by_role("button", name="Set up step").tap()
            reader.look()
            words = reader.box.locator(".explorer-words").text_content()
            assert len(words) > 20 and item.text_content().startswith(words)
            panels = [reader.recording["shape"]["panels"][n - 1] for n in written["panels"]]
            needed = {"left": panels[0]["left"], "right": panels[-1]["right"]}
            needed["controls"] = step["controls"]
            assert reader.box.evaluate(OUT_OF_SIGHT, needed) == [], words
            carry_out(reader, written["do"])


def carry_out(reader, actions):
    for action in actions:
        if action == "Play":
            reader.move("step", reader.controls["step"]["values"][-1])
        elif isinstance(action, str):
            reader.press(action)
        else:
            reader.move(*next(iter(action.items())))


def test_the_arrows_go_from_step_to_step_and_close_brings_back_every_control(phone):
    reader = Reader(explorers(visit(phone, "05-the-limit"), "floor"))
    phone.get_by_role("button", name="Set up step 1").last.tap()
    reader.box.get_by_role("button", name="Next step").tap()
    expect(reader.box.get_by_text("Step 2 of")).to_be_in_viewport()
    expect(reader.box.locator(".explorer-control:visible")).to_contain_text(["correlation"])
    at_second_step = reader.look()
    reader.box.get_by_role("button", name="Close").tap()
    expect(reader.box.locator(".explorer-control:visible")).to_have_count(len(reader.controls))
    assert reader.look() == at_second_step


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
    for name, control in reader.controls.items():
        reader.set_free(name)
        live.set(**reader.move(name, control["values"][0]))
        assert reader.sentence == live.sentence


def test_a_preset_keeps_the_choice_in_a_menu(phone):
    reader = Reader(explorers(visit(phone, "06-how-large-a-step"), "bounds"))
    reader.press("Past the theorem")
    reader.move("result", "second_moment")
    assert reader.press("Too large a step")["result"] == "second_moment"


def test_a_fixed_control_shows_its_value_and_says_what_freeing_it_will_change(phone):
    reader = Reader(explorers(visit(phone, "05-the-limit"), "floor"))
    reader.move("p", 0.5)
    row = reader.box.locator(".explorer-control", has_text="step k")
    expect(row.get_by_role("slider")).to_have_count(0)
    expect(row.get_by_role("button", name="Play")).to_be_disabled()
    expect(row.locator("b")).to_have_text(str(reader.opening["step"]))
    row.get_by_role("button", name=f"Free it at p = {reader.opening['p']}").tap()
    assert reader.look() == reader.opening
    expect(row.get_by_role("slider")).to_be_focused()


def test_play_runs_through_the_steps_and_keeps_the_setting(phone):
    reader = Reader(explorers(visit(phone, "00-start-here"), "cloud"))
    reader.press("Large step")
    reader.box.get_by_role("slider", name="keep probability").press("ArrowLeft")
    chosen = reader.look()
    assert chosen["p"] == 0.5
    reader.move("step", 0)
    reader.press("Play")
    reader.box.get_by_role("button", name="Play").wait_for()
    assert reader.look() == chosen


def test_a_slider_follows_a_tap_or_a_sideways_drag_and_lets_a_vertical_swipe_scroll(phone):
    reader = Reader(explorers(visit(phone, "00-start-here"), "cloud"))
    values = reader.controls["p"]["values"]
    reader.track("p").tap(position={"x": 3, "y": 20})
    assert reader.look()["p"] == values[0]
    swipe(phone, reader.track("p"), right=100)
    assert reader.look()["p"] == values[-1]
    track = reader.track("p")
    before = phone.evaluate("scrollY")
    swipe(phone, track, right=-15, down=-150)
    phone.wait_for_function(f"scrollY > {before}")
    assert reader.look()["p"] == values[-1]


def test_only_the_frames_within_one_move_are_fetched_and_none_from_afar(browser):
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
        within_a_move = [
            frame
            for frame in frames
            if sum(a != b for a, b in zip(frame["stops"], frames[0]["stops"], strict=True)) <= 1
        ]
        with page.expect_request(lambda _: len(asked) == len(within_a_move)):
            box.get_by_role("button", name="Reset").tap()
        page.wait_for_timeout(1000)
    assert sorted(frames.index(frame) for frame in within_a_move) == sorted(
        int(Path(url).stem) for url in asked
    )


def test_no_first_view_can_cost_a_megabyte_more_and_the_site_stays_under_120():
    for folder in SITE.glob("_frames/*/*"):
        pictures = sorted(path.stat().st_size for path in folder.glob("*.webp"))
        assert sum(pictures[-12:]) + (folder / "recording.json").stat().st_size < 1e6, folder
    assert sum(path.stat().st_size for path in SITE.rglob("*") if path.is_file()) < 120e6


@pytest.mark.parametrize("fate", ["refused", "never answered"])
def test_a_picture_that_does_not_come_is_reported_and_can_be_asked_for_again(browser, fate):
    with browser.new_page(**PHONE) as page:  # with nothing in its cache
        page.set_default_timeout(120_000)
        held = []
        page.route(
            "**/*.webp", lambda route: route.abort() if fate == "refused" else held.append(route)
        )
        box = explorers(visit(page, "00-start-here"), "cloud")
        slider = box.get_by_role("slider", name="keep probability")
        slider.press("End")
        expect(box.get_by_role("alert")).to_contain_text("has not arrived", timeout=60_000)
        expect(box.get_by_role("alert")).to_be_in_viewport()
        expect(slider).to_have_attribute("aria-valuetext", "1")
        box.get_by_role("button", name="Try again").tap()
        box.locator("[aria-busy=false] img[src*=webp]").wait_for()
        expect(box.locator(".explorer-remark button")).to_be_hidden()
        for route in held:
            route.abort()


def test_without_javascript_the_still_remains(browser):
    with browser.new_page(**PHONE, java_script_enabled=False) as page:
        box = visit(page, "05-the-limit").locator(".explorer").first
        expect(box.locator("img[src$='.png']")).to_be_visible()
        expect(box.get_by_text("This is a still picture")).to_be_visible()
        expect(box.get_by_text("These are recorded settings")).to_be_hidden()
