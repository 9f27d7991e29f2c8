"""Key press to repaint for each explorer against plain `interact`, and memory over many moves."""

import gc
import statistics
import sys
import tempfile
from pathlib import Path

import psutil

from droplab import widgets

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
import lab  # noqa: E402

NAMES = [name for name in widgets.__all__ if name.islower() and name not in ("playground", "check")]
PRESSES, MOVES = 7, 1000
BASELINE = """
import matplotlib.pyplot as plt
from ipywidgets import interact
import droplab as dl

problem = dl.examples.two_features(observed=True)

@interact(p=(0.05, 1.0, 0.05))
def plain(p=0.7):
    run = dl.simulate(problem, p, 0.4, 60, 30)
    fig, (left, right) = plt.subplots(1, 2, figsize=(8.6, 4.2))
    left.plot(run.beta[..., 0], run.beta[..., 1], lw=0.7)
    left.set(title="Iterates", xlabel="x1", ylabel="x2")
    right.semilogy(run.step, run.sq_error, lw=0.7)
    right.set(title="Error", xlabel="step", ylabel="squared error")
    plt.show()
"""


def delays(box) -> list[float]:
    """The median delay of each slider, in milliseconds."""
    box.locator("img").scroll_into_view_if_needed()
    medians = []
    for handle in box.locator(".noUi-handle").all():
        times = []
        for _ in range(PRESSES + 1):
            times.append(lab.nudge(box, handle))
            lab.settle(box.page)
        medians.append(statistics.median(times[1:]))
    return medians


def key_presses() -> None:
    cells = [BASELINE, "from droplab import widgets", *(f"widgets.{name}()" for name in NAMES)]
    with tempfile.TemporaryDirectory() as folder:
        lab.write_notebook(Path(folder) / "timing.ipynb", *cells)
        with (
            lab.chromium() as browser,
            lab.jupyter_lab(folder) as server,
            lab.notebook(browser, server, "timing.ipynb", width=1300) as page,
        ):
            lab.run_all(page)
            plain, boxes = page.locator(".widget-interact"), page.locator(".droplab-explorer")
            boxes.nth(len(NAMES) - 1).wait_for()
            before = delays(plain)
            found = {name: delays(box) for name, box in zip(NAMES, boxes.all(), strict=True)}
            baseline = statistics.mean(before + delays(plain))
    print(f"Key press to repaint. Plain interact: {baseline:.0f} ms. Target: 4 times quicker.")
    print(f"{'explorer':<12}{'slowest slider':>16}{'times quicker':>15}   each slider, ms")
    for name, times in found.items():
        each = " ".join(f"{time:.0f}" for time in times)
        print(f"{name:<12}{max(times):>13.0f} ms{baseline / max(times):>15.1f}   {each}")


def memory() -> None:
    explorer, sizes = widgets.cloud(), []
    for moves in (100, MOVES):  # the first moves fill matplotlib's caches
        for move in range(moves):
            explorer.set(p=(move % 19 + 1) / 20, step=move % 41)
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    print(f"Memory over {MOVES:,} moves: {sizes[0]:.0f} MB to {sizes[1]:.0f} MB. Target: flat.")


if __name__ == "__main__":
    key_presses()
    memory()
