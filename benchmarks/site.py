"""The site: how long it takes to build, how large it is, and how a recorded explorer drags."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from timing import report

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests" / "browser"))
import lab  # noqa: E402

SITE = ROOT / "build/book"
PHONE = {"viewport": {"width": 390, "height": 844}, "device_scale_factor": 3}
SLOWDOWNS, SECONDS = (1, 4), 5
#: Move a slider to and fro by a stop at every frame. Gives the frames' lengths in milliseconds,
#: and how many of them did not show their move.
DRAG = """(slider, seconds) => new Promise(done => {
    const picture = () => slider.closest(".explorer").querySelector("img");
    const lengths = [];
    let began, then, late = 0, way = 1;
    requestAnimationFrame(function move(now) {
        began ??= now;
        if (then) lengths.push(now - then);
        then = now;
        if (+slider.value + way > slider.max || +slider.value + way < 0) way = -way;
        const before = picture();
        slider.value = +slider.value + way;
        slider.dispatchEvent(new Event("input", {bubbles: true}));
        late += picture() === before;
        if (now - began > 1000 * seconds) done({lengths, late});
        else requestAnimationFrame(move);
    });
})"""


def megabytes(paths) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def report_build() -> None:
    began = time.perf_counter()
    subprocess.run(["make", "book"], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    report("make book, seconds", time.perf_counter() - began, "under 480 on two cores")


def first_view(browser, chapter: Path) -> float:
    """The megabytes that the recordings add before the reader scrolls."""
    asked = set()
    with browser.new_page(**PHONE) as page:
        page.on("request", lambda request: asked.add(request.url))
        page.goto(chapter.as_uri(), wait_until="networkidle")
    files = list(SITE.glob(f"_frames/{chapter.stem}/*/*"))
    pictures = [path for path in files if path.as_uri() in asked]
    in_page = [path for path in files if path.suffix == ".json"]
    return megabytes([*pictures, *in_page, *SITE.glob("_static/explorers.*")])


def report_drag(browser) -> None:
    with browser.new_page(**PHONE) as page:
        page.goto((SITE / "notebooks/12-what-the-ellipse-hides.html").as_uri())
        slider = page.locator(".explorer [name=alpha]").first
        slider.press("ArrowLeft")
        page.wait_for_timeout(5000)  # for the formulas to be set and the pictures to arrive
        devtools = page.context.new_cdp_session(page)
        for slowdown in SLOWDOWNS:
            devtools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
            drag = slider.evaluate(DRAG, SECONDS)
            what = f"drag on a phone, processor slowed {slowdown} times"
            report(f"{what}: pictures a second", 1000 / statistics.mean(drag["lengths"]))
            report(f"{what}: moves shown late", drag["late"], "0")


def main() -> None:
    if "--built" not in sys.argv:
        report_build()
    report("the site, MB", megabytes(SITE.rglob("*")), "under 120")
    print(f"{len(list(SITE.glob('_frames/*/*/*.webp')))} frames")
    with lab.chromium() as browser:
        most = max(first_view(browser, path) for path in SITE.glob("notebooks/*.html"))
        report("what the frames add to a first view at most, MB", most, "under 1")
        report_drag(browser)


if __name__ == "__main__":
    main()
