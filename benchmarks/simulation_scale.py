"""How the time and memory of `simulate` grow, and a sweep larger than the memory that it uses.

Run: python benchmarks/simulation_scale.py
"""

import multiprocessing
import resource
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from timing import report, seconds

import droplab as dl

PROBLEM = dl.examples.correlated(200, 10, 0.5, observed=True)
simulate = partial(dl.simulate, p=0.8, alpha=1e-3, progress=False)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(engine):
    def call(steps, seeds):
        return partial(simulate, PROBLEM, steps=steps, seeds=seeds, engine=engine)

    usual, longer, wider = call([1000], 4096), call([10_000], 4096), call([1000], 40_960)
    unit = seconds(usual, 5)
    report(f"{engine}: time at 10 times the steps", seconds(longer) / unit, "about 10")
    report(f"{engine}: time at 10 times the seeds", seconds(wider) / unit, "about 10")
    ratio = peak_bytes(longer) / peak_bytes(usual)
    report(f"{engine}: memory at 10 times the steps, keeping the last", ratio, "about 1")
    every_step = call(1000, 4096)
    ratio = peak_bytes(every_step) / every_step().nbytes
    report(f"{engine}: memory over the result's size, keeping every step", ratio, "about 1")


def long_tables(engine, sampling):
    """A whole epoch of the longer table, which is what "epochs" shuffles for."""
    sgd, steps = dl.SGD(batch=32, momentum=0.9, sampling=sampling), 10**5 // 32
    options = {"scheme": "per_row", "optimizer": sgd, "engine": engine}
    problems = [dl.examples.correlated(n, 10, 0.5, observed=True) for n in (10**3, 10**5)]
    short, long = (
        seconds(
            partial(simulate, problem, alpha=0.01 / problem.n, steps=[steps], seeds=256, **options)
        )
        for problem in problems
    )
    report(
        f"{engine}, batch 32, {sampling}: time at n = 100,000 over n = 1,000", long / short, "≤ 1.5"
    )


def large_sweep():
    run = simulate(PROBLEM, steps=1000, seeds=92_160, chunks={"seed": 512})
    taken = seconds(lambda: run.mean("seed").compute(num_workers=2), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return run.nbytes, peak * (1 if sys.platform == "darwin" else 1024), taken


def small_calls():
    for steps, seeds in (100, 30), (200, 300):
        call = partial(simulate, dl.examples.two_features(), steps=steps, seeds=seeds)
        report(f"d = 2, {seeds} seeds, all of {steps} steps: ms", 1e3 * seconds(call, 50))
    problems = [dl.examples.correlated(n, 10, 0.5, observed=True) for n in (100, 10**6)]
    few, many = (
        seconds(partial(simulate, problem, alpha=0.1 / problem.n, steps=[200], seeds=64), 20)
        for problem in problems
    )
    report("Y observed: time at n = 1,000,000 over n = 100", many / few, "about 1")


if __name__ == "__main__":
    # First, and in a new process, so that the peak is the sweep's own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        size, peak, taken = pool.submit(large_sweep).result()
    report(f"mean over seeds of {size / 1e9:.1f} GB, in {taken:.0f} s: peak GB", peak / 1e9, "< 1")
    growth("numpy")
    growth("numba")
    for engine in "numpy", "numba":
        for sampling in "subset", "replace", "epochs":
            long_tables(engine, sampling)
    small_calls()
