"""A visit to Binder: every chapter is opened and run, in order, and none is closed."""

import re
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import binder_image
import lab
import psutil
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.binder
BOOK = sorted(f"notebooks/{path.name}" for path in binder_image.ROOT.glob("notebooks/*.ipynb"))
MB = 2**20
GUARANTEE_MB, VISIT_MB = 450, 1500
#: The server and its entry point in repo2docker's image, which has a few more extensions than ours.
REAL_SERVER_MB = 137
TYPED = "# a thought that I have not saved"
FAULTS = ".jupyter-widgets-error-widget, [data-mime-type$='stderr'], .jp-Dialog"
UNRUN = """[...jupyterapp.shell.currentWidget.model.cells]
    .filter(cell => cell.type === "code" && cell.sharedModel.source && !cell.executionCount)
    .length"""
#: Keeps its kernel busy, without a sound, until the test makes a file.
BUSY = """import os, time
while not os.path.exists("enough"):
    time.sleep(0.2)
print("undisturbed")"""


@contextmanager
def watched(server):
    """The most memory that the server and its kernels have held together so far."""
    seen, over = SimpleNamespace(peak=0), threading.Event()

    def watch():
        while not over.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                family = [server, *server.children(recursive=True)]
                seen.peak = max(seen.peak, sum(one.memory_info().rss for one in family) / MB)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        over.set()
        watcher.join()


def kernel_peak(page, server):
    name = page.evaluate(f"{lab.KERNEL}.id")
    # Unlike server.children(), this copes with an idle kernel that is being stopped just now.
    running = [each.info for each in psutil.process_iter(["pid", "ppid", "cmdline"], ad_value=())]
    children = [each for each in running if each["ppid"] == server.pid]
    (kernel,) = (child for child in children if name in " ".join(child["cmdline"]))
    status = Path(f"/proc/{kernel['pid']}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 / MB


def read(page, restart=False):
    """Run the chapter in front, and move each of its explorers."""
    lab.run_all(page, restart)
    assert page.evaluate(UNRUN) == 0
    assert page.locator(FAULTS).locator("visible=true").all_inner_texts() == []
    for explorer in page.locator(".droplab-explorer:visible").all():
        lab.nudge(explorer, explorer.locator(".noUi-handle").first)


def test_a_reader_runs_the_whole_book_within_binders_memory(browser, tmp_path, capsys):
    def report(*columns):
        with capsys.disabled():
            print("{:<46}{:>8}{:>8}{:>8}".format(*columns))

    binder_image.build(tmp_path)
    lab.write_notebook(tmp_path / "repository/busy.ipynb", BUSY)
    with (
        binder_image.serve(tmp_path) as ((address, token), server),
        watched(server) as visit,
        closing(browser.new_page(reduced_motion="reduce")) as page,
    ):
        page.set_default_timeout(300_000)
        page.goto(f"{address}lab?token={token}")
        lab.wait_for_kernel(page)
        assert page.evaluate("jupyterapp.shell.currentWidget.context.path") == BOOK[0]
        lab.open_in(page, "busy.ipynb")
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

        report("\nmemory in MB".ljust(47), "kernel", "server", "visit")
        peaks = {}
        for chapter in BOOK:
            lab.open_in(page, chapter)
            assert page.evaluate(lab.TRUSTED), chapter
            read(page)
            page.evaluate(lab.ADD_CELL, TYPED)
            peaks[chapter], held = kernel_peak(page, server), server.memory_info().rss / MB
            report(chapter, round(peaks[chapter]), round(held), round(visit.peak))
            # At once, since a server that has begun to grow takes 38 GB at the fifth chapter.
            assert held < 1.5 * REAL_SERVER_MB and visit.peak < VISIT_MB

        lab.open_in(page, "busy.ipynb", kernel=False)
        (tmp_path / "repository/enough").touch()
        expect(page.locator(".jp-OutputArea-output:visible")).to_have_text("undisturbed")

        lab.open_in(page, BOOK[0], kernel=False)
        notice = page.locator(".jp-Notebook:visible .droplab-minder").first
        expect(notice).to_contain_text("Restart Kernel and Run All Cells", timeout=60_000)
        expect(page.locator(".jp-Notebook:visible")).to_contain_text(TYPED)
        read(page, restart=True)
        expect(notice).to_have_text("")
        assert visit.peak < VISIT_MB

    assert max(peaks.values()) + REAL_SERVER_MB < GUARANTEE_MB, peaks
