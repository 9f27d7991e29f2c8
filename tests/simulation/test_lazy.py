import os
import subprocess
import sys
import time
import traceback

import numpy as np
import psutil
import pytest
import xarray as xr
from scipy import stats

import droplab as dl
from droplab.plumbing import memory

pytest.importorskip("dask")
MODEL = dl.examples.correlated(7, 3, 0.6)
SETTING = MODEL, [0.3, 0.6, 0.8], [0.01, 0.03, 1e200], [20, 0, 7], 150


def assert_same(first, second):
    xr.testing.assert_allclose(first, second, rtol=1e-11, atol=1e-13)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("chunks", [{"seed": 50}, {"p": 2, "alpha": 1, "seed": -1}, {}])
def test_chunks_change_nothing(scheme, engine, chunks):
    options = {"scheme": scheme, "keep_masks": True, "average": True}
    lazy = dl.simulate(*SETTING, chunks=chunks, engine=engine, **options)
    assert all(variable.chunks for variable in lazy.values())
    assert_same(lazy.compute(), dl.simulate(*SETTING, **options))


@pytest.mark.parametrize("batch", [3, [2, 5]])
def test_chunks_change_nothing_with_an_optimiser(batch):
    sgd = dl.SGD(batch, [0, 0.5], [0.1, 0], lambda k: 1 / (1 + k), "epochs")
    options = {"scheme": "per_row", "optimizer": sgd, "masks": stats.t(8), "keep_masks": batch == 3}
    setting = MODEL, [0.3, 0.8], 0.01, [9, 0, 4], 70
    lazy = dl.simulate(*setting, chunks={"seed": 64, "p": 1, "momentum": 1}, **options)
    assert lazy.beta.chunksizes["momentum"] == lazy.beta.chunksizes["weight_decay"] == (1, 1)
    assert_same(lazy.compute(), dl.simulate(*setting, **options))


def test_ctrl_c_stops_the_chunks_and_lets_python_exit():
    script = """
import _thread, signal, sys, threading, time, traceback
import dask.callbacks
import droplab as dl

def is_simulating():
    stacks = map(traceback.extract_stack, sys._current_frames().values())
    return any(frame.name == "_run_tile" for stack in stacks for frame in stack)

def interrupt():
    while not is_simulating():
        time.sleep(0.01)
    if sys.platform == "win32":  # no signal can be sent to a thread, but Dask's wait polls
        _thread.interrupt_main()
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
setting = dl.examples.two_features(), 0.8, 0.1
options = {"chunks": {"seed": 64}, "engine": "numpy"}
endless = dl.simulate(*setting, [10**12], 256, **options)
assert not dask.callbacks.Callback.active
threading.Thread(target=interrupt).start()
try:
    endless.compute(num_workers=2)
except KeyboardInterrupt:
    print(dl.simulate(*setting, [3], 256, **options).compute(num_workers=2).sizes["seed"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "256\n", done.stderr


def test_a_lazy_sweep_keeps_the_schedule_and_the_law_of_its_call():
    law, lazy, eager = stats.gamma(2), [], []
    for shape in (2, 5):
        law.args = (shape,)
        options = {"optimizer": dl.SGD(schedule=lambda k: 1 / shape), "masks": law}  # noqa: B023
        lazy.append(dl.simulate(*SETTING, chunks={"seed": 64}, **options))
        options["masks"] = stats.gamma(shape)
        eager.append(dl.simulate(*SETTING, **options))
    for late, early in zip(lazy, eager, strict=True):
        assert_same(late.compute(), early)


def test_chunks_with_scalars_and_with_alpha_along_p():
    tied = xr.DataArray([0.01, 0.02], {"p": [0.3, 0.8]})
    for p, alpha in [(0.3, 0.01), ([0.3, 0.8], tied)]:
        lazy = dl.simulate(MODEL, p, alpha, 5, [90, 2, 70], chunks={"p": 1, "alpha": 4, "seed": 2})
        assert_same(lazy.compute(), dl.simulate(MODEL, p, alpha, 5, [90, 2, 70]))


def test_a_sweep_too_large_for_memory_runs_only_the_chunks_asked_for(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**9)
    with pytest.raises(ValueError, match="chunks="):
        dl.simulate(MODEL, 0.8, 0.01, 1000, 10**6)
    with pytest.raises(ValueError, match="smaller chunks"):
        dl.simulate(MODEL, 0.8, 0.01, 1000, 10**6, chunks={"seed": 10**5})
    lazy = dl.simulate(MODEL, 0.8, 0.01, 1000, 10**6, chunks={"seed": 512})
    assert_same(lazy.sel(seed=[777_777]).compute(), dl.simulate(MODEL, 0.8, 0.01, 1000, [777_777]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_compare_takes_a_lazy_run():
    exact = dl.moments(*SETTING[:-1])
    lazy = dl.compare(dl.simulate(*SETTING, chunks={"seed": 64}), exact)
    xr.testing.assert_allclose(lazy, dl.compare(dl.simulate(*SETTING), exact))


def test_to_zarr(tmp_path):
    pytest.importorskip("zarr")
    dl.simulate(*SETTING, chunks={"seed": 64}).to_zarr(tmp_path / "run.zarr", consolidated=False)
    with xr.open_zarr(tmp_path / "run.zarr", consolidated=False) as stored:
        assert_same(stored.compute(), dl.simulate(*SETTING))


def test_a_cluster_survives_a_lost_worker_and_drops_cancelled_work():
    distributed = pytest.importorskip("distributed")
    setting = MODEL, 0.8, 0.02, [10, 2000], 64 * 12
    options = {"optimizer": dl.SGD(schedule=lambda k: 1 / (1 + k % 3)), "engine": "numpy"}

    def is_simulating():
        stacks = map(traceback.extract_stack, sys._current_frames().values())
        return any(frame.name == "_run_tile" for stack in stacks for frame in stack)

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip
    with cluster, distributed.Client(cluster) as client:
        endless = dl.simulate(
            *setting[:3], [10**12], 64, chunks={}, engine="numpy"
        ).sq_error.persist()
        while not any(client.run(is_simulating).values()):
            time.sleep(0.05)
        client.cancel(distributed.futures_of(endless))
        deadline = time.monotonic() + 60
        while any(client.run(is_simulating).values()):
            assert time.monotonic() < deadline
            time.sleep(0.05)

        pids = client.run(os.getpid)
        lazy = dl.simulate(*setting, chunks={"seed": 64}, **options).sq_error.persist()
        tasks = distributed.futures_of(lazy)
        first = next(distributed.as_completed(tasks))
        holder = client.who_has([first])[first.key][0]
        assert not all(task.done() for task in tasks)
        psutil.Process(pids[holder]).kill()
        while holder in client.nthreads():  # until the scheduler has noticed
            time.sleep(0.05)
        mean = lazy.mean("seed").compute()
    expected = dl.simulate(*setting, **options).sq_error.mean("seed")
    np.testing.assert_allclose(mean, expected, rtol=1e-12)
