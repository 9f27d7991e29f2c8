"""Through the `droplab` command: run a chapter, move things, save, stop, start and come back."""

from contextlib import closing
from urllib.parse import urlsplit

import lab
from playwright.sync_api import expect

CHAPTER = "00-start-here.ipynb"
MY_CELL = """# my own note
import droplab.plumbing.progress
droplab.plumbing.progress.DELAY_SECONDS = -1
print(sum(droplab.plumbing.progress.track(range(4), "adding")))"""


def test_after_jupyter_restarts_a_chapter_has_its_pictures_and_the_notice_revives_it(
    browser, tmp_path
):
    folder, home = tmp_path / "book", tmp_path / "home"
    folder.mkdir()
    with lab.jupyter_lab(folder, home) as server:
        saved = lab.saved_outputs(folder / CHAPTER)
        pictures = sum("image/png" in output.get("data", {}) for output in saved)
        page = lab.workspace(browser, server)
        lab.open_in(page, CHAPTER)
        page.evaluate(lab.ADD_CELL, MY_CELL)
        lab.run_all(page)
        page.get_by_role("switch", name="Running average").check()  # in the playground
        cloud = page.locator(".droplab-explorer").first
        lab.nudge(cloud, cloud.locator(".noUi-handle").first)
        notice = cloud.locator(".droplab-minder")
        expect(notice).to_have_text("")
        assert page.locator(".jp-RenderedImage img").count() < pictures
        assert "Jupyter news" not in page.locator("body").inner_text()
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")  # as the autosave does
        page.evaluate(lab.ADD_CELL, "# not yet saved")
    assert "widget-view" not in (folder / CHAPTER).read_text(encoding="utf-8")

    with closing(page), lab.jupyter_lab(folder, home, port=urlsplit(server[0]).port):
        expect(notice).to_contain_text("Restart Kernel and Run All Cells", timeout=60_000)
        lab.wait_for(page, f"!{lab.KERNEL}")
        for complaint in page.locator(".jp-Dialog").get_by_role("button", name="Close").all():
            complaint.click()
        lab.run_all(page, restart=True)
        lab.nudge(cloud, cloud.locator(".noUi-handle").first)

        page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        page.reload()
        lab.wait_for_kernel(page)
        assert page.evaluate(
            lab.TRUSTED
        )  # an untrusted notebook would show its pictures in any case
        expect(page.locator(".jp-RenderedImage img")).to_have_count(pictures, timeout=60_000)
        text = page.locator(".jp-Notebook").inner_text()
        assert "my own note" in text and "not yet saved" in text
        assert "displaying widget" not in text and "Loading widget" not in text
