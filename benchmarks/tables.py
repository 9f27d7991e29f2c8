"""Time and memory of loading a 10^6 × 50 CSV, and the cost of the theory afterwards."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import droplab as dl

ROWS, COLUMNS = 10**6, 50
LOADERS = {
    "pandas.read_csv": "pd.read_csv(path)",
    "Problem.from_table": "dl.Problem.from_table(path, 'y')",
}
# Each loader gets its own process, so that its peak memory is its own.
MEASURE = """
import resource, sys, time, pandas as pd, droplab as dl
path, started = sys.argv[1], time.perf_counter()
{}
unit = 1 if sys.platform == "darwin" else 1024
peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - started, peak / 1e9)
"""


def write(path: Path, block: np.ndarray, repeats: int) -> None:
    text = "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in block)
    with path.open("w") as file:
        file.write(",".join([*(f"x{j}" for j in range(1, COLUMNS)), "y"]) + "\n")
        file.writelines([text] * repeats)


def limit_seconds(problem: dl.Problem) -> float:
    return min(timeit.repeat(lambda: dl.limit(problem, 0.8, 0.5 / problem.n), number=1, repeat=30))


def main() -> None:
    # The same 1,000 rows over and over, so that both sizes pose the same problem to `limit`.
    block = np.random.default_rng(0).standard_normal((1000, COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write(small, block, 1)
        write(large, block, ROWS // len(block))
        print(f"{ROWS:,} × {COLUMNS} CSV of {large.stat().st_size / 1e9:.2f} GB")
        costs = []
        for name, call in LOADERS.items():
            command = [sys.executable, "-c", MEASURE.format(call), str(large)]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            seconds, peak = map(float, output.split())
            costs.append((seconds, peak))
            print(
                f"{name:20}{seconds:6.1f} s ({seconds / costs[0][0]:.1f}×)"
                f"{peak:7.2f} GB at peak ({peak / costs[0][1]:.1f}×)"
            )
        few, many = (limit_seconds(dl.Problem.from_table(path, "y")) for path in (small, large))
    print(
        f"limit: {1e3 * few:.1f} ms on 1,000 rows, {1e3 * many:.1f} ms on {ROWS:,} "
        f"({many / few:.2f}×, target 1×)"
    )


if __name__ == "__main__":
    main()
