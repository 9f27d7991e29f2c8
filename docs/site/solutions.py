"""A Sphinx extension that leaves the solutions out, if pyproject.toml says so."""

import re
import tomllib
from pathlib import Path

from sphinx.application import Sphinx

from droplab.cli import without_solutions


def leave_out(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if path.suffix == ".ipynb":
        source[0] = without_solutions(path).decode()
    elif docname == "docs/running":
        source[0] = re.sub(r"(?m)^droplab-env\S+droplab$", r"\g<0> --no-solutions", source[0])


def leave_out_of_downloads(app: Sphinx, error: Exception | None) -> None:
    for copy in app.outdir.glob("_sources/notebooks/*.ipynb*"):
        copy.write_bytes(without_solutions(copy))


def setup(app: Sphinx) -> dict[str, bool]:
    project = tomllib.loads((app.srcdir / "pyproject.toml").read_text(encoding="utf-8"))
    if project["tool"]["droplab"]["solutions"] is not True:
        app.connect("source-read", leave_out, priority=0)  # it reads the file, so it goes first
        app.connect("build-finished", leave_out_of_downloads)
    return {"parallel_read_safe": True}
