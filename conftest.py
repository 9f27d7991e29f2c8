"""What holds for every test: seeded properties, what nbval compares, and the skip policy."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from nbval.plugin import IPyNbCell
from run_notebooks import is_live_only

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if anything is skipped")


def pytest_xdist_setupnodes():
    """Processes that share the cores would only be slowed by threads of their own."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")


def pytest_collection_finish():
    """Figures make much garbage, and each search for it would walk every imported library."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_itemcollected(item):
    """Have nbval compare printed results only.

    HTML holds random ids, and whether a progress bar appears depends on the machine's speed.
    """
    if not isinstance(item, IPyNbCell):
        return
    compare = item.compare_outputs

    def compare_printed(fresh, saved):
        fresh = [output for output in fresh if not is_live_only(output)]
        if item.cell.source.rstrip().endswith(";"):  # hides the value in Jupyter, but not in nbval
            fresh = [output for output in fresh if output.output_type != "execute_result"]
        return compare(fresh, saved, (*item.parent.skip_compare, "text/html", "image/svg+xml"))

    item.compare_outputs = compare_printed


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # one of several processes; the first one judges
        return
    # The reporter's count includes whole modules skipped while they were being collected.
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: --no-skips is set, and something was skipped.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
