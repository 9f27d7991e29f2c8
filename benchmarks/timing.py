"""What the benchmarks share: a clock and a line of their tables."""

import timeit


def seconds(call, repeats=3):
    """The best of several calls."""
    return min(timeit.repeat(call, number=1, repeat=repeats))


def report(what, value, target=""):
    print(f"{what:<66}{value:>10.3g}   {target}", flush=True)
