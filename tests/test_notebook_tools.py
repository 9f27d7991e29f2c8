"""`make notebooks` and nbval, as this project sets them up, tried on small notebooks."""

import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from run_notebooks import WIDGET_VIEW

EXPLORER = """
import ipywidgets

class Explorer(ipywidgets.VBox):
    def _repr_mimebundle_(self, **kwargs):
        live = super()._repr_mimebundle_(**kwargs)
        return live | {"image/png": "AAAA", "text/plain": "An explorer"}

slider = ipywidgets.IntSlider(value=1)
slider.observe(lambda change: 1 / change.new, "value")
Explorer([slider])
"""
PROGRESS_BAR = """
from droplab import progress
progress.DELAY_SECONDS = -1
print(sum(progress.track(range(4), "adding")))
"""
RANDOM_HTML = """
import xarray
xarray.DataArray([1, 2])
"""


@pytest.fixture
def python(pytestconfig, tmp_path):
    """Run Python in a folder that has this project's test configuration and nothing else."""
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    shutil.copytree(pytestconfig.rootpath / "scripts", tmp_path / "scripts")

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture(autouse=True)
def no_inherited_options(monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)


def write(path, *sources):
    cells = [new_code_cell(source, execution_count=1) for source in sources]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def test_a_run_saves_pictures_and_results_but_nothing_live_and_passes_nbval(python, tmp_path):
    path = write(tmp_path / "chapter.ipynb", EXPLORER, PROGRESS_BAR, RANDOM_HTML, "object();")
    assert python("scripts/run_notebooks.py", path).returncode == 0

    notebook = nbformat.read(path, as_version=4)
    explorer, bar, *_ = notebook.cells
    assert explorer.outputs[0].data == {"image/png": "AAAA", "text/plain": "An explorer"}
    assert bar.outputs == [new_output("stream", text="6\n")]
    for trace in (WIDGET_VIEW, '"widgets"', '"execution"', '"version"'):
        assert trace not in path.read_text(encoding="utf-8")

    checked = python("-m", "pytest", path)
    assert checked.returncode == 0, checked.stdout
    assert "4 passed" in checked.stdout


def test_a_failed_run_leaves_the_notebook_as_it_was(python, tmp_path):
    path = write(tmp_path / "chapter.ipynb", "print(1)", "assert 1 == 2, 'a false claim'")
    before = path.read_bytes()
    result = python("scripts/run_notebooks.py", path)
    assert result.returncode == 1
    assert "a false claim" in result.stderr
    assert path.read_bytes() == before


def test_nbval_fails_when_a_widget_callback_raises(python, tmp_path):
    slider = EXPLORER.replace("Explorer([slider])", "")
    path = write(tmp_path / "chapter.ipynb", slider, "slider.value = 2", "slider.value = 0")
    result = python("-m", "pytest", path)
    assert "1 failed, 2 passed" in result.stdout
    assert "ZeroDivisionError" in result.stdout


def test_nbval_fails_when_a_printed_result_differs(python, tmp_path):
    saved = [new_output("stream", text="0.25\n")]
    cells = [new_code_cell(f"print(1 / {n})", execution_count=n, outputs=saved) for n in (4, 5)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "chapter.ipynb")
    result = python("-m", "pytest", "chapter.ipynb")
    assert "1 failed, 1 passed" in result.stdout
    assert "Cell 1: Cell outputs differ" in result.stdout


@pytest.mark.parametrize(
    "source",
    [
        "import pytest\ndef test_it(): pytest.skip('no absent_library')",
        "import pytest\npytest.importorskip('absent_library')",
    ],
    ids=["one test", "a whole module"],
)
def test_a_skip_is_reported_and_fails_the_run_only_with_no_skips(python, tmp_path, source):
    (tmp_path / "test_skips.py").write_text(source)
    (tmp_path / "test_passes.py").write_text("def test_it(): assert True")
    command = ["-m", "pytest", "test_skips.py", "test_passes.py"]
    lenient = python(*command)
    assert lenient.returncode == 0
    assert "absent_library" in lenient.stdout
    assert python(*command, "--no-skips").returncode == 1
