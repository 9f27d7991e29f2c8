"""The `droplab` command, from the checkout and from a built wheel."""

import json
import os
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from run_notebooks import BOOK

from droplab.cli import main

FIRST = "00-start-here.ipynb"


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


@pytest.fixture
def book():
    notebooks = contents(BOOK, "*.ipynb")
    assert FIRST in notebooks
    return notebooks


@pytest.mark.parametrize("given", [[], ["my notes/Übung 1"], ["~/book"]])
def test_it_copies_the_book(given, book, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path))
    main([*given, "--no-launch"])
    folder = tmp_path / (given[0].removeprefix("~/") if given else "droplab-book")
    assert contents(folder) == book
    assert capsys.readouterr().out == f"The book is in {folder}\n"


def test_it_keeps_a_readers_files_and_fills_in_the_rest(book, tmp_path, capsys):
    own = {FIRST: b"my edits", "notes.txt": b"my notes"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    for _ in range(2):
        main([str(tmp_path), "--no-launch"])
        assert contents(tmp_path) == book | own
        kept = [line for line in capsys.readouterr().out.splitlines() if "Kept" in line]
        assert len(kept) == 1
        assert FIRST in kept[0]


@pytest.mark.parametrize("folder", ["thesis.tex", "thesis.tex/book"])
def test_a_file_in_the_way_is_named_and_left_alone(folder, tmp_path):
    (tmp_path / "thesis.tex").write_bytes(b"years of work")
    with pytest.raises(SystemExit, match=r"cannot copy the book into .*thesis\.tex.*Name a folder"):
        main([str(tmp_path / folder), "--no-launch"])
    assert contents(tmp_path) == {"thesis.tex": b"years of work"}


def test_a_wheel_built_from_the_sdist_carries_the_book(book, tmp_path):
    def python(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], cwd=tmp_path, check=True)

    python("build", "--no-isolation", "--outdir", "dist", BOOK.parent)
    (wheel,) = tmp_path.glob("dist/*.whl")
    python("pip", "install", "--no-index", "--no-deps", "--target", "site", wheel)
    installed = tmp_path / "site/droplab"
    assert contents(installed / "notebooks") == book
    source = BOOK.parent / "droplab"
    for module in [*source.rglob("*.py"), source / "py.typed"]:
        assert (installed / module.relative_to(source)).is_file()

    # Marked, so that a copy taken from the checkout cannot pass.
    (installed / "notebooks" / FIRST).write_bytes(b"from the wheel")
    (command,) = tmp_path.glob("site/*/droplab*")
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    subprocess.run([command, "--no-launch"], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "droplab-book") == book | {FIRST: b"from the wheel"}


@pytest.fixture
def server(tmp_path):
    """The address and token of `python -m droplab`, run with no environment activated."""
    settings = {
        "ServerApp": {"ip": "127.0.0.1", "port": 0},
        "LabApp": {"open_browser": False, "news_url": None, "extension_manager": "readonly"},
    }
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(settings))
    environment = os.environ | {
        "PATH": os.defpath,
        "JUPYTER_CONFIG_DIR": str(tmp_path),
        "JUPYTER_RUNTIME_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "droplab", "my book"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        try:
            deadline = time.monotonic() + 120
            # Jupyter writes this page once its record is complete.
            while not any(tmp_path.glob("jpserver-*-open.html")):
                assert process.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(0.1)
            (record,) = tmp_path.glob("jpserver-*.json")
            yield json.loads(record.read_text())
        finally:
            process.terminate()


def test_it_serves_the_first_notebook_and_asks_for_a_token(server):
    fetch = build_opener(ProxyHandler({})).open
    url, token = server["url"], server["token"]
    assert token
    with pytest.raises(HTTPError, match="403"):
        fetch(f"{url}api/contents/{FIRST}")
    with fetch(f"{url}api/contents/{FIRST}?token={token}") as reply:
        assert json.load(reply)["type"] == "notebook"
    with fetch(f"{url}?token={token}") as reply:
        assert reply.url.startswith(f"{url}lab/tree/{FIRST}")
