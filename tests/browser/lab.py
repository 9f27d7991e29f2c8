"""Drive a real JupyterLab in Chromium, for the browser tests and the explorers' benchmark."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
#: The files of a reader's Jupyter configuration: nothing leaves loopback, and every cell is drawn.
CONFIGURATION = {
    "JUPYTER_CONFIG_DIR/jupyter_server_config.json": {
        "ServerApp": {"ip": "127.0.0.1"},
        "LabApp": {
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "expose_app_in_browser": True,
            "extension_manager": "readonly",
            "news_url": None,
            "open_browser": False,
        },
    },
    "JUPYTERLAB_SETTINGS_DIR/@jupyterlab/notebook-extension/tracker.jupyterlab-settings": {
        "windowingMode": "none"
    },
}
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
#: Resolves `window.repainted` with the milliseconds from the next key press to a new picture.
WATCH = """async box => {
    await box.querySelector("img").decode();
    window.repainted = new Promise((resolve, reject) => {
        let pressed;
        const note = event => pressed = event.timeStamp;
        document.addEventListener("keydown", note, {capture: true, once: true});
        const painted = () => requestAnimationFrame(() => resolve(performance.now() - pressed));
        box.addEventListener("load", painted, {capture: true, once: true});
        setTimeout(() => reject(new Error("the picture did not change")), 60000);
    });
}"""
FINGERPRINT = """async picture => {
    await picture.decode();
    const bytes = await (await fetch(picture.src)).arrayBuffer();
    return new Uint32Array(await crypto.subtle.digest("SHA-1", bytes)).join();
}"""
OPEN = """async what => {
    await (await jupyterapp.commands.execute("docmanager:open", what)).context.ready;
}"""
CLOSE = """async () => {
    const panel = jupyterapp.shell.currentWidget;
    await panel.sessionContext.shutdown();
    panel.dispose();
}"""
ADD_CELL = """source => {
    const cells = jupyterapp.shell.currentWidget.model.sharedModel;
    cells.addCell({cell_type: "code", source, metadata: {trusted: true}});
}"""
TRUSTED = """[...jupyterapp.shell.currentWidget.model.cells]
    .every(cell => cell.type !== "code" || cell.trusted)"""


class NoBrowser(Exception):
    pass


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        named = os.environ.get("DROPLAB_CHROMIUM")
        found = named or shutil.which("chromium") or shutil.which("chromium-browser")
        path = found or playwright.chromium.executable_path
        if not named and not Path(path).exists():
            raise NoBrowser(
                "no Chromium: add it to PATH, set DROPLAB_CHROMIUM or `playwright install chromium`"
            )
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


def environment(home):
    """The variables that make Jupyter keep its own files in `home`."""
    places = ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR"]
    places += ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"]
    return os.environ | {name: str(home / name) for name in places}


@contextmanager
def jupyter_lab(folder, home=None, command=(sys.executable, "-m", "droplab", "."), port=0):
    """Run `droplab` in `folder`, with no environment activated; gives the address and the token.

    Jupyter keeps its own files in `home`. Servers that share one trust the same notebooks and tabs.
    """
    with tempfile.TemporaryDirectory() as scratch:
        home, runtime = Path(home or scratch), Path(scratch)
        own = {"port": port, "cookie_secret_file": str(home / "cookie_secret")}
        own_file = {"JUPYTER_CONFIG_DIR/jupyter_config.json": {"ServerApp": own}}
        for name, values in (CONFIGURATION | own_file).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(json.dumps(values))
        env = environment(home) | {"JUPYTER_RUNTIME_DIR": scratch, "PATH": os.defpath}
        with (runtime / "log").open("w") as log:
            server = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            # Jupyter writes this page once its record is complete.
            while not list(runtime.glob("jpserver-*-open.html")):
                assert server.poll() is None, (runtime / "log").read_text()
                assert time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.1)
            (record,) = (json.loads(path.read_text()) for path in runtime.glob("jpserver-*.json"))
            yield record["url"], record["token"]
        finally:
            server.terminate()
            server.wait(60)


def write_notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)


def saved_outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def workspace(browser, server, density=1):
    """JupyterLab with nothing open. Loading it takes longer than opening a chapter in it."""
    page = browser.new_page(device_scale_factor=density, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    address, token = server
    page.goto(f"{address}lab/workspaces/{secrets.token_hex(4)}?token={token}&reset")
    wait_for(page, "window.jupyterapp?.restored.then(() => true)")
    return page


def open_in(page, name, width=1000, kernel=True):
    page.set_viewport_size({"width": width, "height": 1100})
    page.evaluate(OPEN, {"path": name, "kernelPreference": {"shouldStart": kernel}})
    if kernel:
        wait_for_kernel(page)


def wait_for_kernel(page):
    wait_for(page, f"{KERNEL}?.connectionStatus === 'connected'")
    settle(page)


@contextmanager
def opened(page, name, width=1000, kernel=True):
    """A notebook just opened in a workspace, with any kernel idle. It is closed unsaved."""
    open_in(page, name, width, kernel)
    try:
        yield page
    finally:
        page.evaluate(CLOSE)


@contextmanager
def notebook(browser, server, name, width=1000, density=2):
    """A notebook in a workspace of its own, by default on a dense screen."""
    with closing(workspace(browser, server, density)) as page, opened(page, name, width):
        yield page


def wait_for(page, condition):
    # By default Playwright would look at each frame, and so have the browser draw each frame.
    page.wait_for_function(condition, polling=50)


def settle(page):
    wait_for(page, f"{KERNEL}?.status === 'idle'")


def run_all(page, restart=False):
    command = "notebook:restart-run-all" if restart else "notebook:run-all-cells"
    page.evaluate("command => jupyterapp.commands.execute(command)", command)
    settle(page)
    wait_for(
        page,
        "[...document.querySelectorAll('.jp-OutputArea-output')]"
        ".every(output => !output.innerText.includes('Loading widget'))",
    )


def run_only(page, source):
    """Put this code in the notebook's one cell, and run it."""
    cell = "jupyterapp.shell.currentWidget.model.sharedModel.cells[0]"
    page.evaluate(f"source => {cell}.setSource(source)", source)
    run_all(page)


def repaint(box, action):
    """Do something, and wait for the box's new picture. Gives the ms since a key press."""
    box.evaluate(WATCH)
    action()
    return box.page.evaluate("window.repainted")


def press_arrow(handle):
    """Move a slider one stop by keyboard, to the left if it can."""
    at_start = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemin")
    handle.press("ArrowRight" if at_start else "ArrowLeft")


def nudge(box, handle):
    return repaint(box, lambda: press_arrow(handle))


def fingerprint(box):
    return box.locator("img").evaluate(FINGERPRINT)
