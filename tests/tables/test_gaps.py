"""A table with gaps is one table."""

import numpy as np
import pytest
from table_files import as_csv, remedies, text, workbook

from droplab import Problem, tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COLUMNS = {
    "dose": lambda rng, n: rng.normal(50, 30, n).round(2),
    "count": lambda rng, n: rng.integers(0, 6, n),
    "year": lambda rng, n: rng.integers(1990, 2025, n),
    "id": lambda rng, n: np.arange(1, n + 1),
    "who": lambda rng, n: np.array([f"person {k}" for k in range(n)]),
    "day": lambda rng, n: (np.datetime64("2024-01-01") + np.arange(n)).astype(str),
    "degree": lambda rng, n: rng.choice(["high school", "bachelor", "graduate"], n),
    "brand": lambda rng, n: rng.choice(["Shell", "Esso", "BP"], n),
}
SAVED = {
    "commas": as_csv,
    "semicolons": lambda rows: text(as_csv(rows).getvalue().decode().replace(",", ";")),
    "tabs": lambda rows: text(as_csv(rows).getvalue().decode().replace(",", "\t")),
    "workbook": lambda rows: workbook(data=rows),
}


def clean_table(rng):
    """A header and rows. One table in four has years for names."""
    n = rng.choice([4, 10, 40])
    if rng.random() < 0.25:
        years = rng.choice(range(2000, 2025), rng.integers(1, 5), replace=False)
        columns = {"who": COLUMNS["who"](rng, n)}
        columns |= {str(year): rng.integers(0, 99, n) + 0.5 for year in years}
    else:
        kinds = rng.choice(list(COLUMNS), rng.integers(1, 6), replace=False)
        columns = {str(kind): COLUMNS[kind](rng, n) for kind in kinds}
        columns["y"] = rng.normal(size=n).round(2)
    names = rng.permutation(list(columns)).tolist()
    return names, [[columns[name][k].item() for name in names] for k in range(n)]


def with_gaps(rows, rng):
    """Any cells may go, but for those of one row."""
    spared = rng.integers(len(rows))
    chances = rng.choice([0, 0.3, 0.8, 1], len(rows), p=rng.dirichlet([1, 1, 1, 1]))
    chances[spared] = 0
    return [
        ["" if rng.random() < chance else cell for cell in row]
        for row, chance in zip(rows, chances, strict=True)
    ]


@pytest.mark.parametrize("save", SAVED)
def test_every_complete_row_survives_under_the_same_header(save):
    for seed in range(60):
        rng = np.random.default_rng([list(SAVED).index(save), seed])
        names, rows = clean_table(rng)
        rows = with_gaps(rows, rng)
        frame = tables.read(SAVED[save]([names, *rows]))
        assert list(frame) == names, seed
        assert frame.dropna().to_numpy().tolist() == [row for row in rows if "" not in row], seed


@pytest.mark.parametrize("save", SAVED)
def test_rows_whose_number_columns_are_empty_are_observations(save):
    rows = [["hours", "y", "degree", "grass"], [2, 3, "bachelor", ""], [4, 6, "bachelor", "legal"]]
    wordy = [["", "", "high school", ""], ["", "", "graduate", "not legal"]]
    rows += [*wordy, [1, 5, "graduate", "legal"], [""] * 4, *wordy]
    frame = tables.read(SAVED[save](rows))
    assert frame.index.tolist() == [2, 3, 4, 5, 6, 8, 9] and tables.notes(frame) == []


@pytest.mark.parametrize("save", SAVED)
def test_a_row_that_holds_only_its_year(save):
    rows = [["year", "x", "y"], [2018, 1.5, 2], ["", "", ""], [2020, "", ""], [2021, 4.5, 7]]
    assert tables.read(SAVED[save](rows)).year.tolist() == [2018, 2020, 2021]


@pytest.mark.parametrize("save", SAVED)
def test_years_stay_the_header_above_an_empty_row(save):
    rows = [["land", 2019, 2020, 2021], ["A", 1.5, 2.5, 3.5], ["B", "", "", ""]]
    rows += [[land, k + 0.5, k * k + 0.5, 9.25] for k, land in enumerate("CDE")]
    frame = tables.read(SAVED[save](rows))
    assert list(frame) == ["land", "2019", "2020", "2021"] and "".join(frame.land) == "ABCDE"


@pytest.mark.parametrize("gap", ["", "NA"])
@pytest.mark.parametrize("names", [["x", "y"], ["2019", "2020"]])
def test_the_first_number_may_come_late(gap, names):
    rows = [[f"plot {k}", gap, gap] for k in range(400)] + [["a", 1.5, 2], ["b", 2.5, 7]]
    frame = tables.read(as_csv([["where", *names], *rows]))
    assert list(frame) == ["where", *names] and len(frame) == 402 and len(frame.dropna()) == 2


def test_columns_that_start_late_keep_their_rows():
    rows = [["who", "old", "x", "y"], *([f"p{k}", k % 7, "", ""] for k in range(300))]
    rows += [["Al", "", "", ""], ["Bo", "", 1, 2], ["Cy", "", 3, 7], ["Di", "", 4, 4]]
    assert Problem.from_table(as_csv(rows), "y", features="x", missing="drop").n == 3


def test_an_open_ended_level_alone_in_its_row_is_no_title():
    rows = [["age", "y"], ["50-", 1], ["60+", 2], ["55-", 4], ["", ""], ["60+", ""], ["50-", 3]]
    assert len(tables.read(as_csv(rows))) == 5


def test_a_few_numbers_among_gaps_prove_no_total():
    rows = [["who", "x", "y"], ["a", 1, 2], *([who, "", ""] for who in "bcd"), ["e", 2, 3]]
    assert len(tables.read(as_csv([*rows, ["f", 3, 5]]))) == 6


@pytest.mark.parametrize("save", SAVED)
def test_a_second_table_is_still_refused_among_gaps(save):
    table = [["who", "x", "y"], ["Al", 1, 2], ["Bo", "", ""], ["Cy", 3, 5]]
    with pytest.raises(ValueError, match="second table starts on line 6 ") as caught:
        tables.read(SAVED[save]([*table, [""] * 3, ["Women", "", ""], *table]))
    assert remedies(caught.value) == [("header", 1), ("header", 7)]


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_a_column_that_is_constant_on_the_complete_rows_costs_none(missing):
    rows = [["flag", "x", "y"], [0, "", 1], *([1, k, k * k] for k in range(5)), ["", 7, 3]]
    if missing == "raise":
        with pytest.raises(ValueError, match="missing: 1 in 'x';.* 1 of 7 rows"):
            Problem.from_table(as_csv(rows), "y")
    else:
        problem = Problem.from_table(as_csv(rows), "y", missing="drop")
        assert problem.n == 6 and problem.features == ("x",)


def test_a_column_that_varies_on_the_rows_won_back_is_a_feature():
    rows = [["flag", "z", "x", "y"], [0, 0, "", 1], *([1, 0, k, k * k] for k in range(5))]
    problem = Problem.from_table(as_csv([*rows, ["", 1, 7, 3]]), "y", missing="drop")
    assert problem.n == 6 and problem.features == ("z", "x")
