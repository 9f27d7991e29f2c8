"""The book's chapters as cells, and a way to run them as a reader would, without a kernel."""

import ast
import contextlib
import io
import re
import tomllib
from pathlib import Path

import nbformat
from run_notebooks import BOOK

from droplab.plots.style import BookFigure
from droplab.widgets import Explorer, Playground

TRIALS = Path(__file__).parents[1] / "book/chapters"
SETTING = "# The setting."
HINT = "<details><summary>Hint</summary>"
WRITTEN_SOLUTION = "<details><summary>Solution</summary>"
CODED_SOLUTION = "# Solution in code"
MARKING = "# Marking"
EXERCISE = re.compile(r"(?m)^\*\*\d+\. ")


class Chapter:
    def __init__(self, path):
        self.name = path.stem
        self.number = int(self.name[:2])
        self.cells = nbformat.read(path, as_version=4).cells
        self.code = [cell for cell in self.cells if cell.cell_type == "code"]

    @property
    def trials(self):
        """Other settings to type into it, and likely mistakes to make in its exercises."""
        return tomllib.loads((TRIALS / f"{self.name[:2]}.toml").read_text(encoding="utf-8"))

    @property
    def setting_cell(self):
        (cell,) = [cell for cell in self.code if SETTING in cell.source]
        return cell

    def exercises(self):
        """The cells of each exercise, from its statement on."""
        first = next(i for i, cell in enumerate(self.cells) if "## Exercise" in cell.source)
        exercises = []
        for cell in self.cells[first:]:
            if cell.cell_type == "markdown" and EXERCISE.search(cell.source):
                exercises.append([])
            if exercises:
                exercises[-1].append(cell)
        return exercises


def chapters():
    return [Chapter(path) for path in sorted(BOOK.glob("*.ipynb"))]


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def typed_in(source, setting):
    """The cell with other values in its lines `name = value`."""
    for name, value in setting.items():
        source, count = re.subn(rf"(?m)^{name} = .*$", f"{name} = {value!r}", source)
        assert count == 1, f"the setting has no line of its own for {name}"
    return source


def run_cell(source, names):
    """Run a cell among these names. Returns what it printed, followed by what it shows."""
    statements = ast.parse(source).body
    shows_a_value = isinstance(statements[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = statements.pop() if shows_a_value else ast.Expr(ast.Constant(None))
    label = f"<cell: {source.splitlines()[0]}>"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(ast.Module(statements, []), label, "exec"), names)
        expression = ast.fix_missing_locations(ast.Expression(last.value))
        value = eval(compile(expression, label, "eval"), names)
    return printed.getvalue() + _shown(value)


def _shown(value):
    if value is None:
        return ""
    if isinstance(value, BookFigure):
        value.draw_without_rendering()
        limits = [(ax.get_xlim(), ax.get_ylim()) for ax in value.axes]
        value.release()
        return f"a figure over {limits}"
    if isinstance(value, Explorer | Playground):
        return type(value).__name__
    return re.sub(r" at 0x\w+", "", repr(value))
