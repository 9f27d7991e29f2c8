"""The choice of engine, optional libraries, progress bars and interrupts."""

import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import droplab as dl
from droplab.plumbing import progress
from droplab.simulation import engines
from droplab.simulation.numpy_engine import NumpyChains
from droplab.simulation.regression import Regression

PROBLEM = dl.examples.two_features()


def automatic_engine(problem, steps, seeds):
    return dl.simulate(problem, 0.8, 1e-4, [steps], seeds, chunks={"seed": 4096}).attrs["engine"]


def test_auto_compiles_only_where_it_pays():
    pytest.importorskip("numba")
    pytest.importorskip("dask")
    assert automatic_engine(PROBLEM, 1000, 1000) == "numpy"
    assert automatic_engine(PROBLEM, 1000, 10**6) == "numba"
    assert automatic_engine(PROBLEM, 10**7, 1) == "numba"
    assert automatic_engine(dl.examples.correlated(400, 300, 0.6), 1000, 10**5) == "numpy"


def test_small_runs_load_neither_numba_nor_dask_and_all_runs_work_without_them():
    script = """
import sys
sys.modules.update(dask=None, distributed=None)
import pytest
import droplab as dl
from droplab.simulation import engines

setting = dl.examples.two_features(), 0.8, 0.1, 200, 300
dl.simulate(*setting)
assert "numba" not in sys.modules
sys.modules["numba"] = None
engines.COMPILE_SECONDS = 0
assert dl.simulate(*setting).attrs["engine"] == "numpy"
with pytest.raises(ValueError, match="extra 'fast'"):
    dl.simulate(*setting, engine="numba")
with pytest.raises(ValueError, match="extra 'cluster'"):
    dl.simulate(*setting, chunks={"seed": 64})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_old_numba_is_passed_over_or_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(__version__="0.60.0rc1"))
    monkeypatch.setattr(engines, "COMPILE_SECONDS", 0)
    assert dl.simulate(PROBLEM, 0.8, 0.1, 200, 300).attrs["engine"] == "numpy"
    with pytest.raises(ValueError, match="0.61 or newer, but 0.60.0rc1 is installed"):
        dl.simulate(PROBLEM, 0.8, 0.1, 200, 300, engine="numba")


@pytest.mark.parametrize(
    ("variable", "value"),
    [("NUMBA_DISABLE_JIT", "1"), ("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")],
)
def test_numpy_runs_where_numba_cannot_compile_or_cache(variable, value):
    pytest.importorskip("numba")
    script = """
import droplab as dl
dl.simulation.engines.COMPILE_SECONDS = 0
print(dl.simulate(dl.examples.two_features(), 0.8, 0.1, 200, 300).engine)
"""
    environment = os.environ | {variable: value, "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert done.stdout == "numpy\n", done.stderr


def test_without_a_kernel_numpy_runs_the_chains_and_says_so():
    pytest.importorskip("numba")
    with pytest.warns(UserWarning, match="Bernoulli masks and whole batches only"):
        run = dl.simulate(PROBLEM, 0.8, 0.1, 5, 3, masks=stats.norm(), engine="numba")
    assert run.identical(dl.simulate(PROBLEM, 0.8, 0.1, 5, 3, masks=stats.norm(), engine="numpy"))


@pytest.mark.parametrize("wanted", [True, False])
def test_a_slow_run_shows_a_bar_unless_silenced(monkeypatch, capsys, engine, wanted):
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    dl.simulate(PROBLEM, 0.8, 0.1, 500, 600, engine=engine, progress=wanted)
    assert ("simulating" in capsys.readouterr().err) == wanted


def test_an_interrupt_ends_an_endless_run_and_its_threads(monkeypatch, request, scheme, engine):
    # A process started in the background inherits an order to ignore interrupts.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    monkeypatch.setattr(NumpyChains, "work_per_thread", 1)
    monkeypatch.setattr(NumpyChains, "threads", 2)

    def interrupt(self, amount):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(progress.Progress, "advance", interrupt)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        dl.simulate(PROBLEM, 0.8, 0.1, [10**15], 2000, scheme=scheme, engine=engine)
    assert set(threading.enumerate()) <= before


def test_with_y_observed_shared_masks_hold_nothing_of_length_n():
    regression = Regression(dl.examples.correlated(5000, 3, 0.6, observed=True), needs_rows=False)
    assert max(np.size(value) for value in vars(regression).values()) <= 12
