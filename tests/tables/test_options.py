"""`header`, `sheet`, `decimal`, `na`, `sep` and `groups`, and the messages that offer them."""

import io

import numpy as np
import pandas as pd
import pytest
from table_files import as_csv, remedies, text, workbook

from droplab import Problem, tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BEER = 'heat,litres\n"27,3",25.461\n"24,82",28.972\n"23,1",30.814\n'
REGIONS = "region,y\n" + "".join(f"{r},{k * k}\n" for k, r in enumerate(["EU", "NA", "AS"] * 3))


def offered(source, target, **options):
    """The remedies that the error offers, or else the notes."""
    try:
        messages = Problem.from_table(source, target, **options).notes
    except ValueError as error:
        messages = [error]
    return [remedy for message in messages for remedy in remedies(message)]


def test_header_true_and_false_overrule_the_guess():
    doses, counts = text("0.5,2,10\n1,4,2\n3,1,7\n"), text("1,2,3\n5,4,2\n3,1,7\n")
    assert offered(doses, "10") == [("header", True)]
    assert Problem.from_table(doses, "10", header=True).features == ("0.5", "2")
    assert offered(counts, "3") == [("header", False)]
    assert Problem.from_table(counts, "column 3", header=False).n == 3


def test_header_false_keeps_a_first_row_with_gaps():
    assert len(tables.read(text("Title\n1,,\n2,5,3\n4,1,8\n"), header=False)) == 3


@pytest.mark.parametrize("save", [as_csv, lambda rows: workbook(data=rows)])
def test_header_counts_lines_from_one(save):
    file = save([['"a" b', "c"], [], ["x", "x"], ["mg", "kg"], [1, 2], [3, 7]])
    assert list(tables.read(file, header=4)) == ["mg", "kg"]
    assert tables.read(file, header=np.int64(3)).index.tolist() == [5, 6]
    assert offered(file, "x", header=2) == [("header", 3)]
    with pytest.raises(ValueError, match="no rows of numbers below line 9"):
        tables.read(file, header=9)


def test_a_sheet_is_chosen_by_name():
    small, large = [["x", "y"], [1, 2], [2, 5]], [["z", "y"], [1, 2], [2, 5], [4, 4]]
    book = workbook(**{"2020": small, "all": large})
    assert tables.sheets(book) == ["2020", "all"] and tables.sheets(text(BEER)) == []
    assert offered(book, "y") == offered(book, "x") == [("sheet", "2020")]
    assert Problem.from_table(book, "y", sheet="2020").notes == ()
    assert Problem.from_table(book, "y", sheet=2020).features == ("x",)
    prose = workbook(readme=[["words"]] * 9, data=small)
    assert offered(prose, "y") == [("sheet", "data")]
    with pytest.raises(ValueError, match="named 'al'; there are '2020', 'all'"):
        tables.read(book, sheet="al")


@pytest.mark.parametrize(("decimal", "litres"), [(".", 25.461), (",", 25461)])
def test_decimal_settles_only_what_is_ambiguous(decimal, litres):
    assert offered(text(BEER), "litres") == [("decimal", "."), ("decimal", ",")]
    for source in (text(BEER), tables.read(text(BEER))):
        assert tables.read(source, decimal=decimal).iloc[0].tolist() == [27.3, litres]


def test_decimal_overrules_the_other_columns():
    file = text("a;y\n1,5;1.200\n2,5;2.100\n")
    assert [tables.read(file, decimal=mark).y[2] for mark in (None, ".")] == [1200, 1.2]


def test_a_region_called_na():
    keeping = [("levels", ["region"]), ("na", [])]
    assert offered(text(REGIONS), "y") == [("missing", "drop"), *keeping]
    assert offered(text(REGIONS), "y", missing="drop") == keeping
    for source, na in ((text(REGIONS), []), (tables.read(text(REGIONS), na=[]), None)):
        assert Problem.from_table(source, "y", na=na).features == ("region=EU", "region=NA")


@pytest.mark.parametrize("na", [None, ["NA"]])
def test_levels_keeps_a_region_called_na_beside_gaps_called_na(na):
    file = text(REGIONS + "EU,NA\n,5\n")
    assert offered(file, "y", na=na, missing="drop")[0] == ("levels", ["region"])
    options = {"levels": ["region"], "na": na}
    for source, given in ((file, options), (tables.read(file, **options), {})):
        problem = Problem.from_table(source, "y", missing="drop", **given)
        assert problem.n == 9 and problem.features == ("region=EU", "region=NA")


def test_among_levels_that_are_numbers_na_is_still_a_gap():
    file = text("children,y\n0,1\n3+,2\nNA,4\n0,7\n1,5\n")
    assert Problem.from_table(file, "y", levels="children", missing="drop").n == 4


@pytest.mark.parametrize("word", ["n.d.", "-inf"])
def test_a_list_of_words_makes_no_code_data(word):
    file = text(f"a,b,y\n{word},1,2\n4,-999,3\n" + "".join(f"{k},{k},{k % 3}\n" for k in range(9)))
    assert offered(file, "y", missing="drop") == [("na", [word])]
    with pytest.raises(ValueError, match="'b' holds -999") as caught:
        Problem.from_table(file, "y", missing="drop", na=[word])
    sizes = [
        Problem.from_table(file, "y", missing="drop", na=na).n for _, na in remedies(caught.value)
    ]
    assert sizes == [9, 10]


def test_a_code_beside_the_usual_gaps_can_be_data():
    file = text("a,b,y\nNA,1,2\n4,-999,3\n" + "".join(f"{k},{k},{k % 3}\n" for k in range(9)))
    choices = offered(file, "y", missing="drop")
    assert [Problem.from_table(file, "y", missing="drop", na=na).n for _, na in choices] == [9, 10]


SPREAD, ANSWERS = np.linspace(0, 1, 41), np.arange(41) % 5 + 1


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (10 * SPREAD, [-999]),
        (10 * SPREAD, [9999]),
        (10 * SPREAD, [-99.9, -99.9]),
        (ANSWERS, [-999]),
        (ANSWERS, [98, 98, 99, 99]),
        (47 * SPREAD - 2, [-200, -200, -200]),
        (10 * SPREAD, [-999, -998]),
        (10 * SPREAD, [-888, -888]),
        (10 * SPREAD, [-999, 999]),
        (75 * SPREAD - 30, [-99, -99, -99]),
    ],
)
def test_a_number_that_stands_for_a_gap(rest, codes):
    frame = pd.DataFrame({"x": [*codes, *rest.round(2)]})
    frame["y"], na = np.sin(frame.index), sorted(set(codes))
    saved = text(frame.to_csv(index=False, sep=";", decimal=","))
    for source, spelt in ((frame, list(map(str, na))), (frame.astype("float32"), na), (saved, na)):
        assert offered(source, "y", missing="drop") == [("na", na), ("na", [])]
        assert Problem.from_table(source, "y", na=spelt, missing="drop").n == len(rest)
        with pytest.warns(UserWarning, match=f"'x' holds {na[0]}"):
            assert Problem.from_table(source, "y", na=[]).n == len(frame)
    assert frame.x[0] == codes[0]


@pytest.mark.parametrize(
    "x", [[0, 0, 0, 500, 510, 505, 501], [60, 99, 80, 70, 90, 55, 99], [-1, 1, -1, 1, 1, -1, 0]]
)
def test_zeros_a_top_score_and_coded_levels_are_no_gaps(x):
    assert Problem.from_table(pd.DataFrame({"x": x, "y": range(7)}), "y").notes == ()


def test_following_the_remedies_loses_no_word_for_a_gap():
    file = text("x,y\n1,NA\n?,3\nn.d.,4\n-999,1\n" + "".join(f"{k},{k % 3}\n" for k in range(6)))
    na = None
    for _ in range(2):
        (_, na), *_ = offered(file, "y", missing="drop", na=na)
    assert not offered(file, "y", missing="drop", na=na)
    assert na == ["?", "NA", "n.d.", -999]
    assert Problem.from_table(file, "y", missing="drop", na=na).n == 6


def test_na_replaces_the_usual_words():
    with pytest.raises(ValueError, match=r"'\?' on line 3.*na=\[-1, '\?'\]"):
        Problem.from_table(text("x,y\n1,2\n?,3\n4,5\n"), "y", na=[-1])


def test_sep_names_any_separator():
    assert tables.read(text("x:y\n1:2.5\n4:7\n"), sep=":").y.tolist() == [2.5, 7]


VISITS = pd.DataFrame(
    {"patient": [7, 7, 3, 3, 5], "x": [1, 4, None, 2, 8], "y": [3, 1, 4, 1, 5]}, list("abcde")
)


@pytest.mark.parametrize("patient", [VISITS.patient, VISITS.patient + 2**60, list("QQRRS")])
def test_groups_as_a_column_are_no_feature(patient):
    table = VISITS.assign(patient=patient)
    for source in (table, text(table.to_csv(index=False))):
        problem = Problem.from_table(source, "y", groups="Patient", missing="drop")
        assert problem.features == ("x",) and problem.groups.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("7", "007"), ("1,000", "1000")])
def test_labels_of_groups_are_text(labels):
    table = VISITS.assign(patient=[*labels, *labels, "2"], x=[1, 4, 3, 2, 8])
    file = text(table.to_csv(index=False))
    book = workbook(data=[list(table), *table.to_numpy().tolist()])
    for source in (table, file, book, tables.read(file, groups="patient")):
        assert Problem.from_table(source, "y", groups="Patient").groups.tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize("rows", [4, 5])
def test_a_range_keeps_the_rows_that_stay_apart(rows):
    problem = Problem.from_table(VISITS, "y", groups=range(rows), missing="drop")
    assert problem.groups.tolist() == [0, 1, 2, 3]


def test_the_remedy_for_an_infinite_cell_works():
    file = text("x,y\n1,2\n-inf,3\n4,5\n2,9\n")
    assert offered(file, "y") == [("na", ["-inf"])]
    assert Problem.from_table(file, "y", na=["-inf"], missing="drop").n == 3


def test_groups_as_labels_follow_the_rows_that_stay():
    table = VISITS[["x", "y"]].copy()
    table.loc["Total"] = table.sum()
    for groups in ([7, 7, 3, 3, 5, None], pd.Series([0, 5, 3, 3, 7, 7], table.index[::-1])):
        problem = Problem.from_table(table, "y", groups=groups, missing="drop")
        assert problem.groups.tolist() == [0, 0, 1, 2]


def test_a_row_without_a_group_has_a_missing_value():
    table = VISITS.assign(patient=["Al", "NA", "Bo", "Bo", "Al "], x=range(5))
    with pytest.raises(ValueError, match="1 in 'patient'"):
        Problem.from_table(table, "y", groups="patient")
    problem = Problem.from_table(table, "y", groups="patient", missing="drop")
    assert problem.groups.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "y"}, "is the target"),
        ({"groups": "patient", "features": ["x", "patient"]}, "holds the groups"),
        ({"groups": "patent"}, "groups='patent'.*nearest names are 'patient'"),
        ({"groups": [1, 2]}, "there are 5 rows"),
    ],
)
def test_bad_groups(options, message):
    with pytest.raises(ValueError, match=message):
        Problem.from_table(VISITS, "y", missing="drop", **options)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (text(BEER), {"header": 0}, "counted from 1"),
        (text(BEER), {"header": "infer"}, "header='infer'"),
        (text(BEER), {"sheet": "a"}, "no sheet"),
        (text(BEER), {"decimal": ";"}, "decimal=';'"),
        (text(BEER), {"sep": r"\s+"}, "one character"),
        (text(BEER), {"encoding": "klingon"}, "'klingon' is unknown"),
        (io.BytesIO("Größe,y\n1,2".encode("cp1252")), {"encoding": "utf-8"}, "no utf-8 text"),
        (text(BEER), {"na": {"x": [1]}}, "list of words and numbers"),
        (pd.DataFrame({"y": [1]}), {"header": 1}, "for files"),
    ],
)
def test_bad_options(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tables.read(source, **options)
