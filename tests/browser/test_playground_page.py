"""The playground in Chromium, on its saved page and offline."""

import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import droplab as dl
from droplab import widgets

RUNS = "document.querySelector('.droplab-playground').runs"
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
OLD_SAFARI = "delete window.OffscreenCanvas"  # which came with version 16.4
DEFAULTS = {"p": 0.7, "alpha": 0.4, "correlation": 0.5, "start": [0, 0], "average": False}
DEFAULTS["exposure"] = False
#: Visit each address, and report what the page then holds.
VISIT = f"""async addresses => {{
    const seen = [];
    for (const address of addresses) {{
        history.replaceState(null, "", "#" + address);
        dispatchEvent(new Event("hashchange"));
        await new Promise(requestAnimationFrame);
        const {{settings, target, floor, theorem, critical, mean, exact, dots}} = {RUNS};
        const [sentence, code] = [".dp-sentence", "pre"].map(
            part => document.querySelector(part).textContent);
        seen.push({{
            settings, target, floor, theorem, critical, mean, exact, sentence, code,
            dots: dots.join(),
        }});
    }}
    return seen;
}}"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("playground") / "page.html"
    widgets.playground().save(path)
    return path.as_uri()


@pytest.fixture
def open_page(browser, saved):
    """Open the saved page, paused unless told. It may neither fail nor ask for anything.

    `first` is a script to run before the page's own.
    """
    pages, faults = [], []

    def open_page(address="", first="", **options):
        page = browser.new_page(**{"reduced_motion": "reduce", "offline": True} | options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: asked.url.startswith(saved) or faults.append(asked.url))
        page.add_init_script(first)
        page.goto(f"{saved}#{address}")
        page.wait_for_function(RUNS)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def frames(page, count=2):
    for _ in range(count):
        page.evaluate("new Promise(requestAnimationFrame)")


def settings(page):
    frames(page)
    return page.evaluate(f"{RUNS}.settings")


def step(page):
    frames(page)
    return page.evaluate(f"{RUNS}.k")


def take_steps(page, count):
    click = "document.querySelector('[name=step]').click()"
    page.evaluate(f"for (let k = 0; k < {count}; k++) {click}")


def swipe(page, target, across, down):
    """Drag a real finger from the middle of an element."""
    box, touch = target.bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for share in np.linspace(0, 1, 6):
        finger = {"x": x + share * across, "y": y + share * down}
        kind = "touchMove" if share else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        frames(page, 1)
    page.wait_for_timeout(100)  # lifted on the move it would be a fling, which swallows a tap
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_its_target_floor_and_thresholds_are_droplabs(open_page):
    grid = list(itertools.product([-0.99, 0, 0.3, 0.99], [0.05, 0.6, 1], [0.01, 0.9, 1.7]))
    addresses = [f"correlation={c}&p={p}&alpha={alpha}" for c, p, alpha in grid]
    for (c, p, alpha), seen in zip(grid, open_page().evaluate(VISIT, addresses), strict=True):
        problem = dl.examples.two_features(c, observed=True)
        edges = dl.stability(problem, p)
        assert seen["target"] == pytest.approx(dl.estimators(problem, p).beta_tilde.values, 1e-9)
        assert seen["floor"] == pytest.approx(dl.limit(problem, p, alpha).mse.item(), 1e-9, 1e-20)
        for name in ("theorem", "critical", "mean"):
            assert seen[name] == pytest.approx(edges[f"alpha_{name}"].item(), 1e-9)


@pytest.mark.parametrize("average", [0, 1])
def test_its_ellipse_is_droplabs_and_its_cloud_fills_it(open_page, average):
    addresses = [
        f"{setting}&start=-1,2&average={average}"
        for setting in ("p=0.6&alpha=0.3&correlation=0.8", "p=0.3&alpha=0.05&correlation=-0.6")
    ]
    for seen in open_page().evaluate(VISIT, addresses):
        exact = widgets.playground(**seen["settings"]).dataset.sel(step=seen["exact"]["k"])
        (xx, xy, yy), centre = seen["exact"]["cov"], np.add(seen["target"], seen["exact"]["mean"])
        np.testing.assert_allclose(centre, exact.beta_mean, 1e-9)
        np.testing.assert_allclose([[xx, xy], [xy, yy]], exact.beta_cov, 1e-9)
        assert seen["exact"]["error"] == pytest.approx(exact.mse.item(), 1e-9)
        # In the ellipse's own units the cloud has mean 0 and covariance I, to four standard errors.
        dots = np.array(seen["dots"].split(","), float).reshape(500, 2)
        x, y = np.linalg.solve(np.linalg.cholesky(exact.beta_cov), (dots - centre).T)
        for zero in (x, y, x * y, x**2 - 1, y**2 - 1):
            assert abs(zero.mean()) < 4 * zero.std() / np.sqrt(500)


def numbers_as_floats(code):
    return re.sub(r"\d+(\.\d+)?", lambda number: str(float(number[0])), code)


def test_its_sentence_is_true_and_its_words_are_pythons(open_page):
    claims = {
        "p=0.7&alpha=0.5": "tends to a floor of 0.0637,",
        "p=0.05&alpha=0.01&correlation=0.01": "tends to a floor of 0.000000",
        "average=1&start=-1.5,2": "running averages tends to zero",
        "p=1": "no noise at the target, so the floor is 0",
        "correlation=0": "no noise at the target, so the floor is 0",
        "correlation=0&alpha=2": "exactly at the threshold of 2.00",
        "p=1&alpha=1.25&correlation=0.6": "exactly at the threshold of 1.25",
        "p=0.2&alpha=3": "past step size 1.89, yet the mean and ridge’s descent converge",
        "p=0.4&alpha=5&correlation=0": "swing for ever",
        "p=0.6&alpha=10&average=1": "mean and ridge’s descent diverge",
        "p=1&alpha=1.5": "diverge, as they do past step size 1.33",
    }
    for claim, seen in zip(claims.values(), open_page().evaluate(VISIT, [*claims]), strict=True):
        toy = widgets.playground(**seen["settings"])
        assert claim in seen["sentence"]
        assert seen["sentence"] == toy.sentence
        assert numbers_as_floats(seen["code"]) == numbers_as_floats(toy.code)


def test_bad_values_in_an_address_fall_back_to_the_defaults(open_page):
    page = open_page("p=<img src=x id=planted>&alpha=0.3&correlation=7&start=1,<b>&average=<i>")
    assert settings(page) == DEFAULTS | {"alpha": 0.3}
    assert "planted" not in page.content()
    bad = ["p=0&alpha=-1&correlation=", "p=NaN&alpha=Infinity&start=1", "p=0,6&start=,", "%&=&p"]
    assert [seen["settings"] for seen in page.evaluate(VISIT, bad)] == [DEFAULTS] * len(bad)


def test_the_keyboard_reaches_every_control_and_the_address_follows(open_page):
    page = open_page()
    keys = [["ArrowLeft", "ArrowUp"], ["ArrowLeft", "ArrowDown"], *[["ArrowLeft"]] * 3]
    for presses in [*keys, [], [], ["Enter"], ["Space"]]:
        for key in ["Tab", *presses]:
            page.keyboard.press(key)
            frames(page, 1)
    moved = {"p": 0.68, "alpha": 0.35, "correlation": 0.49, "start": [-0.1, 0.1], "average": True}
    moved["exposure"] = False
    assert (settings(page), step(page)) == (moved, 0)
    address = "#p=0.68&alpha=0.35&correlation=0.49&start=-0.1,0.1&average=1"
    expect(page).to_have_url(re.compile(re.escape(address) + "$"))
    page.reload()
    assert settings(page) == moved
    for name in ("keep probability", "step size", "correlation"):
        expect(page.get_by_role("slider", name=name)).to_be_visible()
    assert page.get_by_role("switch", name="Running average").is_checked()


def test_a_finger_drags_both_points_and_can_still_scroll(open_page):
    page = open_page(**PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    swipe(page, page.get_by_role("button", name="Start at"), 40, 60)
    x, y = settings(page)["start"]
    assert x > 0 and y / x == pytest.approx(-1.5, 0.1)
    swipe(page, page.get_by_role("button", name="Point at"), -60, -40)
    moved = settings(page)
    assert moved["p"] < 0.4 and moved["alpha"] > 2
    expect(page.get_by_role("status")).to_contain_text("diverge")
    assert page.evaluate("scrollY") == 0
    page.locator(".dp-plane canvas").tap(position={"x": 300, "y": 60})
    assert settings(page)["start"][0] > 3
    page = open_page(**PHONE)
    swipe(page, page.locator(".dp-plane canvas"), 0, -100)
    assert settings(page) == DEFAULTS and page.evaluate("scrollY") > 0


@pytest.mark.parametrize("name", ["keep probability", "step size", "correlation"])
def test_a_swipe_up_from_a_slider_scrolls_and_changes_nothing(open_page, name):
    # The thumbs are far from the middle, where the finger lands.
    page = open_page("p=0.95&alpha=0.02&correlation=-0.9", **PHONE)
    slider = page.get_by_role("slider", name=name)
    before, place = settings(page), slider.input_value()
    swipe(page, slider, 15, -100)
    assert page.evaluate("scrollY") > 0
    assert settings(page) == before
    assert slider.input_value() == place


def test_a_finger_taps_a_slider_or_drags_it_sideways(open_page):
    page = open_page(**PHONE)
    slider = page.get_by_role("slider", name="correlation")
    box = slider.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert settings(page)["correlation"] == pytest.approx(0, abs=0.02)
    swipe(page, slider, -box["width"] / 2, -10)
    assert settings(page)["correlation"] == -0.99
    assert slider.input_value() == "0"
    assert page.evaluate("scrollY") == 0


def test_a_mouse_sets_a_slider(open_page):
    page = open_page()
    page.get_by_role("slider", name="correlation").click()
    assert settings(page)["correlation"] == pytest.approx(0, abs=0.02)


def test_its_styles_suit_older_safaris(open_page):
    """Before 16.4 Safari knows no ranges in queries, and 18 cannot find text that is skipped."""
    page = open_page(**PHONE)
    styles = " ".join(page.locator("style").all_text_contents())
    queries = re.findall(r"@(?:media|container)[^{]*", styles)
    assert queries
    assert [query for query in queries if re.search("[<>=]", query)] == []
    skipped = """[...document.querySelectorAll("*")].filter(
        part => getComputedStyle(part).contentVisibility !== "visible").length"""
    assert page.evaluate(skipped) == 0


def test_it_does_not_call_excursions_rare_when_most_runs_have_left(open_page):
    page = open_page("p=0.2&alpha=5")
    take_steps(page, 100)
    assert page.evaluate(f"{RUNS}.lost") > 0.5
    sentence = page.get_by_role("status").inner_text()
    assert "the variance diverges" in sentence
    assert "rare" not in sentence.lower()


def test_a_single_step_says_which_feature_was_dropped(open_page):
    page, said = open_page("p=0.55"), set()
    for _ in range(24):
        before = page.evaluate(f"[...{RUNS}.dots.slice(0, 2)]")
        page.get_by_role("button", name="Step", exact=True).dispatch_event("click")
        frames(page, 1)
        still = tuple(np.equal(before, page.evaluate(f"[...{RUNS}.dots.slice(0, 2)]")))
        dropped = {(1, 1): "both", (1, 0): "x1", (0, 1): "x2", (0, 0): "neither"}[still]
        assert f"dropped {dropped}" in page.locator(".dp-mask").inner_text()
        said.add(dropped)
    assert len(said) == 4 and step(page) == 124


def exposed_share(page, points):
    """For each point of the plane, the share of its pixel's neighbourhood that has colour."""
    return page.evaluate(
        f"""points => {{
            const {{frame: [cx, cy, wide, tall], pen}} = {RUNS}.exposure;
            const {{width, height}} = pen.canvas;
            return points.map(([x, y]) => {{
                const place = [width * (0.5 + (x - cx) / wide), height * (0.5 - (y - cy) / tall)];
                const {{data}} = pen.getImageData(place[0] - 2, place[1] - 2, 5, 5);
                return data.filter((value, i) => i % 4 === 3 && value).length / 25;
            }});
        }}""",
        points.tolist(),
    )


def test_a_long_exposure_builds_up_the_islands_that_droplab_simulates(open_page):
    page = open_page("alpha=0.8", first=OLD_SAFARI, **PHONE)
    page.get_by_role("switch", name="Long exposure").tap()
    expect(page).to_have_url(re.compile("&exposure=1$"))
    page.wait_for_function(f"{RUNS}.exposure?.seen > 100_000")
    problem = dl.examples.two_features(observed=True)
    run = dl.simulate(problem, 0.7, 0.8, [100], 200)
    assert min(exposed_share(page, run.beta.values[0])) > 0
    assert exposed_share(page, run.target.values[:1]) == [0]  # no run comes near their mean
    assert page.locator(".dp-plane canvas").bounding_box()["height"] > 350

    page.get_by_role("button", name="Pause").tap()
    page.get_by_role("slider", name="step size").press("ArrowLeft")
    assert settings(page)["alpha"] < 0.8
    assert 0 < page.evaluate(f"{RUNS}.exposure.seen") < 10_000
    page.get_by_role("switch", name="Long exposure").tap()
    assert not settings(page)["exposure"] and page.evaluate(f"{RUNS}.exposure") is None
    expect(page.get_by_role("button", name="Start at")).to_be_visible()


@pytest.mark.parametrize(
    ("address", "reason"),
    [("p=1", "no lasting cloud"), ("correlation=0", "no lasting cloud"), ("alpha=5", "fly off")],
)
def test_without_a_cloud_the_exposure_says_why_it_is_blank(open_page, address, reason):
    page = open_page(f"{address}&exposure=1")
    take_steps(page, 100)
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".dp-mask")).to_contain_text(reason)
    assert page.evaluate(f"{RUNS}.exposure") is None


def test_an_exposure_lists_only_the_marks_that_it_shows(open_page):
    def listed(page):
        return page.locator(".dp-keys span:visible").all_text_contents()

    phone, laptop = open_page("exposure=1", **PHONE), open_page("exposure=1")
    for page in (phone, laptop):
        page.wait_for_function(f"{RUNS}.exposure")
    assert listed(phone) == ["runs", "exact", "target"]
    assert listed(laptop) == ["runs", "exact", "ridge’s descent", "target", "variance diverges"]
    phone.get_by_role("button", name="Step", exact=True).tap()
    expect(phone.get_by_text("marked run", exact=True)).to_be_visible()


def test_the_longest_value_fits_beside_its_slider(open_page):
    value = open_page("correlation=-0.99", **PHONE).get_by_text("−0.99", exact=True)
    assert value.evaluate("text => text.scrollWidth <= text.clientWidth")


def test_it_exports_nothing_that_anywidget_has_deprecated(open_page):
    exports = """async source => {
        const module = await import(`data:text/javascript,${encodeURIComponent(source)}`);
        return [typeof module.render, typeof module.default.render];
    }"""
    assert open_page().evaluate(exports, widgets.playground()._esm) == ["undefined", "function"]


def test_an_exposure_waits_for_slow_runs_and_takes_those_whose_variance_diverges(open_page):
    page = open_page("alpha=0.02&start=-10,10&exposure=1")
    page.wait_for_function(f"{RUNS}.exposure")
    first = page.evaluate(f"{RUNS}.k - {RUNS}.exposure.steps + 1")
    problem = dl.examples.two_features(observed=True)
    error = dl.moments(problem, 0.7, 0.02, [first], start=[-10, 10]).mse.item()
    assert error == pytest.approx(dl.limit(problem, 0.7, 0.02).mse.item(), 1e-3)
    page = open_page("alpha=1.7&exposure=1")
    expect(page.get_by_role("status")).to_contain_text("the variance diverges")
    take_steps(page, 150)
    page.wait_for_function(f"{RUNS}.exposure?.seen > 10_000")


def test_it_rests_when_paused_out_of_view_or_asked_for_less_motion(open_page):
    def wait_for_rest(page):
        page.evaluate("""async () => {
            const ask = requestAnimationFrame, frame = () => new Promise(done => ask(done));
            let quiet = 0;
            window.requestAnimationFrame = draw => (quiet = 0, ask(draw));
            for (let frames = 0; ++quiet < 5; await frame())
                if (++frames > 100) throw new Error("it keeps drawing");
            window.requestAnimationFrame = ask;
        }""")

    page = open_page()
    wait_for_rest(page)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(f"{RUNS}.k > 100")
    page.evaluate("document.body.style.paddingBottom = '5000px'; scrollTo(0, 4000)")
    wait_for_rest(page)
    page.evaluate("scrollTo(0, 0)")
    page.wait_for_function(f"{RUNS}.k > {step(page)}")
    page.get_by_role("button", name="Pause").click()
    wait_for_rest(page)
    open_page(reduced_motion="no-preference").wait_for_function(f"{RUNS}.k > 3")


def test_it_follows_the_theme_even_when_paused(open_page):
    page = open_page()
    picture = "document.querySelector('canvas').toDataURL()"
    light = page.evaluate(picture)
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"light => {picture} !== light", arg=light)
    expect(page.locator(".dp-theory")).to_have_css("background-color", "rgb(207, 224, 255)")
