"""The ``droplab`` command: copy the book into a folder and open it in JupyterLab."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import droplab_server
from droplab.version import __version__

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the notebooks inside the package, and a checkout beside it.
_BOOK = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"
_FIRST_NOTEBOOK = "00-start-here.ipynb"
# How the cell of a written solution begins, and that of a coded one.
_SOLUTION = ("<details><summary>Solution</summary>", "# Solution in code")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command; ``argv`` defaults to the command line."""
    arguments = _parser().parse_args(argv)
    if not (_BOOK / _FIRST_NOTEBOOK).is_file():
        sys.exit(f"droplab: the book is missing from {_BOOK}. Install droplab again.")
    folder = Path(os.path.abspath(os.path.expanduser(arguments.folder)))
    try:
        _copy_book(folder, solutions=not arguments.no_solutions)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        sys.exit(
            f"droplab: cannot copy the book into {folder}: {cause}. "
            "Name a folder that you can write to, as in: droplab my-book"
        )
    if not arguments.no_launch:
        _launch(folder)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="droplab",
        description="Copy the book into FOLDER and open it in JupyterLab. "
        "A notebook that is already there is never overwritten.",
    )
    parser.add_argument(
        "folder", nargs="?", default="droplab-book", metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--no-launch", action="store_true", help="only copy the book")
    parser.add_argument(
        "--no-solutions", action="store_true", help="leave out the solutions to the exercises"
    )
    parser.add_argument("--version", action="version", version=f"droplab {__version__}")
    return parser


def _copy_book(folder: Path, solutions: bool) -> None:
    copies = {original: folder / original.name for original in sorted(_BOOK.glob("*.ipynb"))}
    # Or a folder that holds solutions could be handed to a class as one that does not.
    if not solutions and any(map(_has_solutions, copies.values())):
        sys.exit(
            f"droplab: the book in {folder} has solutions, and a notebook is never overwritten. "
            "Name a new folder, as in: droplab for-class --no-solutions"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for original, copy in copies.items():
        content = original.read_bytes() if solutions else without_solutions(original)
        if not os.path.lexists(copy):
            _write_whole(copy, content)
        elif not copy.is_file() or copy.read_bytes() != content:
            _say_kept(copy, solutions)
    print(f"The book is in {folder}", flush=True)


def _write_whole(path: Path, content: bytes) -> None:
    """A half-written notebook would pass for the reader's own from then on."""
    unfinished = path.with_name(f".{path.name}.part")
    unfinished.write_bytes(content)
    unfinished.replace(path)


def _say_kept(copy: Path, wants_solutions: bool) -> None:
    lack = ", which has no solutions" if wants_solutions and not _has_solutions(copy) else ""
    print(f"Kept your {copy.name}{lack}. For a fresh copy, rename it and run droplab again.")


def _has_solutions(path: Path) -> bool:
    return path.is_file() and any(start.encode() in path.read_bytes() for start in _SOLUTION)


def _is_solution(cell: dict) -> bool:
    return "".join(cell["source"]).startswith(_SOLUTION)


def without_solutions(path: Path) -> bytes:
    """A notebook's file, less the cells that hold solutions."""
    notebook = json.loads(path.read_bytes())
    notebook["cells"] = [cell for cell in notebook["cells"] if not _is_solution(cell)]
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def _launch(folder: Path) -> None:
    """Give way to JupyterLab, in a fresh Python that is rid of all that droplab has imported."""
    command = [
        sys.executable,
        "-P",  # or the script's folder would come before the standard library
        droplab_server.__file__,
        f"--ServerApp.root_dir={folder}",
        # As the default URL, the notebook also opens from the link that Jupyter prints.
        f"--LabApp.default_url=/lab/tree/{_FIRST_NOTEBOOK}",
    ]
    if sys.platform == "win32":  # where exec would hand the terminal back at once
        server = subprocess.Popen(command)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
        sys.exit(server.wait())
    if os.geteuid() == 0:  # as in most containers
        command.append("--allow-root")
    os.execv(sys.executable, command)
