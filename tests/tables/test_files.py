"""A file in any usual form gives the numbers that were written to it."""

import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from table_files import open_document, text, workbook

from droplab import Problem, tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["dose", "mass", "y"]
ROWS = [[1.5, 20, 3.25], [-2.25, 35, 4.5], [4.0, 10, 9.75], [0.5, 70, 1.0], [8.75, 45, 6.5]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = "dose,mass,y\n" + BODY
LINES = CLEAN.splitlines(keepends=True)


def assert_clean(source, names=NAMES):
    table = Problem.from_table(source, names[-1])
    assert [*table.features, table.target] == names
    restored = np.column_stack([table.X * table.x_scale + table.x_offset, table.y + table.y_offset])
    np.testing.assert_allclose(restored, ROWS, atol=1e-12)
    return table


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.strip().replace(",", '","') + '"\n' for line in LINES),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n\n"),
    "separator after each line": CLEAN.replace("\n", ",\n"),
    "separator after each row": LINES[0] + BODY.replace("\n", ",\n"),
    "separator after the header": "dose,mass,y,\n" + BODY,
    "single quotes": "".join("'" + line.strip().replace(",", "','") + "'\n" for line in LINES),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "numpy.savetxt with commas": "# " + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
}
WITH_EXTRAS = {
    "title": ("Trial of 2024\n\n" + CLEAN, 1),
    "padded title": ("Trial,,\n" + CLEAN, 1),
    "title with commas": ("Trial, second run, by the lab, final\n" + CLEAN, 1),
    "export details": ("Rows:,5\nAuthor,the lab\n\n" + CLEAN, 1),
    "comment": ("# dose, mass, effect\n" + CLEAN, 1),
    "group names": ("in,in,out\n" + CLEAN, 1),
    "units": (LINES[0] + "mg,kg,mm\n" + BODY, 2),
    "no units": (LINES[0] + "-,-,-\n" + BODY, 2),
    "extremes": (CLEAN + "\nMin,10,1\nMax,70,9.75\nStd dev,23.3,3.32\n", 8),
    "repeated header": ("".join([*LINES[:3], LINES[0], *LINES[3:]]), 4),
    "subtotal": ("".join([*LINES[:3], "Subtotal,55,7.75\n", *LINES[3:]]), 4),
    "footer": (CLEAN + "Source: the lab\n", 7),
    "total": (CLEAN + "Total,180,25\n", 7),
    "mean": (CLEAN + "Mean,36,5\n", 7),
    "bare total": (CLEAN + "12.5,180,25\n", 7),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    assert_clean(text(FORMS[form]))


@pytest.mark.parametrize("form", WITH_EXTRAS)
def test_rows_that_are_no_data_are_left_out_with_a_warning(form):
    content, line = WITH_EXTRAS[form]
    with pytest.warns(UserWarning, match=rf"Left out line {line}\b"):
        assert_clean(text(content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Größe", "température", "µg/m³", "Preis €", "Año", "°C", "£"])
def test_encodings(encoding, name):
    assert_clean(io.BytesIO(CLEAN.replace("dose", name).encode(encoding)), [name, "mass", "y"])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_the_file(encoding):
    content = "town,y\n" + "Bonn,1.5\nUlm,2.5\n" * 20_000 + "Köln,4\n"
    assert "town=Köln" in Problem.from_table(io.BytesIO(content.encode(encoding)), "y").features


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(2, 30), st.integers(2, 6)),
    separator=st.sampled_from(",;\t |"),
    decimal=st.sampled_from(".,"),
    digits=st.sampled_from([0, 1, 2, 6]),
    labels=st.booleans(),
    title=st.sampled_from(["", "Results\n", "Run 7\n\n"]),
)
def test_what_pandas_writes_is_read_back(seed, shape, separator, decimal, digits, labels, title):
    values = np.random.default_rng(seed).normal(50, 100, shape).round(digits)
    frame = pd.DataFrame(values if digits else values.astype(int)).add_prefix("x")
    if labels:
        frame.insert(0, "who", [f"Smith, {chr(97 + i % 26)}" for i in range(len(frame))])
    read = tables.read(text(title + frame.to_csv(sep=separator, decimal=decimal, index=False)))
    assert read.to_dict("list") == frame.to_dict("list")


def test_every_kind_of_source(tmp_path):
    path = tmp_path / "my data.CSV"
    path.write_text(CLEAN, encoding="utf-8-sig")
    with path.open("rb") as binary, path.open(encoding="utf-8") as decoded:
        for source in (path, str(path), binary, binary, decoded, io.StringIO(CLEAN)):
            assert_clean(source)
        assert not binary.closed


def test_reading_first_changes_nothing():
    content = "Title\n;a;a;kind;y\n1;1,5;1.200;u;3\n2;2,5;900;v;NA\n3;4;2.100;v;8\n4;7;30;u;1\n"
    frame = tables.read(text(content))
    direct, later = (Problem.from_table(s, "y", missing="drop") for s in (text(content), frame))
    np.testing.assert_equal(vars(direct), vars(later))
    assert direct.features == ("a (1)", "a (2)", "kind=v")
    assert direct.x_offset[1] == 1110
    assert tables.numeric_columns(frame) == ["a (1)", "a (2)", "y"]


def test_header_one_field_short_as_r_writes_it():
    rows = "".join(f'"{i}",{line}' for i, line in enumerate(LINES[1:], start=1))
    assert "row numbers" in assert_clean(text(LINES[0] + rows)).notes[0]


def test_a_short_header_over_repeated_values_is_ragged():
    with pytest.raises(ValueError, match="line 2 .* 3 field"):
        tables.read(text("x,y\n7,5,2\n2,5,3\n7,1,7\n"))


@pytest.mark.parametrize(
    "content",
    ["x,z,y\n1,0,2\n0,0,0\n0,1,0\n0,0,3\n1,1,1\n", "who,y\nAl,1\nBo,2\nCy,7\nDi,3\nMax,4\n"],
)
def test_a_last_row_that_only_resembles_a_summary_is_kept(content):
    assert len(tables.read(text(content))) == 5


def test_spaces_between_thousands_do_not_pass_for_the_separator():
    frame = tables.read(text("a;b\n-1 694,54;2 255,8\n1 470,09;1 883,95\n1 745,07;3 586,74\n"))
    assert frame.b.tolist() == [2255.8, 1883.95, 3586.74]


def test_no_header():
    table = assert_clean(text(BODY), ["column 1", "column 2", "column 3"])
    assert "no header" in table.notes[0]


@pytest.mark.parametrize("names", [["1100", "1102", "y"], ["0", "1", "2"], ["400.5", "9", "y"]])
def test_numbers_as_names(names):
    assert_clean(text(",".join(names) + "\n" + BODY), names)


def test_workbook_with_title_offset_and_other_sheets():
    data = [["Trial"], [], [None, 1100, 1102, "y"], *([None, *row] for row in ROWS)]
    table = assert_clean(workbook(notes=[["Read me"]], data=data), ["1100", "1102", "y"])
    assert "'data', and left out 'notes'" in table.notes[0]


def test_workbook_with_numbers_as_text():
    assert_clean(workbook(data=[NAMES, ["1,5", "20", 3.25], *ROWS[1:]]))


@pytest.mark.parametrize("gap", ["", "NA", "?", "#DIV/0!", "#N/A", "-"])
def test_gaps_in_text_and_workbooks(gap):
    for source in (text(CLEAN + f"1,{gap},2\n"), workbook(data=[NAMES, *ROWS, [1, gap, 2]])):
        with pytest.raises(ValueError, match="1 in 'mass'; the first is on line 7.*\"drop\""):
            Problem.from_table(source, "y")
        with pytest.warns(UserWarning, match="Dropped 1 of 6 rows"):
            assert Problem.from_table(source, "y", missing="drop").n == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,2\n" + BODY + "1,2,3,4\n", "line 7 .* 2 field.*line 13"),
        (CLEAN + "1,2,3,4\n", "line 7 .* 4 field"),
        (CLEAN + "1,2", "line 7 .* 2 field"),
        (LINES[0] + "1,2\n" + BODY, "line 2 .* 2 field"),
        (CLEAN + "\nSecond region\n" + CLEAN, "line 8 .*Second region"),
        (CLEAN + BODY * 500 + "1,2\n" + BODY, "line 2507 "),
        (CLEAN + '1,2,"3\n' + BODY, "line 7 .*quotation marks"),
        (CLEAN + "\n1,ca. 2,3\n", "'mass' holds 'ca. 2' on line 8"),
        (LINES[0] + "one,2,3\n" + BODY, "'dose' holds 'one' on line 2"),
        ("", "no rows"),
        (LINES[0], "no rows"),
        (LINES[0] + LINES[1], "two or more rows"),
    ],
    ids=range(12),
)
def test_broken_files_name_the_first_fault(content, message):
    with pytest.raises(ValueError, match=message):
        Problem.from_table(text(content), "y")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (LINES[0].encode(), "only a header"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a picture"),
        (workbook(a=[["Read me"], ["first", "second"]]).getvalue(), "only text"),
        (b"PK\x03\x04 cut short", "neither text nor a workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0), "neither text nor a workbook.*pandas"),
        (b"PAR1\x15\x04\x15\x30", "neither text nor a workbook.*pandas"),
        (b'[{"x": 1, "y": 2}]', "JSON.*pandas"),
        (b'[\n{"x": 1, "y": 2},\n{"x": 3, "y": 5}\n]', "JSON.*pandas"),
    ],
    ids=["empty", "header", "png", "prose", "zip", "gzip", "parquet", "json", "json lines"],
)
def test_a_file_without_a_table_is_told_why(data, message):
    with pytest.raises(ValueError, match=message):
        tables.read(io.BytesIO(data))


def test_sources_that_are_no_files():
    with pytest.raises(ValueError, match="Download"):
        tables.read("file:///data.csv")
    with pytest.raises(TypeError, match=r"Problem\(X, y\)"):
        tables.read(np.eye(3))


def test_a_file_too_large_for_memory_is_refused_unread():
    class Huge(io.BytesIO):
        def seek(self, *_):
            return 10**15

        def read(self, *_):
            pytest.fail("the file was read")

    with pytest.raises(ValueError, match="Reading the file needs"):
        tables.read(Huge())


@pytest.mark.parametrize(
    "text", ["x,y\n1,5,7\n2,25,3\n4,5,9\n", "name,x,y\nAnn,1,5,7\nBo,2,25,3\nCy,4,5,9\n"]
)
def test_an_unquoted_decimal_comma_does_not_pass_for_row_labels(text):
    with pytest.raises(ValueError, match="ambiguous.*decimal comma"):
        Problem.from_table(io.StringIO(text), "y")


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_is_named(version):
    pd.DataFrame(ROWS, columns=NAMES).to_stata(file := io.BytesIO(), version=version)
    with pytest.raises(ValueError, match="neither text nor a workbook.*pandas"):
        tables.read(file)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Цена", "cp1251"), ("価格", "shift_jis"), ("价格", "gbk"), ("Wysokość", "cp1250")],
)
def test_another_encoding_is_noted_and_can_be_given(name, encoding):
    file = io.BytesIO(CLEAN.replace("dose", name).encode(encoding))
    assert re.search("Windows-1252.*encoding=", *Problem.from_table(file, "y").notes)
    with pytest.raises(ValueError, match="matches no column.*encoding="):
        Problem.from_table(file, name)
    assert Problem.from_table(file, "y", encoding=encoding).features == (name, "mass")


@pytest.mark.parametrize("name", ["BMI", "ID3", "MZ"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_name_that_looks_like_a_file_signature(name, encoding):
    content = CLEAN.replace("dose", name).replace("mass", "Größe")
    assert_clean(io.BytesIO(content.encode(encoding)), [name, "Größe", "y"])


def test_a_sheets_own_numbers_say_nothing_about_those_typed_as_text():
    book = workbook(data=[NAMES, ["1,234", 1.234, 1.5], [2.5, 2.125, 2.5], [7, 5, 1]])
    with pytest.raises(ValueError, match="'1,234' on line 2, which is ambiguous"):
        Problem.from_table(book, "y")
    assert tables.read(book, decimal=",").iloc[0].tolist() == [1.234, 1.234, 1.5]


def test_a_merged_label_belongs_to_each_of_its_rows():
    sites = ["north", None, None, "south", None]
    rows = [["site", *NAMES], *([site, *row] for site, row in zip(sites, ROWS, strict=True))]
    frame = tables.read(workbook(["A2:A4", "A5:A7"], data=rows))
    assert frame.site.tolist() == ["north"] * 3 + ["south"] * 2


@pytest.mark.parametrize("who", ["Al", '"Al\nJr"', '5" nail'])
def test_blocks_join_without_a_seam(monkeypatch, who):
    monkeypatch.setattr("droplab.tables.delimited.BLOCK", 30)
    frame = tables.read(text("who,x,y\n" + f"{who},1.5,2\nBo,4,NA\n\n" * 9 + "Cy,oops,1"))
    assert frame.who.nunique() == 3 and frame.y.count() == 10 and frame.x.iloc[-1] == "oops"
    assert frame.index[-1] == 2 + 9 * (3 + who.count("\n"))


@pytest.mark.filterwarnings("error")
def test_workbooks_use_no_deprecated_interface():
    for book in (workbook(data=[NAMES, *ROWS]), open_document([NAMES, *ROWS])):
        assert tables.sheets(book) == ["data"]
        assert assert_clean(book).notes == ()


@pytest.mark.parametrize("content", [CLEAN + "\x1a", CLEAN.strip() + "\x1a", "Trial\x1a\n" + CLEAN])
def test_a_ctrl_z_byte(content):
    assert_clean(text(content))


def test_a_byte_that_windows_1252_lacks():
    table = assert_clean(io.BytesIO(b"d\x81se,mass,y\n" + BODY.encode()), ["d\x81se", "mass", "y"])
    assert re.search("Latin-1.*encoding=", *table.notes)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "PDF", "zip"])
def test_a_picture_or_an_archive_is_refused_in_a_sentence(kind):
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("table.csv", CLEAN)
    else:
        pixels = np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8)
        Image.fromarray(pixels).save(file, kind)
    with pytest.raises(ValueError, match="neither text nor a workbook.*a picture or an archive"):
        tables.read(file)
