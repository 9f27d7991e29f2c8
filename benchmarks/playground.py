"""New pictures a second during a drag: the playground, beside plain `interact` in JupyterLab."""

import sys
import tempfile
from pathlib import Path

from explorers import BASELINE

from droplab import widgets

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
import lab  # noqa: E402

SLOWDOWNS = (1, 4)
SECONDS = 5
SCREENS = {
    "phone": {"viewport": {"width": 390, "height": 844}, "device_scale_factor": 3},
    "laptop": {"viewport": {"width": 1280, "height": 800}, "device_scale_factor": 1},
}
HANDLES = {
    "start": ".dp-plane button",
    "point on the diagram": ".dp-phases button",
    "correlation": "[name=correlation]",
}
#: Move the held handle to and fro at every frame, and count the frames that show a new setting.
DRAG = """(handle, seconds) => new Promise(done => {
    const box = handle.closest(".droplab-playground, .widget-interact");
    const picture = () => box.runs?.settings ?? box.querySelector("img")?.src ?? shown;
    const {x, y, width, height} = handle.getBoundingClientRect();
    const inwards = handle.closest(".dp-plane") ? 1 : -1;
    let shown, began, frames = 0, pictures = 0;
    shown = picture();
    requestAnimationFrame(function move(now) {
        began ??= now;
        pictures += picture() !== shown;
        shown = picture();
        const over = now - began > 1000 * seconds;  // then go back, for the next drag's sake
        const shift = over ? 0 : inwards * 4 * Math.abs(++frames % 30 - 15);
        const place = {clientX: x + width / 2 + shift, clientY: y + height / 2, buttons: 1};
        if (handle.type === "range") {
            handle.value = 190 + shift;
            handle.dispatchEvent(new Event("input"));
        } else for (const kind of ["pointermove", "mousemove"])
            handle.dispatchEvent(new PointerEvent(kind, {...place, pointerId: 1, bubbles: true}));
        if (over) done(1000 * pictures / (now - began));
        else requestAnimationFrame(move);
    });
})"""

#: Start the exposure again, and count the frames in which it grows, over its busiest stretch.
DEVELOP = """async () => {
    const box = document.querySelector(".droplab-playground");
    const frame = () => new Promise(requestAnimationFrame);
    const steps = () => box.runs?.exposure?.steps ?? 0;
    box.querySelector("[name=restart]").click();
    do await frame(); while (steps() < 2000 || steps() > 4000);
    let frames = 0;
    const began = performance.now();
    for (; steps() < 6500; frames++) await frame();
    return 1000 * frames / (performance.now() - began);
}"""


def report_exposure(what: str, page) -> None:
    devtools = page.context.new_cdp_session(page)
    rates = []
    for slowdown in SLOWDOWNS:
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        rates.append(page.evaluate(DEVELOP))
    devtools.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    report(what, rates)


def report_drag(what: str, page, selector: str) -> None:
    handle = page.locator(selector)
    devtools = page.context.new_cdp_session(page)
    rates = []
    for slowdown in SLOWDOWNS:
        handle.hover()
        page.mouse.down()
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
        rates.append(handle.evaluate(DRAG, SECONDS))
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": 1})
        page.mouse.up()
    report(what, rates)


def report(what: str, rates: list[float]) -> None:
    print(f"{what:<44}" + "".join(f"{rate:>10.1f}" for rate in rates), flush=True)


def main() -> None:
    print("New pictures a second. Target: 60, and 30 on a processor 4 times slower.")
    print(f"{'':<44}{'normal':>10}{'slowed':>10}")
    with tempfile.TemporaryDirectory() as scratch, lab.chromium() as browser:
        folder = Path(scratch)
        widgets.playground().save(folder / "page.html")
        for screen, options in SCREENS.items():
            for name, selector in HANDLES.items():
                page = browser.new_page(**options)
                page.goto((folder / "page.html").as_uri())
                report_drag(f"playground, {screen}: {name}", page, selector)
                page.close()
            page = browser.new_page(**options)
            page.goto((folder / "page.html").as_uri() + "#alpha=0.5&exposure=1")
            report_exposure(f"long exposure, {screen}: developing", page)
            report_drag(f"long exposure, {screen}: correlation", page, HANDLES["correlation"])
            page.close()
        lab.write_notebook(folder / "timing.ipynb", BASELINE)
        with (
            lab.jupyter_lab(folder) as server,
            lab.notebook(browser, server, "timing.ipynb") as page,
        ):
            lab.run_all(page)
            report_drag("interact (its kernel is never slowed)", page, ".noUi-handle")


if __name__ == "__main__":
    main()
