"""Take the solutions out of this image's notebooks, if pyproject.toml says so."""

import tomllib
from pathlib import Path

from droplab.cli import without_solutions

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
if project["tool"]["droplab"]["solutions"] is not True:
    for path in Path("notebooks").glob("*.ipynb"):
        path.write_bytes(without_solutions(path))
