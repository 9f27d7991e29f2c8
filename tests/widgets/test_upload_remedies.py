"""Whatever a message of `your_data` suggests works on screen, and the pasted code does the same."""

import ast
import gzip
import io
import re
from html import unescape

import ipywidgets as w
import numpy as np
import pandas as pd
import pytest
from uploads import LINE, NAMES, TABLE, csv, run, undrawn

import droplab as dl
from droplab import widgets
from droplab.widgets.machinery import script

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def explorer(monkeypatch):
    return undrawn(monkeypatch, batch=None)


def told(explorer):
    return explorer.message or "\n".join([*explorer.problem.notes, explorer.sentence])


def follow(explorer, name, which=0):
    """Copy a remedy into the control of its name, or pick it from that menu."""
    written = re.findall(rf"""\b{name}=(\[.*?\]|".*?"|\w+)""", told(explorer))[which]
    control = explorer.controls[name]
    assert control.description == name
    control.value = written if isinstance(control, w.Text) else ast.literal_eval(written)


def pasted(explorer):
    """The problem that the pasted code makes, which must be the one that was advised on."""
    assert not explorer.message
    problem = run(explorer.snippets["scikit-learn"])["problem"]
    for part in ("X", "y", "features", "groups"):
        np.testing.assert_array_equal(getattr(problem, part), getattr(explorer.problem, part))
    return problem


def with_cells(*cells, **columns):
    table = TABLE.astype(object)
    table["_id"] = [*cells, *table["_id"][len(cells) :]]
    return csv(pd.DataFrame(columns, table.index).join(table))


def workbook():
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        TABLE.to_excel(writer, sheet_name="all", index=False)
        TABLE[:9].to_excel(writer, sheet_name="few", index=False)
    return book.getvalue()


def rated(*ratings):
    return [*ratings * 25][:25]


BEER = "".join(f'"{20 + k % 7},{k % 9}",{21 + k % 5}.{101 + 37 * k}\n' for k in range(20))
TWO_TABLES = csv(TABLE) + b"\nSecond site\n" + csv(TABLE[:12])
AVERAGE = with_cells(rating=[*rated("Good", "Poor")[:24], "Average"])
PROVED = csv(pd.concat([TABLE, TABLE.sum().to_frame().T]).assign(shop=[*rated("a", "b"), "Total"]))
#: A file, the option that its message names, which of its values to take, and the design's shape.
REMEDIES = {
    "a decimal point": (f"heat,litres\n{BEER}".encode(), "decimal", 0, (20, 1)),
    "a decimal comma": (f"heat,litres\n{BEER}".encode(), "decimal", 1, (20, 1)),
    "the first table": (TWO_TABLES, "header", 0, (25, 3)),
    "the second table": (TWO_TABLES, "header", 1, (12, 3)),
    "numbers for names": (csv(TABLE, header=False), "header", 0, (24, 3)),
    "a code": (with_cells(-999, -999, -999), "na", 0, (22, 3)),
    "no code": (with_cells(-999, -999, -999), "na", 1, (25, 3)),
    "infinity": (with_cells(np.inf), "na", 0, (24, 3)),
    "minus infinity and NA": (with_cells(-np.inf, "NA"), "na", 0, (23, 3)),
    "a word with a comma": (with_cells("it's lost, sorry"), "na", 0, (24, 3)),
    "NA as a level": (with_cells(region=rated("EU", "NA", "SA")), "na", 0, (25, 5)),
    "levels": (with_cells(children=rated(0, 1, 2, "3+")), "levels", 0, (25, 6)),
    "a doubtful mean, kept": (AVERAGE, "totals", 0, (25, 5)),
    "a doubtful mean, dropped": (AVERAGE, "totals", 1, (24, 4)),
    "a proved total, kept": (PROVED, "totals", 0, (26, 5)),
    "another sheet": (workbook(), "sheet", 0, (9, 3)),
}


@pytest.mark.parametrize(("content", "name", "which", "shape"), REMEDIES.values(), ids=REMEDIES)
def test_an_option_works_as_its_message_writes_it(explorer, content, name, which, shape):
    explorer.load("mine", content)
    follow(explorer, name, which)
    assert pasted(explorer).X.shape == shape


@pytest.mark.parametrize(
    "typed", ["inf", "[inf]", "na=[inf]", "pass na=['NA', inf].", "NA, inf", "na = ['inf']"]
)
def test_an_option_may_be_copied_with_the_words_around_it(explorer, typed):
    explorer.load("mine.csv", with_cells(np.inf))
    explorer.controls["na"].value = typed
    assert pasted(explorer).n == 24 and explorer.controls["na"].value == typed


def test_an_infinity_that_was_set_in_code_is_pasted_as_code(explorer):
    explorer.load("mine.csv", with_cells(np.inf))
    explorer.set(na=[np.inf])
    assert pasted(explorer).n == 24


def test_garbled_names_and_refused_gaps_are_mended_as_told(explorer):
    explorer.load("mine.csv", TABLE.rename(columns={"_id": "długość"}).to_csv().encode("cp1250"))
    follow(explorer, "encoding")
    assert pasted(explorer).features[-1] == "długość"
    explorer.load("gaps.csv", with_cells(""))
    explorer.controls["missing"].value = "raise"
    follow(explorer, "missing")
    assert pasted(explorer).n == 24


@pytest.mark.parametrize(("sep", "typed"), [(":", ":"), ("|", "sep='|'"), ("\t", r'"\t"')])
def test_any_header_line_and_separator_can_be_given(explorer, sep, typed):
    explorer.load("late.csv", b"1,2\n" * 59 + csv(TABLE, sep=sep))
    explorer.controls["header"].value, explorer.controls["sep"].value = "header=60.", typed
    assert pasted(explorer).X.shape == (25, 3)


@pytest.mark.parametrize(
    ("name", "nonsense"),
    [("header", "sixty"), ("header", "1.5"), ("encoding", "klingon"), ("encoding", "8")]
    + [("sep", ";;"), ("sep", "1"), ("na", "{}"), ("levels", "no such"), ("levels", "3")]
    + [("p", "half"), ("p", "0"), ("p", "0,5")],
)
def test_nonsense_is_refused_by_name_and_stays_to_be_mended(explorer, name, nonsense):
    explorer.load("mine.csv", csv(TABLE))
    explorer.controls[name].value = nonsense
    assert name in explorer.message and explorer.controls[name].value == nonsense
    explorer.controls[name].value = ""
    assert not explorer.message


def test_copies_can_be_kept_apart_even_after_rows_were_dropped(explorer):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 8))).add_prefix("x")
    table = pd.concat([wide] * 3, ignore_index=True)
    table.loc[0, "x0"] = np.nan
    explorer.load("thrice.csv", csv(table))
    together, menu = explorer.dataset.loo_error, explorer.controls["groups"]
    assert "groups=range(" in explorer.sentence
    (apart,) = (entry for entry in menu.options if entry.startswith("range("))
    menu.choose(apart)
    assert pasted(explorer).groups.tolist() == [*range(44)] and menu.value == apart
    assert explorer.dataset.loo_error < together and "groups=" not in explorer.sentence


def test_the_advice_for_a_data_loader_is_reached_as_told(explorer):
    explorer.set(batch=8, steps=None)
    assert "choose a “step budget”, and set “short last batch” to “kept”" in explorer.sentence
    explorer.controls["steps"].value, explorer.controls["drop_last"].label = 100, "kept"
    assert "once an epoch, with the short last batch" in explorer.sentence


def test_where_rate_0_wins_the_advice_for_it_is_reached_as_told(monkeypatch):
    explorer = undrawn(monkeypatch, LINE, batch=None, p=0.5)
    assert "pass p=1. In this explorer, type 1 in the box named p." in explorer.sentence
    follow(explorer, "p")
    assert explorer.dataset.rate == 0 and "Dropout(0)" in explorer.snippets["PyTorch"]


@pytest.mark.parametrize(
    ("name", "label"), [("standardize", "standardised"), ("steps", "1000")], ids=str
)
def test_a_plan_that_is_too_slow_names_the_menus_that_mend_it(explorer, name, label):
    explorer.load("tiny.csv", csv(TABLE.assign(_id=TABLE["_id"] * 1e-8)))
    explorer.controls["standardize"].label = "in their own units"
    explorer.controls["steps"].label = "none; fresh batches"
    assert f"“{explorer.controls[name].description}”" in told(explorer)
    explorer.controls[name].label = label
    assert not explorer.message and explorer.dataset.steps < 10**6


def test_what_was_said_of_one_sheet_does_not_carry_over_to_another(explorer):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        TABLE.assign(site=rated(1, 2)).to_excel(writer, sheet_name="low", index=False, startrow=3)
        TABLE[:9].to_excel(writer, sheet_name="top", index=False)
    explorer.load("book.xlsx", book.getvalue())
    explorer.set(header=4, levels=["site"], totals="keep")
    explorer.controls["sheet"].choose("top")
    assert pasted(explorer).X.shape == (9, 3) and explorer.controls["header"].value == ""
    assert explorer.settings["totals"] is None
    explorer.set(sheet="low", header=4)
    assert explorer.settings["header"] == 4


def test_a_file_too_large_to_upload_reaches_advice_and_pasted_code(explorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(script, "MOST_NUMBERS", 10)  # so that it is too large to write out too
    (tmp_path / "it's.csv").write_bytes(with_cells(""))
    explorer.upload._handle_custom_msg({"name": "it's.csv", "size": 10**8}, [])
    (call,) = re.findall(r"widgets\.your_data\(.*\)", explorer.message)
    large = eval(call, {"widgets": widgets, "dl": dl, "target": "y"})
    notebook = {}
    for _ in range(2):
        exec(large.snippets["scikit-learn"], notebook)
        np.testing.assert_array_equal(notebook["problem"].X, large.problem.X)
    assert large.problem.n == 24
    with pytest.raises(ValueError, match="Run the cell"):
        widgets.YourData.held("another table's")


def test_a_file_that_is_no_table_is_told_the_way_from_pandas(explorer):
    explorer.load("mine.csv.gz", gzip.compress(csv(TABLE)))
    (call,) = re.findall(r"widgets\.your_data\(.*\)", explorer.message)
    given = eval(call, {"widgets": widgets, "dl": dl, "frame": TABLE[:9], "target": "y"})
    assert given.problem.n == 9


def test_labels_of_groups_stay_text(explorer):
    explorer.load("mine.csv", with_cells(plot=rated("1.1", "1.10", "7", "007", "2")))
    explorer.controls["groups"].choose("plot")
    assert pasted(explorer).groups.max() == 4


def test_a_faulty_column_can_be_unticked_and_a_mostly_empty_one_ticked(explorer):
    explorer.load("typo.csv", with_cells("broken", rare=[*np.sqrt(range(10))] + [""] * 15))
    assert "do without the column" in explorer.message
    explorer.controls["features"].choose("_id", False)
    assert pasted(explorer).X.shape == (25, 2) and "mostly empty" in explorer.notes.value
    explorer.controls["features"].choose("rare", True)
    assert pasted(explorer).X.shape == (10, 3) and "mostly empty" not in explorer.notes.value


def test_columns_that_were_left_out_are_unticked_and_keep_their_reasons(explorer):
    late = [5, 6] + [1] * 23  # constant once the two incomplete rows have gone
    explorer.load("mine.csv", with_cells("", "", id=range(25), year=2020, late=late))
    menu = explorer.controls["features"]
    assert menu.value == tuple(NAMES)
    menu.choose(NAMES[0], False)
    assert pasted(explorer).features == tuple(NAMES[1:])
    reasons = "'id': row numbers; 'year': one constant value; 'late': one constant value."
    assert reasons in unescape(explorer.notes.value)
    menu.choose("_id", False)
    assert "late" not in explorer.notes.value
    menu.choose("late", True)
    assert pasted(explorer).features == ("late", NAMES[1])


def test_the_alert_names_the_column_that_wins_back_most_and_not_the_emptiest(explorer):
    table = TABLE.assign(twin=TABLE["_id"] ** 2)
    table.loc[:8, ["_id", "twin"]] = np.nan
    explorer.load("twins.csv", csv(table))
    assert re.match('<p role="alert".*only 16 of the 25 .*untick several', explorer.notes.value)
    table.loc[20:23, "$cost_1$"] = np.nan
    explorer.load("gaps.csv", csv(table))
    assert "'$cost_1$' wins back the most, 4: untick it" in unescape(explorer.notes.value)
    explorer.controls["features"].choose("$cost_1$", False)
    assert explorer.problem.n == 12 + 4


def test_losing_many_rows_is_an_alert_that_names_the_column_with_the_gaps(explorer):
    explorer.load("gaps.csv", with_cells("", site=rated("north", "south", "NA")))
    assert re.match('<p role="alert".*only 16 of the 25 .*site.*untick it', explorer.notes.value)
    explorer.controls["groups"].choose("site")
    assert re.match('<p role="alert".*site.*choose another', explorer.notes.value)
    explorer.controls["groups"].choose("")
    explorer.controls["features"].choose("site", False)
    assert pasted(explorer).n == 24 and "alert" not in explorer.notes.value
