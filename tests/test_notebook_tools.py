"""`make notebooks` and nbval, as this project sets them up, tried on small notebooks."""

import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from run_notebooks import WIDGET_VIEW, main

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
from droplab.plumbing import progress
progress.DELAY_SECONDS = -1
print(sum(progress.track(range(4), "adding")))
"""
RANDOM_HTML = """
import xarray
xarray.DataArray([1, 2])
"""


@pytest.fixture(scope="module")
def folder(pytestconfig, tmp_path_factory):
    """A folder that has this project's test configuration, and tests that pass or are skipped."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(pytestconfig.rootpath / name, folder)
    shutil.copytree(pytestconfig.rootpath / "scripts", folder / "scripts")
    (folder / "passes.py").write_text("def test_it(): assert True")
    (folder / "one.py").write_text("import pytest\ndef test_it(): pytest.skip('no absent_tool')")
    (folder / "module.py").write_text("import pytest\npytest.importorskip('absent_library')")
    return folder


def run_pytest(folder, *arguments):
    # With plain assertions it starts in half the time.
    command = [sys.executable, "-m", "pytest", "--assert=plain", *arguments]
    environment = os.environ | {"PYTEST_ADDOPTS": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def write(path, *sources, outputs=()):
    cells = [new_code_cell(source, execution_count=1, outputs=list(outputs)) for source in sources]
    nbformat.write(new_notebook(cells=cells), path)
    return path


@pytest.fixture(scope="module")
def saved(folder):
    path = write(folder / "saved.ipynb", EXPLORER, PROGRESS_BAR, RANDOM_HTML, "object();")
    main([str(path)])
    return path


def test_a_run_saves_pictures_and_results_but_nothing_live(saved):
    explorer, bar, *_ = nbformat.read(saved, as_version=4).cells
    assert explorer.outputs[0].data == {"image/png": "AAAA", "text/plain": "An explorer"}
    assert bar.outputs == [new_output("stream", text="6\n")]
    for trace in (WIDGET_VIEW, '"widgets"', '"execution"', '"version"'):
        assert trace not in saved.read_text(encoding="utf-8")


def test_a_failed_run_leaves_the_notebook_as_it_was(tmp_path, capsys):
    path = write(tmp_path / "chapter.ipynb", "print(1)", "assert 1 == 2, 'a false claim'")
    before = path.read_bytes()
    with pytest.raises(SystemExit, match="left unchanged: chapter.ipynb"):
        main([str(path)])
    assert "a false claim" in capsys.readouterr().err
    assert path.read_bytes() == before


def test_nbval_passes_a_saved_run_and_fails_a_raising_callback_and_a_wrong_result(folder, saved):
    slider = EXPLORER.replace("Explorer([slider])", "")
    raises = write(folder / "raises.ipynb", slider, "slider.value = 2", "slider.value = 0")
    quarter = [new_output("stream", text="0.25\n")]
    differs = write(folder / "differs.ipynb", "print(1 / 4)", "print(1 / 5)", outputs=quarter)
    report = run_pytest(folder, saved, raises, differs, "one.py", "--no-skips").stdout
    assert "2 failed, 7 passed, 1 skipped" in report and "something was skipped" in report
    assert re.findall(r"FAILED (\S+ \d)", report) == [
        "raises.ipynb::Cell 2",
        "differs.ipynb::Cell 1",
    ]
    assert "ZeroDivisionError" in report
    assert "Cell 1: Cell outputs differ" in report


def test_skips_are_reported_and_pass(folder):
    result = run_pytest(folder, "passes.py", "one.py", "module.py")
    assert result.returncode == 0
    assert "absent_tool" in result.stdout and "absent_library" in result.stdout


def test_a_skipped_module_fails_the_run_with_no_skips(folder):
    result = run_pytest(folder, "passes.py", "module.py", "--no-skips", "--numprocesses=1")
    assert result.returncode == 1
    assert "something was skipped" in result.stdout
