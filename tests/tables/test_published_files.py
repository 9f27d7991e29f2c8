"""Made-up numbers in the layouts of well-known files, from the file to the coefficients."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from table_files import text, workbook

import droplab as dl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N, P = 12, 0.8
NAMES = [f"-Player {letter}" for letter in "abcdefghijkl"]


def made_up(*names):
    values = np.random.default_rng(0).uniform(10, 40, (N, len(names) + 1)).round(3)
    return pd.DataFrame(values, columns=[*names, "y"])


def cement():
    table = made_up("x1", "x2")
    return table, text(table.set_axis(range(1, N + 1)).to_csv(index_label="rownames")), {}


def hitters():
    table = made_up("Hits").assign(League=["A", "N", "N"] * 4).set_axis(NAMES)
    table.loc[NAMES[:2], "y"] = None
    coded = table.dropna().assign(League=lambda rows: rows.League == "N")
    return coded, text(table.to_csv(na_rep="NA")), {"missing": "drop"}


def wine():
    table = made_up("fixed acidity", "pH")
    return table, text(table.to_csv(sep=";", index=False, quoting=2)), {}


def gasoline():
    table = made_up(*(f"NIR.{nm} nm" for nm in range(900, 960, 2)))
    labelled = table.set_axis([str(k + 1) for k in range(N)])
    return table, text(labelled.to_csv(index_label=False, quoting=2)), {}


def beer():
    table = made_up("heat").round({"heat": 1})
    days = pd.date_range("2015-01-01", periods=N).date
    saved = table.assign(heat=table.heat.map(lambda x: str(x).replace(".", ",")), Data=days)
    return (
        table,
        text(saved.to_csv(index=False, float_format="%.3f") + ",,\n" * 300),
        {"decimal": "."},
    )


def octane():
    table = made_up(*range(1100, 1140, 2))
    rows = [
        ["Sample name", *table],
        *([n, *r] for n, r in zip(NAMES, table.to_numpy(), strict=True)),
    ]
    return table.rename(columns=str), workbook(Sheet1=rows, Sheet2=[]), {}


@pytest.mark.parametrize("layout", [cement, hitters, wine, gasoline, beer, octane])
def test_layouts(layout):
    table, file, options = layout()
    fit = dl.estimators(dl.Problem.from_table(file, "y", **options), P)
    X = table.drop(columns="y").to_numpy(float)
    ridge = Ridge(len(X) * (1 / P - 1)).fit(X / X.std(axis=0), table.y)
    np.testing.assert_allclose(fit.coef, ridge.coef_ / X.std(axis=0), rtol=1e-8)
    np.testing.assert_allclose(fit.intercept, ridge.intercept_, rtol=1e-8)


def test_the_diabetes_file_gives_the_published_fit():
    file = text(load_diabetes(as_frame=True, scaled=False).frame.to_csv(sep="\t", index=False))
    fit = dl.estimators(dl.Problem.from_table(file, "target"), [1, 0.8])
    np.testing.assert_allclose(fit.intercept, [-334.567139, -202.260632], atol=1e-6)
    np.testing.assert_allclose(fit.coef[0, :3], [-0.03636122, -22.85964809, 5.60296209], atol=1e-8)
