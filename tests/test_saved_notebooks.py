"""The notebooks as saved, which is how a reader without a kernel meets them."""

import copy
import re
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from chapters import HINT
from run_notebooks import BOOK, strip

NOTEBOOKS = sorted(BOOK.glob("*.ipynb"))
ABSOLUTE_PATH = re.compile(
    r"(?<![\w./])/(?:home|Users|root|tmp|var|private|usr|opt|mnt|srv|work)/\S*|\b[A-Z]:\\+\w+\\"
)
LINK = re.compile(r"\]\(([^)\s]+)|(?:href|src)=\"([^\"]+)")
CODE_OR_MATHS = re.compile(r"(`+|\$+).*?\1", re.DOTALL)


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture
def notebook(path):
    return nbformat.read(path, as_version=4)


@pytest.fixture
def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_it_was_saved_by_make_notebooks(notebook):
    nbformat.validate(notebook)
    stripped = copy.deepcopy(notebook)
    strip(stripped)
    is_stripped = stripped == notebook
    assert is_stripped, "run `make notebooks`"
    # nbval compares nothing for a cell that was never run.
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run `make notebooks`"


def test_it_is_under_a_megabyte(path):
    assert path.stat().st_size < 1_000_000


def test_it_is_at_most_2600_words(notebook):
    """A chapter is for one sitting. Solutions count, and so does each spaced part of a formula."""
    texts = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    prose = [text for text in texts if not text.startswith(HINT)]
    assert len(" ".join(prose).split()) <= 2600


def test_it_shows_a_picture(outputs):
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_every_picture_is_described(outputs):
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert all(" " in picture.metadata["image/png"]["alt"] for picture in pictures)


def test_it_shows_no_error_or_warning(outputs):
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []


def test_it_holds_no_absolute_path(notebook, outputs):
    texts = [cell.source for cell in notebook.cells]
    for output in outputs:
        texts.append(output.get("text", ""))
        texts += [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
    assert ABSOLUTE_PATH.findall("\n".join(texts)) == []


def test_a_quoted_formula_stays_on_one_line(notebook):
    """JupyterLab would typeset the quotation's ">" on the next line as part of the formula."""
    lines = [line for cell in notebook.cells for line in cell.source.splitlines()]
    assert [line for line in lines if line.startswith(">") and line.count("$$") == 1] == []


def test_its_relative_links_lead_to_notebooks(notebook):
    """Only the notebooks travel in the wheel, so any other target would be missing there."""
    prose = [CODE_OR_MATHS.sub("", c.source) for c in notebook.cells if c.cell_type == "markdown"]
    links = [urlsplit(inline or html) for inline, html in LINK.findall("\n".join(prose))]
    targets = {BOOK / unquote(link.path) for link in links if link.path and not link.scheme}
    assert targets <= set(NOTEBOOKS)
