"""Drive a real JupyterLab in Chromium, for the browser tests and the explorers' benchmark."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
#: Resolves `window.repainted` with the milliseconds from the next key press to a new picture.
WATCH = """box => {
    const picture = () => box.querySelector("img"), before = picture().src;
    window.repainted = new Promise((resolve, reject) => {
        let pressed;
        const note = event => pressed = event.timeStamp;
        document.addEventListener("keydown", note, {capture: true, once: true});
        const look = () => picture()?.complete && picture().src !== before
            ? resolve(performance.now() - pressed)
            : requestAnimationFrame(look);
        look();
        setTimeout(() => reject(new Error("the picture did not change")), 60000);
    });
}"""
FINGERPRINT = """async picture => {
    await picture.decode();
    const canvas = new OffscreenCanvas(picture.naturalWidth, picture.naturalHeight);
    const context = canvas.getContext("2d");
    context.drawImage(picture, 0, 0);
    const pixels = context.getImageData(0, 0, canvas.width, canvas.height).data;
    return new Uint32Array(await crypto.subtle.digest("SHA-1", pixels)).join();
}"""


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


@contextmanager
def jupyter_lab(folder):
    """Serve `folder` on loopback, with settings of its own; gives the address and the token."""
    with tempfile.TemporaryDirectory() as scratch:
        home, token = Path(scratch), secrets.token_hex(16)
        for plugin, values in SETTINGS.items():
            path = home / "JUPYTERLAB_SETTINGS_DIR/@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True)
            path.write_text(json.dumps(values))
        places = ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR"]
        places += ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
        command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
        command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
        env = os.environ | {name: str(home / name) for name in places} | {"JUPYTER_TOKEN": token}
        with (home / "log").open("w") as log:
            server = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while not list(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
                assert server.poll() is None, (home / "log").read_text()
                assert time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            (record,) = home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
            yield json.loads(record.read_text())["url"], token
        finally:
            server.terminate()
            server.wait(60)


@contextmanager
def notebook(browser, server, name, width=1000):
    """A notebook just opened on a dense screen, with its kernel idle."""
    page = browser.new_page(viewport={"width": width, "height": 1100}, device_scale_factor=2)
    page.set_default_timeout(120_000)
    address, token = server
    page.goto(f"{address}lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={token}&reset")
    page.wait_for_function(f"{KERNEL}?.connectionStatus === 'connected'")
    settle(page)
    try:
        yield page
    finally:
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        page.close()


def settle(page):
    page.wait_for_function(f"{KERNEL}?.status === 'idle'")


def run_all(page):
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    settle(page)
    page.wait_for_function(
        "[...document.querySelectorAll('.jp-OutputArea-output')]"
        ".every(output => !output.innerText.includes('Loading widget'))"
    )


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
