"""Time and memory of loading a CSV, beside pandas, and the cost of the theory afterwards.

With --quick, only the two smaller files are timed.
"""

import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import droplab as dl
from droplab.plumbing.progress import reporting

ROWS, COLUMNS = 10**6, 50


def write(path: Path, block: np.ndarray, repeats: int, decimals: int = 6) -> None:
    text = "".join(",".join(f"{value:.{decimals}f}" for value in row) + "\n" for row in block)
    with path.open("w") as file:
        file.write(",".join([*(f"x{j}" for j in range(1, block.shape[1])), "y"]) + "\n")
        file.writelines([text] * repeats)


def cost_since(started: float) -> tuple[float, float]:
    """Seconds, and this process's peak memory in GB."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def with_pandas(large: Path) -> tuple[float, float]:
    started = time.perf_counter()
    pd.read_csv(large)
    return cost_since(started)


def limit_seconds(problem: dl.Problem) -> float:
    return timeit.timeit(lambda: dl.limit(problem, 0.8, 0.5 / problem.n), number=1)


def with_droplab(large: Path, small: Path) -> tuple[float, ...]:
    started = time.perf_counter()
    with reporting(False):
        many = dl.Problem.from_table(large, "y")
    cost = cost_since(started)
    few = dl.Problem.from_table(small, "y")
    return *cost, *np.min([[limit_seconds(few), limit_seconds(many)] for _ in range(50)], axis=0)


def clean_file(rows: int, columns: int, decimals: int) -> None:
    """Processor time, the best of three, of everything that `from_table` does."""
    with tempfile.TemporaryDirectory() as folder, reporting(False):
        path = Path(folder, "clean.csv")
        write(path, np.random.default_rng(0).standard_normal((rows, columns)), 1, decimals)
        loaders = (lambda: pd.read_csv(path), lambda: dl.Problem.from_table(path, "y"))
        rounds = [
            [timeit.timeit(f, number=1, timer=time.process_time) for f in loaders] for _ in range(3)
        ]
    base, seconds = np.min(rounds, axis=0)
    print(
        f"{rows:,} × {columns} CSV with {decimals} decimals: from_table {seconds:.2f} s, "
        f"read_csv {base:.2f} s ({seconds / base:.1f}×, target 3×)"
    )


def large_file() -> None:
    # The same 1,000 rows over and over, so that both sizes pose the same problem to `limit`.
    block = np.random.default_rng(0).standard_normal((1000, COLUMNS))
    # Each loader gets a new process, so that its peak memory is its own.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write(small, block, 1)
        write(large, block, ROWS // len(block))
        print(f"{ROWS:,} × {COLUMNS} CSV of {large.stat().st_size / 1e9:.2f} GB")
        base_seconds, base_peak = pool.submit(with_pandas, large).result()
        seconds, peak, few, many = pool.submit(with_droplab, large, small).result()
    print(f"pandas.read_csv    {base_seconds:6.1f} s {base_peak:6.2f} GB at peak")
    print(f"Problem.from_table {seconds:6.1f} s {peak:6.2f} GB at peak")
    print(f"ratio              {seconds / base_seconds:6.1f} × {peak / base_peak:6.2f} ×")
    print(
        f"limit: {1e3 * few:.1f} ms on 1,000 rows, {1e3 * many:.1f} ms on {ROWS:,} "
        f"({many / few:.2f}×, target 1×)"
    )


if __name__ == "__main__":
    clean_file(200_000, 20, 6)
    clean_file(300_000, 12, 4)
    if "--quick" not in sys.argv:
        large_file()
