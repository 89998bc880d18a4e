import csv
import datetime
import json
import re
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.tables.number_formats import show
from redraft.files.tables.reading import read_table
from redraft.files.tables.writing import check_destination, write_table
from redraft.schemas.base import MAX_BATCH_ROWS

WANTED = {"product_name": True, "notes": False}
CLEAN = 'sku,product_name,notes\n007,Crème Jug,"1 l, glass\nsays ""hi"""\n012,Towel,\n012,Towel,\n'
ROWS = [
    {"sku": "007", "product_name": "Crème Jug", "notes": '1 l, glass\nsays "hi"'},
    *[{"sku": "012", "product_name": "Towel"}] * 2,
]


def separated(separator):
    return re.sub(",(?! )", separator, CLEAN)


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=WANTED, name="in.csv", encoding=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, encoding, wanted)

    return read


def workbook(path, *sheets, edit=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(path)
    return path


def with_sheet_xml(path, xml):
    with zipfile.ZipFile(workbook(path, [["task"]])) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in {**parts, "xl/worksheets/sheet1.xml": xml}.items():
            new.writestr(name, data)
    return path


SAVED = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": separated("\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "semicolons": separated(";"),
    "bars": separated("|"),
    "sep line": "sep=;\n" + separated(";"),
    "spaced": separated(", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Spring range\n\n" + CLEAN,
    "padded title": "Spring range;;\n;;\n" + separated(";"),
    "details": "# Exported: today\nSource:,shop\n" + CLEAN,
    "empty rows": CLEAN.replace("\n012", "\n\n , ,\n012") + ",,\n",
    "empty last column": CLEAN.replace("notes", "notes,").replace('"\n', '",\n'),
    "header again": CLEAN.replace("\n012", "\nsku,product_name,notes\n012"),
    "decomposed": CLEAN.replace("è", "e\u0300"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "JSON Lines": "\n\n".join(map(json.dumps, ROWS)),
    "JSON array": json.dumps(ROWS, indent=1),
}


@pytest.mark.parametrize("wanted", [WANTED, {}], ids=["by names", "by shape"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, way, wanted):
    assert list(read(SAVED[way], wanted, "in.txt").inputs()) == ROWS


def test_headers_match_in_any_case_and_spacing_and_are_kept_as_typed(read):
    table = read(" Product Name ,NOTES,Task\n Jug ,x,Sell it\n")
    assert table.rows == [{"Product Name": " Jug ", "NOTES": "x", "Task": "Sell it"}]
    assert list(table.inputs()) == [{"product_name": "Jug", "notes": "x", "task": "Sell it"}]


@pytest.mark.parametrize(
    ("content", "rows", "notice"),
    [
        ("task\nOne, two\nThree; four\n", [["One, two"], ["Three; four"]], "one column"),
        ("Ideas\n\ntask\nOne\n", [["One"]], "header is row 3"),
        ('task\tn\n"Best" jug\t5"\n', [['"Best" jug', '5"']], "read as text"),
        (",task\n0,One\n", [["0", "One"]], "column 1 has no name"),
        ("task,n\nOne\nTwo,2\n", [["One", ""], ["Two", "2"]], "fewer cells.*row 2"),
        ("task\nCafé\n".encode("cp1252"), [["Café"]], "Windows-1252.*--encoding"),
    ],
)
def test_every_guess_comes_with_a_notice(read, content, rows, notice):
    table = read(content, {})
    assert [list(row.values()) for row in table.rows] == rows
    assert re.search(notice, " ".join(table.notices))


def test_values_are_not_mistaken_for_separators_or_headers(read):
    assert read("name;price\nJug;3,50\nCup;2,10\n", {}).rows[0] == {"name": "Jug", "price": "3,50"}
    assert len(read("title,kind\nFix it,Bug\nPlan it,Task\nDo it,Bug\n", {}).rows) == 3
    assert read("task\nЧай\n".encode("cp1251"), {}, encoding="cp1251").rows == [{"task": "Чай"}]


@pytest.mark.parametrize(
    ("content", "wanted", "said"),
    [
        ("", {}, "nothing in it"),
        ("task,n\n", {}, "only a header"),
        ("sku,title\n1,Jug\n", WANTED, "no column 'product_name'.*'sku', 'title'"),
        ("task,n,n\na,1,2\n", {}, "row 1: two columns are named 'n'"),
        ("Task,TASK\na,b\n", {}, "could each be 'task'"),
        ("task,n\na,1\n\nb, c,2\n", {}, "row 4, column 3: '2' is under no name"),
        ('task,n\na,1\n"b,2\nc,3\n', {}, "row 3: .*quotation mark is not closed"),
        ("a,b;c\nx,y;z\n", {}, "could be separated by ',' or by ';'"),
        ("Jug,3.50\nCup,2.10\n", {}, "which row is the header"),
        ("task,price\n,EUR\na,3\n", {}, "row 2 looks like units"),
        ("task,price\na,3\nb,4\nTotal,7\n", {}, "row 4 looks like a total"),
        ("Product name,n\n#REF!,1\n", WANTED, "row 2, column 'Product name': #REF!"),
        ('{"task": "a"}\n\n{"task": "b",}\n', {}, "line 3: not valid JSON"),
        ('{"task": "a"}\n[1]\n', {}, "line 2: .* is not an object"),
        ('{"task": NaN}', {}, "line 1: NaN"),
        ('{"task": "a", "task": "b"}', {}, "given twice"),
        ('{"task": "\\ud83d"}', {}, "half of a character"),
        ("<html><table>", {}, "is HTML"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_place_and_cause(
    read, content, wanted, said
):
    with pytest.raises(InvalidRequest, match=rf"in\.csv.*{said}"):
        list(read(content, wanted).inputs())


def test_json_values_keep_their_types_and_spelling(read, tmp_path):
    line = '{"task": "a\\u2028b", "price": 39.50, "n": 3, "tags": [1.1, true], "gone": null}\n'
    table = read(line.replace("1.1", "1.10"), {})
    inputs = {"task": "a\u2028b", "price": "39.50", "n": 3, "tags": [1.1, True]}
    assert list(table.inputs()) == [inputs]
    write_table(tmp_path / "out.jsonl", table.columns, table.rows)
    assert (tmp_path / "out.jsonl").read_text() == line


def test_a_merged_cell_belongs_to_every_row_that_it_covers(tmp_path):
    def merge(book):
        book.worksheets[0].merge_cells("B2:B4")

    rows = [["task", "note"], ["Cake", "contains nuts"], ["Tart"], [], ["Tea"]]
    table = read_table(workbook(tmp_path / "in.xlsx", rows, edit=merge))
    assert [row["note"] for row in table.rows] == ["contains nuts", "contains nuts", ""]
    assert (table.numbers, table.notices) == ([2, 3, 5], [])


def test_a_sheet_of_too_many_rows_is_refused_and_not_passed_over_for_a_small_one(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("redraft.files.tables.workbook.MAX_BATCH_ROWS", 1)
    long = [["Product name", "notes"], *[["Jug", "glass"]] * 200]
    path = workbook(tmp_path / "in.xlsx", [["Product name", "owner"], ["Example", "Ann"]], long)
    with pytest.raises(TooLarge, match="rows; split it"):
        read_table(path, wanted=WANTED)
    assert len(read_table(path, wanted={"owner": True}).rows) == 1


def test_a_workbook_is_read_as_its_cells_show_and_written_back_with_its_numbers(tmp_path):
    def formats(book):
        sheet = book.worksheets[1]
        sheet["B4"].number_format, sheet["D4"].number_format = "000", '#,##0.00\\ "€"'
        sheet.row_dimensions[4].hidden = True

    day = datetime.datetime(2024, 1, 31)
    header = [None, "sku", "Product name", "price", "added", "ean", "new"]
    data = [["Range"], [], header, [None, 7, "Jug", 1239.5, day, 4006381333931, True]]
    path = workbook(tmp_path / "in.xlsx", [["Read me"], ["Please"]], data, edit=formats)
    table = read_table(path, wanted=WANTED)
    shown = ["007", "Jug", "1,239.50 €", "2024-01-31", "4006381333931", "TRUE"]
    assert (list(table.rows[0].values()), table.numbers) == (shown, [4])
    assert re.search("read the sheet 'Sheet1'.*hidden rows", " ".join(table.notices))
    write_table(tmp_path / "out.xlsx", table.columns, table.rows)
    [_, written] = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert written == (7, "Jug", 1239.5, day, 4006381333931, "TRUE")
    assert read_table(tmp_path / "out.xlsx").rows == table.rows


@pytest.mark.parametrize(
    ("number", "format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (-12.0, "General", "-12"),
        (2.675, "0.00", "2.68"),
        (0.155, "0.0%", "15.5%"),
        (5551234, "000\\-0000", "555-1234"),
        (-5, "#,##0.00;[Red]#,##0.00", "-5.00"),
        (-5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$5.00"),
        (-5, "0_);(0)", "(5)"),
        (39, "[$€-407]\\ 0.##", "€ 39"),
        (1.5, 'General" kg"', "1.5 kg"),
        (3, '0" days"', "3 days"),
        (12345.678, "0.00E+00", "12345.678"),
        (45322.5, "dd/mm/yy hh:mm", "2024-01-31 12:00"),
        (1.5, "[h]:mm", "36:00"),
    ],
)
def test_numbers_are_shown_by_their_format(number, format, text):
    assert show(number, format, from_1904=False) == text


def test_the_1904_date_system_gives_the_same_day():
    assert show(45322 - 1462, "d-mmm-yy", from_1904=True) == "2024-01-31"


def test_a_formula_that_was_never_calculated_is_refused(tmp_path):
    with pytest.raises(InvalidRequest, match="row 2, column 1: the formula has no stored value"):
        read_table(workbook(tmp_path / "in.xlsx", [["task"], ["=1+1"]]))


def test_a_far_cell_costs_no_memory(tmp_path):
    path = workbook(
        tmp_path / "in.xlsx", [["task"], ["a"]], edit=lambda b: b.active.cell(10**6, 16_000, "x")
    )
    with pytest.raises(InvalidRequest, match="row 1000000, column 16000"):
        read_table(path)


def test_tables_over_the_limits_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(TooLarge, match=f"{MAX_BATCH_ROWS:,} rows"):
        read("task\n" + "a\n" * (MAX_BATCH_ROWS + 1), {})
    with pytest.raises(TooLarge, match="columns"):
        read(",".join(f"c{n}" for n in range(1_001)) + "\n1\n", {})
    with pytest.raises(TooLarge, match="unpacks to more than"):
        read_table(with_sheet_xml(tmp_path / "bomb.xlsx", b" " * 30_000_000))
    with pytest.raises(InvalidRequest, match="damaged"):
        read_table(with_sheet_xml(tmp_path / "dtd.xlsx", '<!DOCTYPE a [<!ENTITY b "c">]><a/>'))
    monkeypatch.delattr("redraft.files.tables.workbook.Workbook._value")  # no cell is read first
    rows = "".join(f"<row><c><v>{n}</v></c></row>" for n in range(201_000))
    with pytest.raises(TooLarge, match="200,000 rows"):
        read_table(with_sheet_xml(tmp_path / "long.xlsx", f"<sheetData>{rows}</sheetData>"))


RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "{=1}", "<r>x</r>", "_x0041_", "-5"]


def test_no_cell_of_the_output_runs_as_a_formula(tmp_path):
    for name in ("out.csv", "out.xlsx"):
        write_table(tmp_path / name, ["=task"], [{"=task": text} for text in RISKY])
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=task", *(f"'{text}" for text in RISKY[:6]), *RISKY[6:]]
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert {cell.data_type for cell in column} == {"s"}
    assert [row["=task"] for row in read_table(tmp_path / "out.xlsx").rows] == RISKY


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.text('a1é水 ,;|"\n\t<&\x1b', max_size=8).map("x{}".format), min_size=2, max_size=8),
    st.sampled_from(["csv", "tsv", "jsonl", "xlsx"]),
)
def test_what_is_written_reads_back_the_same(cells, suffix):
    rows = [{"task": a, "n": b} for a, b in zip(cells, reversed(cells), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, f"t.{suffix}"), ["task", "n"], rows)
        assert read_table(Path(folder, f"t.{suffix}")).rows == rows


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.xlsx"])
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def rows():
        yield {"a": "1"}
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / name, ["a"], rows())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_text_too_long_for_a_workbooks_cell_is_not_cut(tmp_path):
    with pytest.raises(InvalidRequest, match="Row 2, column 'a' has 40,000 characters"):
        write_table(tmp_path / "out.xlsx", ["a"], [{"a": "x" * 40_000}])


def test_the_destination_is_never_the_input_and_must_be_writable(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("task\na\n")
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "twin.csv").hardlink_to(source)
    refused = dict.fromkeys(["in.csv", "link.csv", "twin.csv"], "is the input")
    for name, said in {**refused, "no/out.csv": "Cannot write", "out.pdf": "extension"}.items():
        with pytest.raises(InvalidRequest, match=said):
            check_destination(tmp_path / name, source)
    check_destination(tmp_path / "out.CSV", source)
