"""The ``droplab`` command: copy the book into a folder and open it in JupyterLab."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from droplab.version import __version__

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the notebooks inside the package, and a checkout beside it.
_BOOK = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"
_FIRST_NOTEBOOK = "00-start-here.ipynb"


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command; ``argv`` defaults to the command line."""
    arguments = _parser().parse_args(argv)
    if not (_BOOK / _FIRST_NOTEBOOK).is_file():
        sys.exit(f"droplab: the book is missing from {_BOOK}. Install droplab again.")
    folder = Path(os.path.abspath(os.path.expanduser(arguments.folder)))
    try:
        _copy_book(folder)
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
    parser.add_argument("--version", action="version", version=f"droplab {__version__}")
    return parser


def _copy_book(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for original in sorted(_BOOK.glob("*.ipynb")):
        copy, content = folder / original.name, original.read_bytes()
        if not os.path.lexists(copy):
            # A half-written notebook would pass for the reader's own from then on.
            unfinished = folder / f".{original.name}.part"
            unfinished.write_bytes(content)
            unfinished.replace(copy)
        elif not copy.is_file() or copy.read_bytes() != content:
            print(f"Kept your {copy.name}. For a fresh copy, rename it and run droplab again.")
    print(f"The book is in {folder}", flush=True)


def _launch(folder: Path) -> None:
    from jupyterlab.labapp import LabApp

    # As the default URL, the notebook also opens from the link that Jupyter prints.
    options = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{_FIRST_NOTEBOOK}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in most containers
        options.append("--allow-root")
    LabApp.launch_instance(options)
