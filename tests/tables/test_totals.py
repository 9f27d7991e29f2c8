"""Rows that summarise others are left out, and rows that only resemble them stay."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import remedies, text

from droplab import Problem, tables


def sales(n=12, seed=0, digits=1):
    values = np.random.default_rng(seed).uniform(1, 30, (n, 3)).round(digits)
    frame = pd.DataFrame(values, columns=["price", "staff", "y"])
    return frame.assign(shop=[f"shop {k}" for k in range(n)])


def summary(frame, label, how="sum"):
    numbers = frame[["price", "staff", "y"]].agg(how).round(2)
    return pd.DataFrame([{**numbers, "shop": label}])


def assert_only(data, *parts):
    table = pd.concat(parts, ignore_index=True)
    for source in (table, text(table.to_csv(index=False))):
        frame = tables.read(source)
        assert frame.y.tolist() == data.y.tolist()
        assert ("a total, mean or the like" in str(tables.notes(frame))) == (len(table) > len(data))


@pytest.mark.parametrize(
    ("label", "n"),
    [("Total North", 4), ("Totals 2020", 40), ("Summe", 9), ("合計", 4), ("All", 5), (None, 900)],
)
def test_a_last_row_that_adds_up_the_others(label, n):
    data = sales(n)
    assert_only(data, data, summary(data, label))


@pytest.mark.parametrize(
    "rows",
    [
        [("Mean", "mean")],
        [("Moyenne", "mean")],
        [("Total", {"price": "mean", "staff": "sum", "y": "sum"})],
        [("Total", "sum"), ("Average", "mean")],
        [("Average", "mean"), ("Total", "sum")],
        [("Totals 2020", {"price": "mean", "staff": "mean", "y": "sum"})],
        [("Total sales", {"y": "sum"})],
        [("Min", "min"), ("Max", "max"), ("SD", "std"), ("Median", "median")],
    ],
    ids=str,
)
def test_other_statistics_at_the_end(rows):
    data = sales()
    assert_only(data, data, *(summary(data, label, how) for label, how in rows))


def test_a_total_beside_years_and_row_numbers():
    data = sales().assign(year=2020, number=range(1, 13))
    assert_only(data, data, summary(data, "Total North").assign(year=2020, number=13))
    assert_only(data, data, summary(data, "All").assign(number=13))


def with_subtotals(data, sizes):
    blocks = [data[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    return [part for block in blocks for part in (block, summary(block, "Subtotal"))]


DATA = sales()
IN_DOUBT = {
    "a total of more rows": ([DATA[:8], summary(DATA, "Total")], 8, "line 10 "),
    "a grand total": ([DATA[:8], summary(DATA, " Grand total:")], 8, "line 10 "),
    "a rating": ([DATA[:11], DATA[11:].assign(shop="Average")], 11, "line 13 "),
    "a lone maximum": ([DATA, summary(DATA, "Max", "max")], 12, "line 14 "),
    "a block of one": (with_subtotals(DATA, [5, 1, 6]), 12, "line 7 and 2 more"),
    "one column": ([part[["shop", "y"]] for part in with_subtotals(DATA, [5, 7])], 12, "line 7 "),
}


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("case", IN_DOUBT)
def test_rows_in_doubt_are_refused_and_both_remedies_work(case):
    parts, observations, line = IN_DOUBT[case]
    table = pd.concat(parts, ignore_index=True)
    table["kind"] = np.resize(["a", "b"], len(table))
    file = text(table.to_csv(index=False))
    with pytest.raises(ValueError, match=line) as caught:
        Problem.from_table(file, "y")
    assert remedies(caught.value) == [("totals", "keep"), ("totals", "drop")]
    for totals, n in (("keep", len(table)), ("drop", observations)):
        assert Problem.from_table(table, "y", totals=totals).n == n
        assert Problem.from_table(tables.read(file, totals=totals), "y").n == n


def test_totals_overrules_what_is_not_in_doubt_too():
    proved = pd.concat([DATA, summary(DATA, "Total")])
    assert remedies(*tables.notes(tables.read(proved))) == [("totals", "keep")]
    assert len(tables.read(proved, totals="keep")) == 13
    unproved = pd.concat([DATA[:4], summary(DATA, "Total north"), DATA[4:]])
    assert [len(tables.read(unproved, totals=totals)) for totals in (None, "drop")] == [13, 12]
    with pytest.raises(ValueError, match="totals=True is unknown"):
        tables.read(proved, totals=True)


def test_a_total_added_after_reading_is_found():
    frame = tables.read(DATA[["price", "y"]])
    frame.loc["Total"] = frame.sum()
    assert len(tables.read(frame)) == 12


@pytest.mark.parametrize(
    ("label", "sizes"), [("Subtotal", [4, 2, 6]), ("Subtotal", [700, 5]), ("小計", [5, 6])]
)
def test_subtotals(label, sizes):
    data = sales(sum(sizes))
    blocks = [data[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    parts = [part for block in blocks for part in (block, summary(block, label))]
    assert_only(data, *parts, summary(data, "Grand total"))


@pytest.mark.parametrize("digits", [0, 2])
@pytest.mark.parametrize("seed", range(2))
def test_a_brand_called_total_stays(seed, digits):
    data = sales(30, seed, digits).assign(shop=["Shell", "Esso", "Total"] * 10)
    assert_only(data, data)
    assert_only(data, data, summary(data, "Total"))


@pytest.mark.parametrize("last", ["Total Energies", "Totally", "Summer", "Max", "SD"])
def test_a_name_that_is_also_a_statistic_stays(last):
    data = sales()
    data.loc[11, "shop"] = last
    assert_only(data, data)


def test_an_experiments_centre_point_stays():
    corners = [[a, b, c] for a in (0.15, 0.35) for b in (1.25, 2.25) for c in (0.05, 0.45)]
    data = pd.DataFrame([*corners, [0.25, 1.75, 0.25]]).assign(y=sales(9).y)
    assert_only(data, data)


def test_rows_of_zeros_add_up_nothing():
    rows = [[0, 0, 0, y] for y in (1, 2, 4, 3, 10)] + [
        [k, 2 * k, 900, 7] for k in (1000, 3000, 4000)
    ]
    data = pd.DataFrame(rows, columns=[*"abcy"])
    assert_only(data, data)


OBSERVATIONS = {
    "sparse indicators": lambda rng, n, d: (rng.random((n, d)) < 0.05).astype(int),
    "counts with many zeros": lambda rng, n, d: rng.poisson(3, (n, d)) * (rng.random((n, d)) < 0.3),
    "repeated rows": lambda rng, n, d: rng.integers(0, 9, (3, d))[rng.integers(0, 3, n)],
    "doubling": lambda rng, n, d: np.outer(2.0 ** np.arange(n), rng.integers(1, 9, d)),
    "doubling sums": lambda rng, n, d: np.outer(2.0 ** np.r_[0, : n - 1], rng.integers(1, 9, d)),
    "geometric": lambda rng, n, d: rng.uniform(0.3, 3, d) ** np.arange(n)[:, None],
}


@pytest.mark.parametrize("kind", OBSERVATIONS)
@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), n=st.integers(3, 80), d=st.integers(2, 12), brand=st.booleans())
def test_no_table_of_observations_loses_a_row(kind, seed, n, d, brand):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(OBSERVATIONS[kind](rng, n, d)).add_prefix("x")
    if brand and n > 8:
        data["brand"] = rng.permutation(np.resize(["Shell", "Esso", "Total"], n))
    for source in (data, text(data.to_csv(index=False)), text(data.to_csv(sep="\t"))):
        np.testing.assert_allclose(tables.read(source).x1, data.x1)
