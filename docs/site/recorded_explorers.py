"""A Sphinx extension that gives each explorer's still the frames that record.py has made."""

import re
import shutil
from html import escape
from pathlib import Path

from docutils import nodes
from record import FRAMES
from repository import live_link, live_place
from sphinx.application import Sphinx

PLAYER = Path(__file__).with_name("player")
MODULES = ("elements", "recording", "screen", "control", "guide", "explorer")  # in order of need


def add_player(app: Sphinx) -> None:
    """Join the modules into one plain script, since a page opened from a folder may load none."""
    sources = [(PLAYER / f"{name}.js").read_text(encoding="utf-8") for name in MODULES]
    joined = re.sub(r"(?m)^import .*\n|^export ", "", "\n".join(sources))
    script = app.outdir / "_static/explorers.js"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f"(() => {{\n{joined}}})();\n", encoding="utf-8")
    app.add_js_file(script.name, loading_method="defer")


def attach(app: Sphinx, page: nodes.document) -> None:
    docname = app.env.docname
    link = f'<a href="{escape(live_link(app, docname))}">run this chapter {live_place(app)}</a>'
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
    app.connect("builder-inited", add_player)
    app.connect("doctree-read", attach, priority=600)  # after described_pictures makes the boxes
    return {"parallel_read_safe": True}
