"""One browser and one `droplab` server for all the tests that a process runs."""

from contextlib import contextmanager

import lab
import pytest


@pytest.fixture(scope="session")
def browser():
    try:
        with lab.chromium() as browser:
            yield browser
    except lab.NoBrowser as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def served_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("book")


@pytest.fixture(scope="session")
def server(served_folder):
    with lab.jupyter_lab(served_folder) as server:
        yield server


@pytest.fixture(scope="session")
def open_notebook(browser, server, served_folder):
    """Open a chapter by its file name or, given cells' sources too, a new notebook and a kernel."""

    idle = []

    @contextmanager
    def open_notebook(name, *sources, width=1000, kills_kernel=False):
        if sources:
            lab.write_notebook(served_folder / name, *sources)
        page = idle.pop() if idle else lab.workspace(browser, server)
        with lab.opened(page, name, width, kernel=bool(sources)):
            yield page
        if kills_kernel:  # which leaves the page unfit for the next test
            page.close()
        else:
            idle.append(page)

    return open_notebook
