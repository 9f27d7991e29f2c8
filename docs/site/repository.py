"""A Sphinx extension that leads from the published book to a running one."""

import os
import re
import subprocess
import sys
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

from droplab import __version__

FIRST_CHAPTER = "notebooks/00-start-here"
RUNNING = "docs/running"
WHEEL = f"droplab-{__version__}-py3-none-any.whl"
# A remote may hold a password, so only the owner and the name are taken from it.
GITHUB_REMOTE = re.compile(r"(?://|@)github\.com(?::\d+/|[:/])([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def find_repository(folder: Path) -> str:
    """OWNER/NAME on GitHub, or "" if none is known. A fork's own remote comes before others."""
    if named := os.environ.get("GITHUB_REPOSITORY"):
        return named
    if not (folder / ".git").exists():
        return ""
    command = ["git", "config", "--get-regexp", r"^remote\..*\.url$"]
    remotes = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    for remote in sorted(remotes.splitlines(), key=lambda line: "remote.origin.url" not in line):
        if found := GITHUB_REMOTE.search(remote):
            return found[1]
    return ""


def binder_link(repository: str, chapter: str) -> str:
    return f"https://mybinder.org/v2/gh/{repository}/HEAD?urlpath=lab/tree/{chapter}.ipynb"


def live_link(app: Sphinx, docname: str) -> str:
    """Where a reader can run this chapter: on Binder, or else by the page that says how."""
    if app.config.repository:
        return binder_link(app.config.repository, docname)
    return app.builder.get_relative_uri(docname, RUNNING)


def live_place(app: Sphinx) -> str:
    """The words for where `live_link` leads."""
    return "on Binder" if app.config.repository else "on your computer"


def link_chapter(app: Sphinx, page: nodes.document) -> None:
    if app.env.docname.startswith("notebooks/"):
        address = live_link(app, app.env.docname)
        link = nodes.reference(text=f"Run this chapter {live_place(app)}", refuri=address)
        title = next(page.findall(nodes.title))
        title.parent.insert(1, nodes.paragraph("", "", link, classes=["live-chapter"]))


def fill_in_steps(app: Sphinx, docname: str, source: list[str]) -> None:
    """The page is written for a reader with a clone. On the site, it has to supply the book."""
    if docname != RUNNING:
        return
    if repository := app.config.repository:
        home = f"https://github.com/{repository}"
        package = f"{home}/archive/HEAD.zip"
        binder = (
            f"[Open the book on Binder]({binder_link(repository, FIRST_CHAPTER)}), or follow the "
            "link at the top of any chapter."
        )
        fetch = "Open a terminal in the folder where you want the book."
        clone = f"Get one with `git clone {home}.git`."
    else:
        package = WHEEL
        binder = "This site was built with no public address, so it has no link to Binder."
        fetch = (
            f'Download <a href="../{WHEEL}" download>the book and its package</a>, and open a '
            "terminal in the folder that holds the file."
        )
        clone = "This site knows of no address to clone from."
    for name, text in {"binder": binder, "fetch": fetch, "clone": clone}.items():
        marked = re.compile(f"<!-- {name} -->\n.*?<!-- end -->\n", re.DOTALL)
        source[0] = marked.sub(text + "\n", source[0])
    source[0] = source[0].replace("pip install .\n", f"pip install {package}\n")


def offer_wheel(app: Sphinx, error: Exception | None) -> None:
    if not error and not app.config.repository:
        command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", app.outdir]
        subprocess.run(command, cwd=app.srcdir, check=True, capture_output=True)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("repository", find_repository(app.srcdir), "env")
    app.connect("source-read", fill_in_steps)
    app.connect("doctree-read", link_chapter)
    app.connect("build-finished", offer_wheel)
    return {"parallel_read_safe": True}
