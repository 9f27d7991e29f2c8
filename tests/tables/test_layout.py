"""Where the header is, and which rows belong to the table."""

import io

import numpy as np
import pytest
from table_files import as_csv, remedies, text, workbook

from droplab import Problem, tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIRST = [["x", "z", "y"], [1.5, 20, 3.25], [2.5, 35, 4.5], [4.5, 10, 9.75], [0.5, 70, 1.5]]
SAVED = {
    "csv": as_csv,
    "padded csv": lambda rows: as_csv(rows, padded=True),
    "workbook": lambda rows: workbook(data=rows),
}


def assert_holds(frame, rows):
    assert [list(frame), *frame.to_numpy().tolist()] == [list(map(str, rows[0])), *rows[1:]]


@pytest.mark.parametrize("remark", ["check", "7"])
def test_a_remark_after_a_closing_comma_shifts_no_names(remark):
    content = f"x,z,y\n1.5,20,3.25,\n2.5,35,4.5,{remark}\n4.5,10,9.75,\n0.5,70,1.5,\n"
    table = Problem.from_table(text(content), "y", missing="drop")
    assert table.features == ("x", "z") and len(table.y) == 4
    assert [*table.x_offset, table.y_offset] == [2.25, 33.75, 4.75]


@pytest.mark.parametrize(
    "content",
    [
        "x,z,y\n1,2.5,3,\n2,3.5,4,check\n4,1.5,9,\n",
        "x,z,y\nAl,2.5,3,\nBo,3.5,4,check\nCy,1.5,9,again\n",
        "x,z,y\n\n1.5,2,3,4\n2.5,3,4,7\n4.5,1,9,1\n",
    ],
)
def test_an_extra_field_that_may_be_no_row_label_names_its_line(content):
    with pytest.raises(ValueError, match="line 3 "):
        tables.read(text(content))


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("years", [[2010, 2015, 2019], [2019, 1990], [2019]])
def test_years_are_a_header(save, years):
    rows = [["country", *years]]
    rows += [[name, *(k + j + 0.5 for j in range(len(years)))] for k, name in enumerate("ABCD")]
    frame = tables.read(SAVED[save](rows))
    assert_holds(frame, rows)
    assert remedies(*tables.notes(frame)) == [("header", False)]


@pytest.mark.parametrize(
    "content", ["Kant,1724,1804\nHume,1711,1776\nMill,1806,1873\n", "Al,2019\nBo,950\nCy,3200\n"]
)
def test_years_above_their_like_are_data(content):
    assert len(tables.read(text(content))) == 3


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("title", ["Women", "Table 2", 2021])
@pytest.mark.parametrize(
    "names", [["x", "z", "y"], ["a", "b", "c"], ["a", "y"], ["a", "b", "c", "d", "e"]], ids="".join
)
def test_a_second_table_is_refused_and_each_can_be_read_alone(save, title, names):
    second = [names, *([k + j + 0.25 for j in range(len(names))] for k in range(9))]
    file = SAVED[save]([*FIRST, [], [title], *second])
    with pytest.raises(ValueError, match="second table starts on line 7 ") as caught:
        Problem.from_table(file, "y", missing="drop")
    assert remedies(caught.value) == [("header", 1), ("header", 8)]
    assert_holds(tables.read(file, header=8), second)
    assert_holds(first := tables.read(file, header=1), FIRST)
    assert tables.notes(first) == ["Left out a second table, from line 7 on."]


@pytest.mark.parametrize("between", [[[], ["Women"]], [[], ["a", "b", "c"]], [["Women"], FIRST[0]]])
def test_a_second_table_without_a_header_a_title_or_a_gap(between):
    with pytest.raises(ValueError, match="second table"):
        Problem.from_table(
            workbook(data=FIRST + FIRST[1:] * 400 + between + FIRST[1:]), "y", missing="drop"
        )


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize("title", [[], [["Women"]], [[], ["Women"]]])
def test_a_table_without_a_header_above_another_is_refused(save, width, title):
    rng = np.random.default_rng(0)
    second = [FIRST[0], *rng.normal(size=(120, 3)).round(2).tolist()]
    file = SAVED[save]([*rng.normal(size=(120, width)).round(2).tolist(), *title, *second])
    with pytest.raises(ValueError, match="two tables") as caught:
        tables.read(file)
    assert remedies(caught.value) == [("header", 121 + len(title))]
    assert tables.read(file, header=121 + len(title)).y.tolist() == [r[2] for r in second[1:]]


def test_the_remedy_skips_small_tables_in_a_preamble():
    lines = ["Parameter Estimate Deviation", "B0 0.26 0.23", "B1 1.01 0.04", "", "Residual"]
    lines += ["Standard Deviation 0.88", "", "Source Freedom Squares", "Regression 1 425.1", ""]
    lines += ["Data: x z y", *(" ".join(map(str, row)) for row in FIRST[1:])]
    with pytest.raises(ValueError, match="second table") as caught:
        tables.read(file := text("\n".join(lines)))
    assert remedies(caught.value) == [("header", 1), ("header", 11)]
    assert_holds(tables.read(file, header=11), FIRST)


@pytest.mark.parametrize("separator", [",", ", ", ";", "|"])
@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize("x", [1.5, 15])
def test_blanks_inside_cells_do_not_separate_a_file_without_a_header(separator, first, x):
    terms = np.roll(["2 years", "< 1 year", "10+ years"] * 4, first)
    rows = [[x + k, str(term), k % 5 + x] for k, term in enumerate(terms)]
    frame = tables.read(text("\n".join(separator.join(map(str, row)) for row in rows)))
    assert frame.to_numpy().tolist() == rows


def test_a_second_header_of_years_is_no_row():
    content = "land,2010,2015\nA,1.5,2.5\nB,2.5,4.5\n\nland,2020,2021\nA,3.5,1.5\nB,7.5,2.5\n"
    with pytest.raises(ValueError, match="second table starts on line 5"):
        tables.read(text(content))


def test_the_first_of_two_faults_is_named():
    short, second = [[1, 2]], [[], ["Women"], *FIRST]
    with pytest.raises(ValueError, match="second table starts on line 7"):
        tables.read(as_csv(FIRST + second + short + FIRST[1:]))
    with pytest.raises(ValueError, match="row on line 6"):
        tables.read(as_csv(FIRST + short + FIRST[1:] + second))


@pytest.mark.parametrize("save", SAVED)
def test_a_footer_or_a_row_with_only_a_name_is_no_second_table(save):
    rows = [["who", "x", "y"], ["Al", 1, 2], ["Bo", "", ""], ["Cy", 3, 5], [], ["Di", 4, 4]]
    rows += [[], ["Summary"], ["Mean", 2.7, 3.7], [], ["Source: the lab"]]
    assert tables.read(SAVED[save](rows)).who.tolist() == ["Al", "Bo", "Cy", "Di"]


@pytest.mark.parametrize("comment", ["# run {} of 199, gain 2", "Remark {} about the data"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_header_on_line_200(comment, separator):
    lines = [*map(comment.format, range(199)), *(separator.join(map(str, row)) for row in FIRST)]
    assert_holds(tables.read(text("\n".join(lines))), FIRST)


@pytest.mark.parametrize("save", SAVED)
def test_a_note_beside_the_table_costs_no_rows(save):
    rows = [FIRST[0], *np.random.default_rng(0).normal(size=(30, 3)).tolist()]
    rows[3], rows[4] = [*rows[3], "", "checked"], [*rows[4], "", "ask Jo"]
    if save == "csv":
        with pytest.raises(ValueError, match="line 4 "):
            tables.read(as_csv(rows))
        return
    with pytest.warns(UserWarning, match="'Unnamed: 4': mostly empty"):
        assert Problem.from_table(SAVED[save](rows), "y", missing="drop").X.shape == (30, 2)


def test_a_title_names_no_columns_but_a_header_with_blanks_does():
    assert list(tables.read(as_csv([["Trial"], *FIRST[1:]], padded=True)))[0] == "column 1"
    assert list(tables.read(as_csv([["", "", "y"], *FIRST[1:]])))[-1] == "y"


def test_a_word_before_the_names_is_no_name():
    rows = [" ".join(map(str, row)) for row in [["Data:", *FIRST[0]], *FIRST[1:]]]
    assert_holds(tables.read(text("\n".join(["Made up", *rows])), header=2), FIRST)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize(
    ("above", "below", "named"),
    [
        ("made on 3 May\n{}", "", True),
        ("{}", 'checked by "Jo, 2 times\n4 rows', True),
        ("my data", "", False),
        ("run 1 of 2, gain 3, at 20 degrees", "end", False),
    ],
)
def test_what_savetxt_writes(delimiter, above, below, named):
    file = io.BytesIO()
    header = above.format(delimiter.join(FIRST[0]))
    header = header if named else header.replace(",", "")
    np.savetxt(file, FIRST[1:], delimiter=delimiter, header=header, footer=below)
    names = FIRST[0] if named else ["column 1", "column 2", "column 3"]
    assert_holds(tables.read(file), [names, *FIRST[1:]])


@pytest.mark.parametrize("comment", ["# a", "# a b c", "# 1 2 3", "#4 5 6 7", "# word" * 900])
def test_comments_above_names_separated_by_spaces(comment):
    lines = [comment] * 300 + [" ".join(map(str, row)) for row in FIRST]
    assert_holds(tables.read(text("\n".join(lines))), FIRST)


@pytest.mark.parametrize(("written", "name"), [("# rooms", "rooms"), ("#", "#")])
def test_a_header_may_start_with_a_hash(written, name):
    frame = tables.read(as_csv([[written, "z", "y"], *FIRST[1:]]))
    assert_holds(frame, [[name, "z", "y"], *FIRST[1:]])


@pytest.mark.parametrize("at", [1, 3, 5])
@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!"])
def test_a_row_that_starts_with_a_spreadsheet_error_is_a_row(at, cell):
    frame = tables.read(as_csv([*FIRST[:at], [cell, 7, 8], *FIRST[at:]]))
    assert len(frame) == 5 and np.isnan(frame.x[at + 1]) and frame.z[at + 1] == 7


def test_lines_are_counted_past_a_quoted_line_break():
    with pytest.raises(ValueError, match="'oops' on line 5"):
        Problem.from_table(text('who,x,y\n"Al\nJr",1,2\nBo,2,7\nCy,oops,5\nDi,4,1\n'), "y")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("above", ["", "# made by Jo, 2 May{0}{0}{0}", "Author{0}Jo{0}{0}"])
def test_a_header_in_which_one_name_is_a_number(separator, above):
    rows = [["address", "2019", "z", "y"], *([f"{k} High St", *FIRST[k]] for k in range(1, 5))]
    lines = [above.format(separator), *(separator.join(map(str, row)) for row in rows)]
    assert_holds(tables.read(text("\n".join(lines))), rows)


def test_a_level_may_be_spelt_like_its_column():
    rows = [["smoker", "x", "y"], ["smoker", 1, 2], ["never", 4, 7], [], ["smoker", 3, 5]]
    assert_holds(tables.read(as_csv(rows)), [row for row in rows if row])


def test_a_faulty_last_row_is_no_remark():
    with pytest.raises(ValueError, match="'oops' on line 5"):
        Problem.from_table(text("kind,y\na,1\nb,2\na,4\nb,oops\n"), "y")
    assert len(tables.read(text("y\n1\n2\n4\noops\n"))) == 4


def test_a_word_in_na_does_not_make_the_first_row_a_header():
    content = "n.d.,7,3.3\n1.5,2,4.1\n2.5,9,1.7\n0.5,4,6.2\n"
    frame = tables.read(text(content), na=["n.d."])
    assert list(frame) == ["column 1", "column 2", "column 3"]
    assert frame["column 2"].tolist() == [7, 2, 9, 4]


def test_a_header_with_numbers_among_its_names_is_noted():
    content = "y,2020,2021\n1.5,2,4.1\n2.5,9,1.7\n0.5,4,6.2\n3.5,1,2.2\n"
    problem = Problem.from_table(text(content), "y")
    assert problem.features == ("2020", "2021")
    assert any("pass header=False" in note for note in problem.notes)


def test_a_second_table_without_names_is_offered_no_line_of_names():
    content = "1,2\n3,5\n4,9\ntitle\n1.5,2,4.1\n2.5,9,1.7\n0.5,4,6.2\n3.5,1,2.2\n"
    with pytest.raises(ValueError, match="two tables") as refusal:
        tables.read(text(content))
    assert "header=" not in str(refusal.value)
