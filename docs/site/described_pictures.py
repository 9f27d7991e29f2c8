"""A Sphinx extension: pictures keep their notebook's alt text, and explorers their sentence."""

import base64
import hashlib
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

ONE_PANEL = 620  # pixels. A phone scrolls a wider figure, whose labels would be too small


def describe(app: Sphinx, page: nodes.document) -> None:
    source = Path(app.env.doc2path(app.env.docname))
    if source.suffix != ".ipynb":
        return
    descriptions = {  # myst-nb names a picture's file by this hash
        hashlib.sha256(base64.b64decode(output.data["image/png"])).hexdigest(): output.metadata
        for cell in nbformat.read(source, as_version=4).cells
        for output in cell.get("outputs", [])
        if "image/png" in output.get("data", {})
    }
    for image in list(page.findall(nodes.image)):
        words = descriptions.get(Path(image["uri"]).stem, {}).get("image/png", {})
        caption = words.get("caption", "")
        if "alt" in words:
            image["alt"] = words["alt"].removesuffix(caption).strip() or caption
        if caption or words.get("width", 0) > ONE_PANEL:
            box = nodes.container("", image.deepcopy(), classes=["wide-picture"])
            if caption:
                sentence = nodes.paragraph(text=caption, classes=["explorer-sentence"])
                box = nodes.container("", box, sentence, classes=["explorer"])
            image.parent.replace(image, box)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", describe)
    return {"parallel_read_safe": True}
