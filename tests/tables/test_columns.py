"""What becomes of each column."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from table_files import remedies, text, workbook

import droplab as dl
from droplab import Problem, tables

N = 12


@pytest.fixture
def frame():
    values = np.random.default_rng(0).integers(-500, 500, (N, 3)) / 64
    return pd.DataFrame(values, columns=["dose", "mass", "Effect size"])


def load(frame, **options):
    return Problem.from_table(frame, "Effect size", **options)


def fit(frame, p=0.8, **options):
    return dl.estimators(Problem.from_table(frame, "Effect size", **options), p)


@pytest.mark.parametrize("standardize", [True, False])
def test_least_squares_in_the_tables_units(frame, standardize):
    frame["site"] = ["north", "east ", "South"] * 4
    by_hand = np.column_stack(
        [frame.dose, frame.mass, frame.site == "north", frame.site == "South"]
    )
    expected = LinearRegression().fit(by_hand, frame["Effect size"])
    before, result = frame.copy(), fit(frame, 1, standardize=standardize)
    assert list(result.feature) == ["dose", "mass", "site=north", "site=South"]
    np.testing.assert_allclose(result.coef, expected.coef_)
    np.testing.assert_allclose(result.intercept, expected.intercept_)
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs


def test_centring_and_scaling(frame):
    frame["dose"] = frame.dose / 7 + 1e9
    table = load(frame)
    np.testing.assert_allclose(table.X.sum(axis=0), 0, atol=1e-14)
    np.testing.assert_allclose((table.X**2).sum(axis=0), N)
    assert load(frame, standardize=False).x_scale.tolist() == [1, 1]


def test_shifts_move_only_the_intercept(frame):
    plain, raised = fit(frame), fit(frame + [0, 0, 1000])
    np.testing.assert_allclose(fit(frame + [1e9, 0, 0]).coef, plain.coef, rtol=1e-12)
    np.testing.assert_allclose(raised.coef, plain.coef, rtol=1e-12)
    np.testing.assert_allclose(raised.intercept, plain.intercept + 1000)


def test_names_are_found_whatever_their_case_and_spacing(frame):
    table = Problem.from_table(frame, " effect\xa0 SIZE", features=["MASS", "dose", "mass"])
    assert (table.target, table.features) == ("Effect size", ("mass", "dose"))
    assert load(frame, features="mass").features == ("mass",)
    with pytest.raises(ValueError, match="target='mas'.*nearest names are 'mass'"):
        Problem.from_table(frame, "mas")
    with pytest.raises(ValueError, match="several columns"):
        Problem.from_table(frame.assign(Mass=1), "MASS")


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("who", list("abcdefghijkl"), "names"),
        ("tags", [[k, 1] for k in range(N)], "names"),
        ("when", pd.date_range("2024-01-01", periods=N, tz="UTC"), "dates"),
        ("when", pd.period_range("2024-01", periods=N, freq="M"), "dates"),
        ("when", ["31.01.2024", "01.02.2024"] * 6, "dates"),
        ("when", ["3 Jan 2024", "4 Feb 2024"] * 6, "dates"),
        ("Start date", range(45_000, 45_000 + N), "dates"),
        ("SaleDate", range(45_000, 45_000 + N), "dates"),
        ("date_sold", range(45_000, 45_000 + N), "dates"),
        ("Date of sale", range(45_000, 45_000 + N), "dates"),
        ("Id", [1, 2, *range(4, N + 2)], "row numbers"),
        ("id", [7129300520 - 999 * k * k for k in range(N)], "row numbers"),
        ("rownames", [k // 2 + 1.1 + k % 2 / 10 for k in range(N)], "row numbers"),
        ("car_ID", [1, None, *range(3, N + 1)], "row numbers"),
        ("rownames", range(1, N + 1), "row numbers"),
        ("Unnamed: 0", range(0, 3 * N, 3), "row numbers"),
        ("rownames", ["1", "2", "2b", *map(str, range(3, N))], "row numbers"),
        ("when", ["2024-01", "2024-12"] * 6, "dates"),
        ("ID", range(1, N + 1), "row numbers"),
        ("%No", range(1, N + 1), "row numbers"),
        ("Sr. No.", range(1, N + 1), "row numbers"),
        ("car_ID", range(1, N + 1), "row numbers"),
        ("PassengerId", range(1, N + 1), "row numbers"),
        ("single", 1 + 1e-7 * np.arange(N, dtype="float32") % 3e-7, "one constant"),
        ("tenth", 0.1, "one constant"),
        ("sum", [0.3, 0.1 + 0.2] * 6, "one constant"),
        ("word", "same", "one constant"),
        ("empty", None, "no values"),
    ],
)
def test_columns_left_out_warn_at_the_callers_line(frame, name, values, why):
    frame[name] = values
    with pytest.warns(UserWarning, match=f"'{name}': {why}") as caught:
        problem = Problem.from_table(frame, "Effect size")
    assert problem.features == ("dose", "mass")
    assert [(w.filename, str(w.message)) for w in caught] == [(__file__, *problem.notes)]
    assert tables.numeric_columns(frame) == ["dose", "mass", "Effect size"]


@pytest.mark.parametrize("name", ["day", "x", "Number of doses", "<b>x</b>", "$cost_1$", "_id"])
def test_a_count_with_a_real_name_is_kept_as_typed(frame, name):
    frame[name] = range(1, N + 1)
    assert load(frame).features[-1] == name


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, False, False], {"z": 1 / 3}),
        (pd.array([True, False, False], "boolean"), {"z": 1 / 3}),
        (pd.array([1, 2, 6], "Int8"), {"z": 3}),
        (pd.array(["1", "2", "6"], "string"), {"z": 3}),
        ([Decimal("1.5"), 2, "5.5"], {"z": 3}),
        (pd.Categorical([8, 4, 4], categories=[6, 8, 4]), {"z=4": 2 / 3}),
        (["None", "Gas", "Gas"], {"z=None": 1 / 3}),
    ],
)
def test_dtypes(values, expected):
    table = Problem.from_table(pd.DataFrame({"z": values, "y": [1, 2, 4]}), "y")
    assert dict(zip(table.features, table.x_offset, strict=True)) == pytest.approx(expected)


def test_dropping_rows_can_leave_a_column_constant_and_a_level_unused(frame):
    frame["mass"] = pd.array([None, *frame.mass[1:]], "Float64")
    frame["rare"] = [1] + [0] * (N - 1)
    frame["site"] = ["a", None] + ["b", "c"] * 5
    with pytest.warns(UserWarning):
        table = load(frame, missing="drop")
    assert table.features == ("dose", "mass", "site=c")
    assert table.notes[:2] == (
        "Dropped 2 of 12 rows for missing values: 1 in 'mass', 1 in 'site'.",
        "Left out 'rare': one constant value.",
    )
    np.testing.assert_allclose(table.y + table.y_offset, frame["Effect size"][2:])


@pytest.mark.parametrize("cell", ["oops", np.inf, np.nan, 1j])
def test_a_faulty_column_blocks_only_when_it_is_used(frame, cell):
    frame["bad"] = [*range(N - 1), cell]
    with pytest.raises(ValueError, match="'bad'.* in row"):
        load(frame)
    assert load(frame, features=["dose"]).X.shape == (N, 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"Effect size": 2.5}, {}, "constant"),
        ({"Effect size": ["a", "b"] * 6}, {}, "holds text.*'a'"),
        ({}, {"features": ["dose", "effect size"]}, "holds the target"),
        ({}, {"features": ["does"]}, "nearest names are 'dose'"),
        ({}, {"features": []}, "No features"),
        ({"dose": 1, "mass": 2}, {}, "No features.*'dose', 'mass'"),
        (
            {"dose": [1, None, 2, None] * 3, "mass": [None, 1, None, 2] * 3},
            {"missing": "drop"},
            "few",
        ),
        ({}, {"missing": "fill"}, "missing='fill'"),
    ],
)
def test_refusals(frame, change, options, message):
    with pytest.raises(ValueError, match=message):
        load(frame.assign(**change), **options)


@pytest.mark.parametrize("slip", ["Gas", "GAS", "gas.", "ｇａｓ"])
def test_a_level_typed_another_way_is_the_same_level(slip):
    table = pd.DataFrame({"heating": [slip, *["gas"] * 5, *["oil"] * 4], "y": range(10)})
    with pytest.warns(UserWarning, match=f"read '{slip}' as 'gas'"):
        problem = Problem.from_table(table, "y")
    assert problem.features == ("heating=oil",) and problem.x_offset == pytest.approx([0.4])
    assert Problem.from_table(table, "y", levels="heating").d == 2


@pytest.mark.parametrize(
    "counts",
    [
        {"AA": 9, "Aa": 2, "aa": 1},
        {"NPK": 4, "Npk": 4, "npk": 4},
        {"gas": 8, "Gas": 2},
        {"TSM0": 9, "tSM0": 2, "tsm0": 2},
        {"NPK": 9, "nPK": 2, "NpK": 2},
    ],
    ids=str,
)
def test_levels_that_are_no_slips_keep_their_letter_case(counts):
    table = pd.DataFrame({"code": np.repeat(list(counts), list(counts.values()))})
    with pytest.warns(UserWarning, match="differ only in case"):
        assert Problem.from_table(table.assign(y=table.index), "y").d == len(counts) - 1


@pytest.mark.parametrize(
    "levels",
    [
        ["50-", "55-", "60-"],
        ["50-", "55-", "60+"],
        ["1960-64", "1965-69", "1970-74"],
        ["2001-05", "2006-10", "2011-15"],
        ["10 mg", "20 mg", "40 mg"],
        ["2 years", "3 years", "< 1 year"],
    ],
    ids=str,
)
def test_bands_periods_and_doses_are_levels(frame, levels):
    frame["z"] = levels * 4
    for source in (frame, text(frame.to_csv(index=False))):
        assert load(source).features[2:] == (f"z={levels[1]}", f"z={levels[2]}")


@pytest.mark.parametrize("unit", [" mm", "mm", " kg/m2", "°C", " years", "\xa0µg"])
@pytest.mark.parametrize("mark", ".,")
def test_a_unit_in_every_cell_is_removed(frame, unit, mark):
    spelt = frame.assign(dose=[f"{x}{unit}".replace(".", mark) for x in frame.dose])
    for source in (spelt, text(spelt.to_csv(index=False))):
        np.testing.assert_array_equal(load(source).X, load(frame).X)
    spelt.loc[3, "dose"] = "4 in"
    with pytest.raises(ValueError, match="'4 in' in row 3"):
        load(spelt)


def test_an_open_ended_count_is_first_offered_as_levels(frame):
    frame["children"], frame["cars"] = ["0", "1", "2", "3+"] * 3, ["0", "1", "2+"] * 4
    for source in (frame, text(frame.to_csv(index=False))):
        levels = None
        for _ in range(2):
            with pytest.raises(ValueError, match="is not a number") as caught:
                load(source, levels=levels)
            (option, levels), _ = remedies(caught.value)
            assert option == "levels"
        for problem in (load(source, levels=levels), load(tables.read(source, levels=levels))):
            assert problem.n == N and problem.d == 7 and "children=3+" in problem.features
    with pytest.raises(ValueError) as caught:
        Problem.from_table(frame, "children")
    assert [option for option, _ in remedies(caught.value)] == ["na"]


def test_numbers_can_be_levels(frame):
    frame["zip"] = [1, 2, None] * 4
    with pytest.warns(UserWarning, match="4 in 'zip'"):
        assert load(frame, levels=["ZIP"], missing="drop").features[-1] == "zip=2"
    with pytest.raises(ValueError, match="levels='zap' matches no column"):
        load(frame, levels=["zap"])


def test_left_out_judges_the_rows_that_would_be_fitted(frame):
    frame["rare"], frame["site"] = [1] + [0] * (N - 1), ["NA"] + ["a"] * 5 + ["b"] * 6
    assert tables.left_out(frame, "Effect size") == {"rare": "one constant value"}
    assert tables.left_out(frame, "Effect size", ["dose"]) == {}
    assert list(tables.left_out(frame, "Effect size", ["dose"], "site")) == ["rare"]
    with pytest.warns(UserWarning):
        assert load(frame, missing="drop").recoding.missing == {"site": 1}


@pytest.mark.parametrize("word", ["Market", "Junior", "Decile", "Separator", "Novice"])
def test_a_level_that_begins_like_a_month_is_no_date(frame, word):
    frame["group"] = [f"{word} 1", f"{word} 2"] * 6
    assert load(frame).features[-1] == f"group={word} 2"


@pytest.mark.parametrize(
    ("name", "values", "feature"),
    [
        ("id", range(N), "id"),
        ("end date", range(45_000, 45_000 + N), "end date"),
        ("ratio", ["1:10", "1:20"] * 6, "ratio=1:20"),
        ("rare", [1, 2, 5] + [None] * 9, "rare"),
        ("who", list("abcdefghijkl"), None),
        ("when", pd.date_range("2024-01-01", periods=N), None),
        ("tenth", 0.1, None),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_a_named_feature_is_used_or_refused(frame, name, values, feature):
    frame[name] = values
    assert list(tables.left_out(frame, "Effect size")) == [name]
    if feature:
        assert load(frame, features=["dose", name], missing="drop").features == ("dose", feature)
    else:
        with pytest.raises(ValueError, match=f"Cannot use '{name}'"):
            load(frame, features=["dose", name])


def test_a_duration_is_a_number_of_days():
    frame = pd.DataFrame({"stay": pd.to_timedelta([6, 36, 48, None], "h"), "y": [1, 2, 4, 3]})
    rows = [["stay", "y"], *([s.to_pytimedelta(), y] for s, y in frame[:3].to_numpy())]
    for source in (frame, text(frame.to_csv(index=False)), workbook(data=rows)):
        assert tables.read(source).stay.dropna().tolist() == [0.25, 1.5, 2]
    assert Problem.from_table(frame[:3], "y").notes == (
        "Read 'stay' with durations as numbers of days.",
    )


@pytest.mark.parametrize("filled", [["ok", "late"], [1.5, 2.5], [1, 2, "see me"], list("abcde")])
def test_a_mostly_empty_column_costs_no_rows(filled):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    frame["comment"] = pd.Series((filled * 3)[:5])
    with pytest.warns(UserWarning, match="Left out 'comment'"):
        table = Problem.from_table(text(frame.to_csv(index=False)), "y", missing="drop")
    assert table.X.shape == (200, 1)


def test_the_error_for_gaps_says_what_dropping_would_do(frame):
    frame["rare"] = [1, 2] + [None] * 10
    frame.loc[5, "dose"] = None
    with pytest.raises(ValueError, match="10 in 'rare'.*mostly empty 'rare' and 1 of 12 rows"):
        load(frame)


def test_a_column_is_not_mostly_empty_where_the_response_is_too(frame):
    frame.loc[4:, ["mass", "Effect size"]] = None
    with pytest.warns(UserWarning, match="Dropped 8 of 12"):
        assert load(frame, missing="drop").features == ("dose", "mass")


def test_a_few_durations_over_and_over_are_levels(frame):
    assert load(frame.assign(cure=["7 days", "14 days"] * 6)).features[-1] == "cure=7 days"


def test_each_column_keeps_its_precision(frame):
    frame = frame.astype({"mass": "float32"})
    expected = np.array([2**-52, 2**-23]) * (frame.abs().max() / frame.std(ddof=0))[:2]
    for source in (
        frame,
        tables.read(frame),
        pl.DataFrame({n: c.to_numpy() for n, c in frame.items()}),
    ):
        np.testing.assert_allclose(load(source).precision, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("yearID", [1990, 1991, 1995] * 4),
        ("yearID", range(1990, 1990 + N)),
        ("SalesToDate", range(45_000, 45_000 + N)),
        ("sales_to_date", range(45_000, 45_000 + N)),
        ("Price at date of sale", range(45_000, 45_000 + N)),
        ("candidate", range(45_000, 45_000 + N)),
    ],
)
def test_a_name_that_only_resembles_an_id_or_a_date(frame, name, values):
    frame[name] = values
    assert load(frame).features[-1] == name


@pytest.mark.parametrize("plain", [1, 3])
def test_plain_numbers_among_thousands_are_refused(frame, plain):
    frame["pay"] = [f"{30 + k}k" for k in range(N - plain)] + ["500"] * plain
    with pytest.raises(ValueError, match="'pay' holds '500' .* in k, and a column has one unit"):
        load(frame)
    frame["pay"] = frame.pay.replace("500", "0")
    assert tables.read(frame).pay.tolist() == [*range(30, 30 + N - plain), *[0] * plain]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("word", ["<0.5", "unknown"])
@pytest.mark.parametrize(("words", "numbers"), [(40, 11), (90, 70), (5000, 15)])
def test_many_numbers_under_one_word_are_no_levels(word, words, numbers):
    cells = [word] * words + [f"{k}.5" for k in range(numbers)]
    table = pd.DataFrame({"lead": cells, "x": np.sin(range(len(cells))), "y": range(len(cells))})
    for source in (table, text(table.to_csv(index=False))):
        with pytest.raises(ValueError, match=f"'lead' holds '{word}'") as caught:
            Problem.from_table(source, "y")
        assert remedies(caught.value) == [("levels", ["lead"]), ("na", [word])]
        assert Problem.from_table(source, "y", levels=["lead"]).d == numbers + 1
        assert tables.read(source, na=[word]).lead.count() == numbers


@pytest.mark.parametrize("n", [36, 4400, 4800])
def test_months_after_their_year_are_dates(n):
    months = pd.period_range("1775-01", periods=n, freq="M").strftime("%Y %b")
    table = pd.DataFrame({"when": months, "x": np.sin(range(n)), "y": np.cos(range(n))})
    with pytest.warns(UserWarning, match="'when': dates"):
        assert Problem.from_table(text(table.to_csv(index=False)), "y").features == ("x",)


def test_the_rows_that_each_column_alone_costs_are_counted(frame):
    frame.loc[:2, "dose"] = None
    frame.loc[2:3, "mass"] = None
    with pytest.warns(UserWarning, match="Dropped 4 of 12"):
        assert load(frame, missing="drop").recoding.sole_gaps == {"dose": 2, "mass": 1}
