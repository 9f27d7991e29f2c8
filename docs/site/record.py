"""Run the chapters, and record their explorers in build/frames for the site to play."""

import argparse
import ast
import io
import os
import shutil
import tomllib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import nbformat
from plan import Plan
from recorder import Recorder
from threadpoolctl import threadpool_limits

from droplab.plumbing.progress import reporting
from droplab.widgets import Explorer, YourData

ROOT = Path(__file__).resolve().parents[2]
FRAMES = ROOT / "build/frames"
STEPS = Path(__file__).with_name("steps.toml")


def has_still(cell: nbformat.NotebookNode) -> bool:
    """Whether it shows an explorer other than the playground, which needs no recording."""
    described = [output.get("metadata", {}) for output in cell.get("outputs", [])]
    return any("caption" in d.get("image/png", {}) and "droplab" not in d for d in described)


def run_cell(source: str, names: dict[str, object]) -> object:
    """The value that the cell would show."""
    code = ast.parse(source)
    last = code.body.pop() if code.body and isinstance(code.body[-1], ast.Expr) else None
    with redirect_stdout(io.StringIO()), reporting(False):
        exec(compile(code, "<cell>", "exec"), names)
        return eval(ast.unparse(last), names) if last else None


def explorers(chapter: Path) -> Iterator[tuple[int, Explorer]]:
    """Run a chapter as far as its last explorer, and give each with its still's number."""
    cells = [c for c in nbformat.read(chapter, as_version=4).cells if c.cell_type == "code"]
    stills = [place for place, cell in enumerate(cells) if has_still(cell)]
    names = {"__name__": "__main__", "display": print}
    for place, cell in enumerate(cells[: max(stills, default=-1) + 1]):
        shown = run_cell(cell.source, names)
        if place in stills and isinstance(shown, Explorer) and not isinstance(shown, YourData):
            yield stills.index(place), shown


def record(chapter: Path) -> None:
    tables = tomllib.loads(STEPS.read_text(encoding="utf-8")).get(chapter.stem, {})
    shutil.rmtree(FRAMES / chapter.stem, ignore_errors=True)
    with threadpool_limits(1):  # the other cores have chapters of their own
        for number, explorer in explorers(chapter):
            name = repr(explorer).strip("<>").removesuffix(" explorer")
            try:
                plan = Plan(explorer, tables.pop(name, {}))  # a table is for the first of its name
                Recorder(plan, FRAMES / chapter.stem / str(number)).record()
            except Exception as error:
                error.add_note(f"This was {name} in {chapter.name}. Its steps are in {STEPS}.")
                raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: the whole book")
    chapters = parser.parse_args().notebooks
    if not chapters:
        shutil.rmtree(FRAMES, ignore_errors=True)
        chapters = sorted(ROOT.glob("notebooks/*.ipynb"))
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 4, len(chapters))) as pool:
        list(pool.map(record, chapters))


if __name__ == "__main__":
    main()
