import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from edge.core.spreadsheet import Column, read_sheet
from edge.errors import InputError

COLUMNS = {
    "file": Column(("file", "file name")),
    "x": Column(("position",), is_numeric=True, units={"": 1, "m": 1, "cm": 0.01}),
}


def read(tmp_path, text):
    path = tmp_path / "sheet.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(row.text("file"), row.numbers["x"]) for row in read_sheet(path, COLUMNS).rows]


@pytest.mark.parametrize(
    "text",
    [
        "file,position\né.jpg,-1.5\nb.jpg,2\n",
        "\ufeffFile Name;Position (m);\r\né.jpg;-1,5;\r\n;;\r\nb.jpg;2;\r\n",
        'Trial 4, north field\n\n" FILE ",note,POSITION_M\n é.jpg,"a; b","−1,5"\nb.jpg,,+2.0',
        "sep=;\nposition;file\n-1.5;é.jpg\n2E0;b.jpg\n",
        "filename\tposition\ré.jpg\t-1,500\rb.jpg\t2,0\r",
        "file,position\n-,[cm]\né.jpg,-1.5\nb.jpg,0.02 m",
        "file;position\né.jpg;-1,5\u00a0m\nb.jpg;2",
        "file,position (m)\né.jpg,\u2013150cm\nc.jpg,N/A\n,7\nb.jpg,2 m\n-,-\nTotal,0.5",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [("é.jpg", -1.5), ("b.jpg", 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,place\na,1", "no row has the headings.*position"),
        ("file,position\n", "no rows"),
        ("file,position\na,1\n\nb,far", "row 4, column position: 'far' is not a plain number"),
        ("file,position\na", "row 2, column position: it is empty"),
        ("file,position\na,1,5", "row 2 has more cells"),
        ('file,position\na,"1,250"', "could be 1.25 or 1250"),
        ("file;position\na;0,5\nb;1.250", "row 3.*could be 1.25 or 1250"),
        ("file;position\na;2\nb;1.000", "row 3.*ambiguous.*1 or 1000"),
        ("file;position\na;250\nb;1,000", "ambiguous"),
        ("file,position\na,500\nb,1.125", "ambiguous"),
        ("file,position\na,50\nb,1.000", "ambiguous"),
        ("file\tposition\na\t1.250\nb\t2.500", "ambiguous"),
        ("file,position,note\na,250,\nb,1,000", "row 3.*1,000 may be one number"),
        ("file,position (m)\na,2 kg", "'2 kg' is not in the column's unit, m"),
        ("file,position\na,2 cm\nb,3", "'3' is not in the column's unit, cm"),
        ("file,position (m)\n,cm\na,2", "cm is not the unit of its heading"),
        ("file,position\na,1 2", "not a plain number"),
        ("file,position m,position ft\na,1,3", "position m and position ft mean the same"),
        ("file,position\né,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_sheet_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"sheet.csv: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (";", "500|1 000|2\u00a0000,5|3\u202f000|4'000", [500, 1000, 2000.5, 3000, 4000]),
        (";", "250|500|1.000", [250, 500, 1000]),
        (",", '62.5|500|"2,500"', [62.5, 500, 2500]),
        (",", "3.125|100", [3.125, 100]),
        (";", "500|1.000|1.234,5", [500, 1000, 1234.5]),
        (",", '"1,000"|"1,000,000"', [1000, 1e6]),
        (",", "0.125|1.000|2", [0.125, 1, 2]),
        (",", "0|1.250|2.500", [0, 1.25, 2.5]),
        (",", "-2|1.125", [-2, 1.125]),
        (";", "1,250|2,500", [1.25, 2.5]),
    ],
)
def test_thousands_and_decimals_are_settled_by_the_sheet(tmp_path, delimiter, cells, values):
    rows = "".join(f"a{delimiter}{cell}\n" for cell in cells.split("|"))
    assert [x for _, x in read(tmp_path, f"file{delimiter}position\n{rows}")] == values


def test_incomplete_rows_are_left_out_with_one_warning(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("file,position\nnone,1\nb,\nn/a,2\n" + "c,#N/A\n" * 100)
    sheet = read_sheet(path, COLUMNS)
    assert [row.text("file") for row in sheet.rows] == ["none"]
    (warning,) = sheet.warnings
    assert "row 3 (no position), row 4 (no file)" in warning and "97 more" in warning


def workbook(path, *worksheets):
    book = Workbook()
    for rows in worksheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [
        ["file", "position", "plot", "dose", "day"],
        [12, 500, 7, 0.005, datetime.date(2026, 6, 1)],
        ["b", 1.125],
    ]
    book = workbook(path := tmp_path / "sheet.xlsx", [["Notes"]], rows, rows[:2])
    book.worksheets[2]["C2"].number_format, book.worksheets[2]["D2"].number_format = "000", "0.0%"
    book.save(path)
    sheet = read_sheet(path, COLUMNS)
    assert list(sheet.rows[0].labels.values()) == ["12", "500", "007", "0.5%", "2026-06-01"]
    assert sheet.rows[1].numbers == {"x": 1.125} and "only worksheet Sheet2 is read" in sheet.warnings[0]


def test_a_bad_workbook_is_refused_by_name(tmp_path):
    workbook(path := tmp_path / "sheet.xlsx", [["file", "position"], ["a", "=1+1"]])
    with pytest.raises(InputError, match="formula in B2 has no result"):
        read_sheet(path, COLUMNS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"sheet\.xlsx: cannot be read as an xlsx"):
        read_sheet(path, COLUMNS)


@pytest.mark.parametrize(
    ("cells", "units", "warned"),
    [("top|low", {}, 0), ("1|2", {}, 0), ("1 m|2 m", {"x": "m"}, 0), ("1 m|top", {}, 1)],
)
def test_a_heading_that_may_be_a_label_is_read_only_over_lengths(tmp_path, cells, units, warned):
    rows = "".join(f"a,{cell}\n" for cell in cells.split("|"))
    (path := tmp_path / "sheet.csv").write_text(f"File name,trial.xlsx\nfile,position\n{rows}")
    maybe = Column(["position"], required=False, is_numeric=True, units={"m": 1}, may_be_label=True)
    sheet = read_sheet(path, COLUMNS | {"x": maybe})
    assert (sheet.units, len(sheet.warnings)) == (units, warned)
    assert [row.labels["position"] for row in sheet.rows] == cells.split("|")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(body=st.text('a1,.;"\t\r\n -e\0', max_size=30))
def test_any_text_gives_numbers_or_one_line(tmp_path_factory, body):
    try:
        rows = read(tmp_path_factory.getbasetemp(), "file;position\n" + body)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert rows and all(abs(x) < float("inf") for _, x in rows)
