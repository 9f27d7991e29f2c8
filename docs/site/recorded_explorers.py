"""A Sphinx extension that gives each explorer's still the frames that record.py has made."""

import shutil
from html import escape
from pathlib import Path

from docutils import nodes
from record import FRAMES
from repository import live_link
from sphinx.application import Sphinx


def attach(app: Sphinx, page: nodes.document) -> None:
    docname = app.env.docname
    where = "on Binder" if app.config.repository else "on your computer"
    link = f'<a href="{escape(live_link(app, docname))}">run this chapter {where}</a>'
    boxes = [box for box in page.findall(nodes.container) if "explorer" in box["classes"]]
    for number, box in enumerate(boxes):
        folder = f"{Path(docname).name}/{number}"
        recording = FRAMES / folder / "recording.json"
        markup = f'<p class="explorer-note">This is a still picture. To use it, {link}.</p>'
        if recording.exists():
            shutil.copytree(FRAMES / folder, app.outdir / "_frames" / folder, dirs_exist_ok=True)
            # In the page itself, since a page that is opened from a folder may not fetch data.
            data = recording.read_text().replace("<", r"\u003c")
            markup += (
                f'<p class="explorer-note" hidden>These are recorded settings. For any other, '
                f'{link}.</p><script type="application/json" data-frames="../_frames/{folder}">'
                f"{data}</script>"
            )
        box += nodes.raw("", markup, format="html")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", attach, priority=600)  # after described_pictures makes the boxes
    return {"parallel_read_safe": True}
