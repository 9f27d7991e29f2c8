"""A Sphinx extension for the cells that mark answers and check the text, which need a kernel."""

import json

from docutils import nodes
from repository import live_link, live_place
from sphinx.application import Sphinx

MARKING = "# Marking"
#: What a folded cell holds, by its first words. Any other is "the code".
FOLDS = {"# Check": "the check of the text", "# Solution in code": "the solution in code"}


def tidy_cells(app: Sphinx, docname: str, source: list[str]) -> None:
    if app.env.doc2path(docname).suffix != ".ipynb":
        return
    notebook = json.loads(source[0])
    cells = notebook["cells"]
    cells[:] = [cell for cell in cells if not is_code_that_begins(cell, MARKING)]
    for cell in cells:
        if "answer" in cell["metadata"].get("tags", []):
            cell["outputs"] = []  # "not answered yet", which nobody can change here
        for first_words, content in FOLDS.items():
            if is_code_that_begins(cell, first_words):
                cell["metadata"]["mystnb"] = {
                    "code_prompt_show": f"Show {content}",
                    "code_prompt_hide": f"Hide {content}",
                }
    source[0] = json.dumps(notebook)


def is_code_that_begins(cell: dict, words: str) -> bool:
    return cell["cell_type"] == "code" and "".join(cell["source"]).startswith(words)


def link_answers(app: Sphinx, page: nodes.document) -> None:
    for cell in list(page.findall(nodes.container)):
        if "tag_answer" in cell["classes"]:
            words = f"run this chapter {live_place(app)}"
            link = nodes.reference(text=words, refuri=live_link(app, app.env.docname))
            note = nodes.paragraph(classes=["live-chapter"])
            note += [nodes.Text("To fill this in and have it marked, "), link, nodes.Text(".")]
            cell.append(note)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", tidy_cells)
    app.connect("doctree-read", link_answers)
    return {"parallel_read_safe": True}
