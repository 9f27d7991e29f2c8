"""The server that `droplab` starts, for a reader who has a pre-save hook of their own."""

import json
import sys
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import lab
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from droplab.server import WIDGET_VIEW

FIRST = "00-start-here.ipynb"
OWN_CONFIGURATION = """
def sign(model, **_):
    if model["type"] == "notebook":
        model["content"]["metadata"]["signed_by"] = "my hook"

c.FileContentsManager.pre_save_hook = sign
"""
VIEW = {WIDGET_VIEW: {"model_id": "abc", "version_major": 2, "version_minor": 0}}
STILL = {"image/png": "AAAA", "text/plain": "<cloud explorer>"}
PROGRESS_BAR = VIEW | {"text/plain": "droplab: steps:  25%|##5       | 1/4"}
OTHER_PEOPLES = [
    VIEW | {"text/plain": "IntSlider(value=0)"},
    VIEW | {"text/plain": "steps:  25%|##5       | 1/4"},
    VIEW | {"text/plain": "Canvas(toolbar=Toolbar())", "image/png": "AAAA"},
    VIEW | {"text/plain": "VBox(children=(<cloud explorer>,))"},
    {"text/plain": "droplab: a reader's own words"},
]


def showing(*bundles):
    outputs = [new_output("display_data", data) for data in bundles]
    return new_notebook(cells=[new_markdown_cell("My note"), new_code_cell("x", outputs=outputs)])


def shown(notebook):
    note, cell = notebook["cells"]
    assert (note["source"], cell["source"]) == ("My note", "x")
    return [output["data"] for output in cell["outputs"]]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "JUPYTER_CONFIG_DIR").mkdir()
    (home / "JUPYTER_CONFIG_DIR/jupyter_server_config.py").write_text(OWN_CONFIGURATION)
    with lab.jupyter_lab(home, home, [sys.executable, "-m", "droplab", "my book"]) as (url, token):

        def fetch(path, model=None, token=token):
            body, method = (json.dumps(model).encode(), "PUT") if model else (None, "GET")
            request = Request(f"{url}{path}?token={token}", body, method=method)
            return build_opener(ProxyHandler({})).open(request)

        yield SimpleNamespace(fetch=fetch, url=url, folder=home / "my book")


def test_it_serves_the_first_notebook_and_asks_for_a_token(served):
    with pytest.raises(HTTPError, match="403"):
        served.fetch(f"api/contents/{FIRST}", token="")
    with served.fetch(f"api/contents/{FIRST}") as reply:
        assert json.load(reply)["type"] == "notebook"
    with served.fetch("") as reply:
        assert reply.url.startswith(f"{served.url}lab/tree/{FIRST}")


def test_saving_removes_only_droplabs_views_and_runs_the_readers_hook(served):
    notebook = showing(VIEW | STILL, PROGRESS_BAR, *OTHER_PEOPLES)
    state = notebook.metadata.widgets = {"application/vnd.jupyter.widget-state+json": {"state": {}}}
    served.fetch("api/contents/saved.ipynb", {"type": "notebook", "content": notebook}).close()
    saved = nbformat.read(served.folder / "saved.ipynb", 4)
    assert shown(saved) == [STILL, *OTHER_PEOPLES]
    assert saved.metadata == {"widgets": state, "signed_by": "my hook"}


def test_a_file_saved_with_dead_views_opens_without_them_and_is_not_rewritten(served):
    path = served.folder / "older.ipynb"
    nbformat.write(showing(VIEW | STILL, *OTHER_PEOPLES), path)
    before = path.read_bytes()
    with served.fetch("api/contents/older.ipynb") as reply:
        assert shown(json.load(reply)["content"]) == [STILL, *OTHER_PEOPLES]
    assert path.read_bytes() == before


def test_other_files_are_saved_as_they_are(served):
    model = {"type": "file", "format": "text", "content": "a,b\n"}
    served.fetch("api/contents/mine.csv", model).close()
    assert (served.folder / "mine.csv").read_text() == "a,b\n"
