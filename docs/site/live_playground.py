"""A Sphinx extension that puts the live playground where a directive or its still picture is."""

import json

from docutils import nodes
from docutils.parsers.rst import Directive

from droplab.widgets import playground

# The theme's dark mode would put a light card behind a cell's output.
NO_CARD = """<style>
html[data-theme] .bd-content div.cell_output div.output.text_html:has(.droplab-playground) {
  padding: 0; background: none; color: inherit;
}</style>"""


class PlaygroundDirective(Directive):
    def run(self):
        return [nodes.raw("", playground().html(), format="html")]


def revive_stills(app, docname, source):
    """Swap each playground's still for the live one, at the setting that was saved with it."""
    if app.env.doc2path(docname).suffix != ".ipynb":
        return
    notebook = json.loads(source[0])
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            if settings := output.get("metadata", {}).get("droplab", {}).get("playground"):
                live = NO_CARD + playground(**settings).html()
                output.update(data={"text/html": live}, metadata={})
    source[0] = json.dumps(notebook)


def setup(app):
    app.add_directive("playground", PlaygroundDirective)
    app.connect("source-read", revive_stills, priority=100)  # before stills are given captions
    return {"parallel_read_safe": True}
