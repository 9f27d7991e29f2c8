"""The `droplab` command, from the checkout and from a built wheel."""

import os
import re
import subprocess
import sys

import nbformat
import pytest
from chapters import HINT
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
    for module in [*source.rglob("*.py"), *source.rglob("*.js"), source / "py.typed"]:
        assert (installed / module.relative_to(source)).is_file()
    assert (tmp_path / "site/droplab_server.py").is_file()
    assert (tmp_path / "site/etc/jupyter/jupyter_server_config.d/droplab.json").is_file()

    # Marked, so that a copy taken from the checkout cannot pass.
    (installed / "notebooks" / FIRST).write_bytes(b"from the wheel")
    (command,) = [*tmp_path.glob("site/bin/droplab"), *tmp_path.glob("site/*/droplab.exe")]
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    subprocess.run([command, "--no-launch"], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "droplab-book") == book | {FIRST: b"from the wheel"}


@pytest.fixture(scope="module")
def unsolved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unsolved")
    main([str(folder), "--no-solutions", "--no-launch"])
    return folder


@pytest.mark.parametrize("path", sorted(BOOK.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_edition_for_a_class_lacks_the_solutions_and_nothing_else(path, unsolved):
    whole, edition = (nbformat.read(file, 4) for file in (path, unsolved / path.name))
    nbformat.validate(edition)
    assert edition.cells == [cell for cell in whole.cells if cell in edition.cells]
    text = "\n".join(cell.source for cell in edition.cells)
    assert re.findall(r"(?im)(?:<summary>|^#+|^\*\*)\W*(?:solution|answer)\b.*", text) == []
    written = [c.source for c in whole.cells if c.cell_type != "code" and c not in edition.cells]
    assert written
    assert [source for source in written if source.partition("</details>")[2].strip()] == []
    hints = [cell for cell in whole.cells if cell.source.startswith(HINT)]
    assert hints and all(hint in edition.cells for hint in hints)


def test_a_folder_with_solutions_is_not_passed_off_as_one_without(book, tmp_path):
    last = max(book)
    (tmp_path / last).write_bytes(book[last])
    with pytest.raises(SystemExit, match="has solutions.*Name a new folder"):
        main([str(tmp_path), "--no-solutions", "--no-launch"])
    assert contents(tmp_path) == {last: book[last]}


@pytest.mark.parametrize("flags", [[], ["--no-solutions"]])
def test_the_edition_for_a_class_opens_again_unchanged(flags, unsolved, capsys):
    before = contents(unsolved)
    main([str(unsolved), *flags, "--no-launch"])
    assert contents(unsolved) == before
    assert capsys.readouterr().out.count("which has no solutions") == (0 if flags else len(before))
