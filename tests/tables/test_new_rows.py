"""`risk` reads new rows as the fit read its own, and refuses what the fit never saw."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_files import text

import droplab as dl
from droplab import tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N, RNG = 24, np.random.default_rng(0)
X = RNG.integers(10, 90, (N, 3)) / 4
SITES = np.array(["Gas", *["gas"] * 11, *["oil ", "wood"] * 6])
BY_HAND = pd.DataFrame(
    {
        "dose": X[:, 0],
        "heat=oil": SITES == "oil ",
        "heat=wood": SITES == "wood",
        "size=4": np.arange(N) % 3 == 0,
        "paid": np.arange(N) % 5 == 0,
        "stay": X[:, 1],
        "share": np.arange(N) % 7 / 100,
        "bill": X[:, 2],
        "count": 1000 + 10.0 * RNG.permutation(N),
        "y": 1000.0 + RNG.integers(0, 999, N),
    }
).astype(float)
TABLE = pd.DataFrame(
    {
        "who": [f"person {k}" for k in range(N)],
        "dose": [str(x).replace(".", ",") for x in BY_HAND.dose],
        "heat": SITES,
        "size": pd.Categorical(np.where(BY_HAND["size=4"], 4, 8), [8, 6, 4]),
        "paid": BY_HAND.paid > 0,
        "stay": pd.to_timedelta(BY_HAND.stay, "D"),
        "share": [f"{100 * x:.0f}%" for x in BY_HAND.share],
        "bill": [f"{x} mm".replace(".", ",") for x in BY_HAND.bill],
        "count": [f"{x / 1000:.3f}" for x in BY_HAND["count"]],
        "y": [f"{y / 1000:.3f}" for y in BY_HAND.y],
    }
)
with pytest.warns(UserWarning):
    PROBLEM = dl.Problem.from_table(TABLE, "y", decimal=",")


def miss(problem, X_new=None, y_new=None):
    return dl.risk(problem, 0.7, 0.01, [9], X_new=X_new, y_new=y_new).total.item()


def expected(rows, **options):
    """From numbers alone, by a problem that remembers no table."""
    design, y = BY_HAND.drop(columns="y"), BY_HAND.y
    design = (design - design.mean()) / design.std(ddof=0)
    problem = dl.Problem(design, y, intercept=options.get("intercept", "centre"))
    return pytest.approx(miss(problem, design.iloc[rows], y.iloc[rows]), rel=1e-9)


@pytest.mark.parametrize("intercept", ["centre", "bias"])
@pytest.mark.parametrize("rows", [slice(None), [0], [13], [20, 3, 3]], ids=str)
def test_rows_pass_as_they_stand(intercept, rows):
    problem = dl.Problem.from_table(TABLE, "y", decimal=",", intercept=intercept)
    later = TABLE.iloc[rows, ::-1].assign(remark=None, tags=lambda t: [[]] * len(t))
    before = later.copy()
    assert miss(problem, later, later.y) == expected(rows, intercept=intercept)
    pd.testing.assert_frame_equal(later, before)


LATER, Y = TABLE[10:15], BY_HAND.y[10:15]
FORMS = {
    "by hand": (BY_HAND[10:15], Y),
    "partly by hand": (LATER.assign(heat="coal", **BY_HAND.filter(like="heat")), Y),
    "arrays": (BY_HAND.to_numpy()[10:15, :-1], Y.to_numpy()),
    "unnamed columns": (pd.DataFrame(BY_HAND.to_numpy()[10:15, :-1]), Y.tolist()),
    "other types": (LATER.astype({"size": float, "paid": str, "heat": "category"}), LATER[["y"]]),
    "other names": (LATER.rename(columns=lambda name: f" {name.upper()}"), LATER.y[::-1]),
    "polars": (pl.DataFrame(LATER.astype(str).to_dict("list")), pl.Series(LATER.y.tolist())),
    "read": (tables.read(TABLE, decimal=",")[10:15], LATER.y.tolist()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_rows(form):
    assert miss(PROBLEM, *FORMS[form]) == expected(slice(10, 15))


def test_one_row_and_the_only_column_as_a_series():
    assert miss(PROBLEM, TABLE.iloc[13], [TABLE.y[13]]) == expected([13])
    problem = dl.Problem.from_table(TABLE, "y", features="heat", decimal=",")
    assert miss(problem, TABLE.heat, TABLE.y) == pytest.approx(miss(problem))


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_remembers_too(twin):
    assert miss(twin(PROBLEM), TABLE, TABLE.y) == pytest.approx(miss(PROBLEM))


def test_each_column_of_a_file_keeps_its_decimal_mark():
    content = "a;b;y\n1,5;0.5;1\n2,25;1.75;4\n1,125;1.125;2\n"
    problem = dl.Problem.from_table(text(content), "y")
    later = pd.read_csv(text(content), sep=";", dtype=str)[2:]
    assert miss(problem, later, later.y) == miss(problem, [[1.125, 1.125]], [2])


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("heat", "coal"),
        ("heat", "NA"),
        ("heat", None),
        ("size", 6),
        ("dose", "?"),
        ("dose", np.nan),
        ("dose", np.inf),
        ("dose", -999),
        ("dose", "$4"),
        ("bill", "4 cm"),
        ("bill", "4"),
        ("share", "30"),
        ("share", "0,03"),
        ("share", 30),
        ("share", 0.8),
        ("y", -999),
    ],
)
def test_what_the_fit_never_saw_is_refused_by_name(name, cell):
    later = LATER.astype(object)
    later.loc[12, name] = cell
    with pytest.raises(ValueError, match=f"Column '{name}' of ._new holds .* in row 12") as caught:
        miss(PROBLEM, later, later.y)
    assert repr(str(cell)) in str(caught.value)


def test_a_code_that_na_lists_is_refused_in_any_form():
    problem = dl.Problem.from_table(BY_HAND, "y", features=["dose", "bill"], na=[1])
    for rows in (pd.DataFrame({"bill": ["1"], "dose": [5]}), [[5, 1]]):
        with pytest.raises(ValueError, match="'bill' of X_new holds '1"):
            miss(problem, rows, [1200])


def test_a_number_that_only_looks_like_a_code_can_be_data():
    with pytest.raises(ValueError, match=r"pass na=\[\] to the fit"):
        miss(PROBLEM, LATER.assign(dose=-999), Y)
    problem = dl.Problem.from_table(TABLE, "y", decimal=",", na=[])
    with pytest.warns(UserWarning, match="-999 in column 'dose'"):
        assert miss(problem, LATER.assign(dose=-999), Y) > miss(problem, LATER, Y)


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match="X_new.*'heat' matches no column"):
        miss(PROBLEM, LATER.drop(columns="heat"), Y)


def test_a_total_is_not_scored_as_a_row():
    table = BY_HAND[["dose", "bill", "y"]].copy()
    table.loc["Total"] = table.sum()
    with pytest.raises(ValueError, match="a total.* in row Total"):
        miss(dl.Problem.from_table(table, "y"), table, table.y)
    kept = dl.Problem.from_table(table, "y", totals="keep")
    assert miss(kept, table, table.y) == pytest.approx(miss(kept))


def test_a_plain_number_among_percentages_must_be_a_likely_fraction():
    problem = dl.Problem.from_table(text("share,y\n12%,1\n30%,4\n21%,2\n"), "y")
    with pytest.raises(ValueError, match="'share' of X_new holds '30' .* in %"):
        miss(problem, pd.DataFrame({"share": [30]}), [3])
    for written, fraction in (("95%", 0.95), ("0", 0)):
        misses = [miss(problem, pd.DataFrame({"share": [x]}), [3]) for x in (written, fraction)]
        assert misses[0] == misses[1]
