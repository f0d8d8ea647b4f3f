import csv
import gzip
import io
import zipfile
from datetime import datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuimb as gi
from gpuimb.io import delimited, raw
from gpuimb.io.options import ReadOptions
from gpuimb.io.reading import read_raw
from tests.io.conftest import read_values

HEADER, ROWS = "amount,city,y\n", '12.5,Zürich,no\n3,"Paris, TX",yes\n-7,Köln,no\n'
CLEAN = HEADER + ROWS
EXPECTED = {"amount": [12.5, 3.0, -7.0], "city": ["Zürich", "Paris, TX", "Köln"], "y": ["no", "yes", "no"]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("ü", "u\u0308"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.rstrip(),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,\n", 1),
        HEADER + ROWS.replace("\n", ",,\n"),
        "".join("," + line for line in CLEAN.splitlines(keepends=True)),
        CLEAN.replace("no\n", "no\n\n   \n,,\n , ,\n,\n"),
        "\n\nReport for March\n\n" + CLEAN,
        "Y,,\n,,\n" + CLEAN,
        "# Exported: today\n# Rows: 3\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN + ",Grand Total,\n",
        'amount , city, y\n12.5, Zürich , no\n3, "Paris, TX", yes\n-7, Köln, no\n',
        '"amount";"city";"y"\n12,5;"Zürich";"no"\n3;"Paris, TX";"yes"\n-7;"Köln";"no"\n',
        "Sales, by city\namount;city;y\n12,5;Zürich;no\n3,0;Paris, TX;yes\n-7,0;Köln;no\n",
        "amount\tcity\ty\n12.5\tZürich\tno\n3\tParis, TX\tyes\n-7\tKöln\tno\n",
        "amount|city|y\n12.5|Zürich|no\n3|Paris, TX|yes\n-7|Köln|no\n",
    ],
    ids=repr,
)
def test_files_as_people_save_them_read_as_the_clean_one(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize("name", ["a.csv.gz", "A.CSV.GZ", "a[1]*'.csv.gz"])
def test_gzip_and_odd_names(read, name):
    assert read(gzip.compress(CLEAN.encode()), name) == EXPECTED


def test_the_encoding_is_judged_from_the_whole_file(read):
    assert read(HEADER + "1,Bern,no\n" * 30_000 + ROWS)["city"][-3:] == EXPECTED["city"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_is_found_from_letters_that_come_after_the_first_block(read, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 100)
    assert read((HEADER + "1,Bern,no\n" * 300 + ROWS).encode(encoding))["city"][-3:] == EXPECTED["city"]


def test_overrides(read):
    content = "y 1\ncity y\nПляж лёд\n".encode("koi8-r")
    assert read(content, encoding="koi8-r", separator="space", header_row=2) == {"city": ["Пляж"], "y": ["лёд"]}


def test_single_quotes_and_hashes_are_plain_text(read):
    assert read("tag,y\n#1,'-1'\n#2,'1'\n") == {"tag": ["#1", "#2"], "y": ["'-1'", "'1'"]}


def test_a_quote_that_first_appears_late_is_honoured(read):
    assert read(HEADER + "1,Bern,no\n" * 500 + '2,"a ""b"", c",no\n')["city"][-1] == 'a "b", c'


def test_a_backslash_escapes_a_quote_only_where_nothing_else_reads(read):
    assert read('x,y\n"a \\"b\\" c",1\n')["x"] == ['a "b" c']
    assert read('x,y\n"C:\\a\\",1\n')["x"] == ["C:\\a\\"]


def test_total_is_data_where_other_rows_have_it(read):
    assert read("shop,y\nTotal,1\nShell,0\nTotal,\n")["shop"] == ["Total", "Shell", "Total"]


def test_a_label_named_as_the_target_is_not_the_header(read):
    assert read(",x,y\n0,1,n\n1,2,y\n") == {"column 1": [0, 1], "x": [1, 2], "y": ["n", "y"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "4,Bern\n", "Line 5 .* fewer cells than the header's 3: '4,Bern'"),
        ("Title\n" + HEADER + "4,Bern,no,x\n" + ROWS, "Line 3 .* more cells"),
        ((HEADER + "4;Bern\n" + ROWS).replace(",", ";"), "Line 2 .* fewer cells.*';'"),
        (CLEAN + '4,"Bern,no\n5,Basel,no\n', "Line 5 .* a quote out of place"),
        (CLEAN + "Total,3,1\n", "last row .* may hold totals"),
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (",,\n,,\n", "is empty"),
        ("x,x,y\n1,2,3\n", "2 columns named 'x'"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "is not text"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_broken_file_gets_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv.gz", "whole gzip"), ("a.parquet", "as Parquet"), ("a.xlsx", "as a workbook")]
)
def test_a_file_that_is_cut_short_or_misnamed_is_refused(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(gzip.compress(CLEAN.encode())[:-9], name)


def test_a_file_too_large_for_memory_is_refused(read, monkeypatch):
    for module in (raw, delimited):
        monkeypatch.setattr(module, "size_limit", lambda: 1_000)
    with pytest.raises(MemoryError, match="free memory"):
        read(gzip.compress(CLEAN.encode() * 100), "a.csv.gz")


def test_names_match_in_any_case_but_an_exact_one_wins(tmp_path):
    (tmp_path / "a.csv").write_text("Is Fraud ,age,AGE\n1,2,3\n")
    table = read_raw(tmp_path / "a.csv", ["is fraud"], ReadOptions())
    assert list(map(table.find, ["is fraud", "is_fraud", "AGE"])) == ["Is Fraud", "Is Fraud", "AGE"]
    with pytest.raises(ValueError, match="Did you mean 'age' or 'AGE'"):
        table.find("Age")


def test_excel_keeps_precision_codes_and_dates(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    page = book.create_sheet("Data")
    for row in (
        ["Report"],
        [],
        ["x", "zip", "day", "kind", "Y"],
        [0.123456789012345, "007", datetime(2024, 2, 1), "None", 1],
        [],
        ["?", "010", datetime(2024, 2, 2, 9, 30), "other", 0],
        [1e-12, "123", None, None, 0],
    ):
        page.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_values(tmp_path / "a.xlsx") == {
        "x": [0.123456789012345, None, 1e-12],
        "zip": ["007", "010", "123"],
        "day": [datetime(2024, 2, 1), datetime(2024, 2, 2, 9, 30), None],
        "kind": ["None", "other", None],
        "Y": [1, 0, 0],
    }
    with pytest.raises(ValueError, match="is empty"):
        read_values(tmp_path / "a.xlsx", sheet="Sheet")
    with pytest.raises(ValueError, match=r"Its sheets are .*'Data'"):
        read_values(tmp_path / "a.xlsx", sheet="Nope")


def test_parquet_keeps_its_types_and_a_folder_is_one_table(tmp_path):
    pq.write_table(pa.table({"x": [1], "code": ["12"], "y": ["NA"]}), tmp_path / "part.2.parquet")
    pq.write_table(pa.table({"x": [2.5], "code": ["13"], "y": ["b"]}), tmp_path / "part.10.parquet")
    assert read_values(tmp_path) == {"x": [1.0, 2.5], "code": ["12", "13"], "y": ["NA", "b"]}


def test_folder_names_such_as_year_2024_are_a_column(tmp_path):
    pq.write_to_dataset(pa.table({"year": [2023, 2024], "y": [0, 1]}), tmp_path)
    assert read_values(tmp_path) == {"y": [0, 1], "year": [2023, 2024]}


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.lists(st.text("ab1,;|\t\n\"'#é.\\", max_size=5), min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_cells_are_those_that_the_csv_module_wrote(tmp_path_factory, rows, separator):
    rows, path = [[*row, "1"] for row in rows], tmp_path_factory.mktemp("any") / "a.csv"
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["a", "b", "y"], *rows])
    path.write_bytes(text.getvalue().encode())
    cells = read_raw(path, ["y"], ReadOptions()).cells
    assert [[cell or "" for cell in row.values()] for row in cells.to_pylist()] == rows


def test_a_header_under_a_row_of_headings_is_found(read):
    assert read("Measured,Measured,Outcome\na,2024,y\n1,2,0\n3,4,1\n") == {"a": [1, 3], "2024": [2, 4], "y": [0, 1]}


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_files_joined_end_to_end_are_one_table(read, mark):
    assert read(f"{mark}x,y\n1,y\n" * 2) == {"x": [1, 1], "y": ["y", "y"]}


def workbook(path, epoch=None, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = name if name in ("hidden", "veryHidden") else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["y", "other"])
def test_hidden_sheets_are_passed_over_unless_named(tmp_path, name):
    sheets = {"hidden": [["x", "y"], [1, 0]], "veryHidden": [["x", "y"], [2, 0]], "data": [["x", name], [3, 0]]}
    path = workbook(tmp_path / "a.xlsx", **sheets)
    assert read_values(path)["x"] == [3]
    assert read_values(path, sheet="hidden")["x"] == [1]


@pytest.mark.parametrize("epoch", [None, datetime(1904, 1, 1)])
def test_a_workbooks_times_and_durations_are_not_dates(tmp_path, epoch):
    columns = {
        "clock": [time(9, 30), time(0, 0), time(23, 59, 1, 500_000)],
        "wait": [timedelta(hours=30, minutes=5), timedelta(minutes=5), None],
        "long": [timedelta(days=2, hours=1), timedelta(days=400), timedelta(days=3)],
        "born": [datetime(1905, 3, 1, 8), datetime(1950, 1, 1), datetime(2024, 1, 1)],
        "y": [0, 1, 0],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    assert read_values(workbook(tmp_path / "a.xlsx", epoch, data=rows)) == columns


def test_opendocument_times_and_durations_are_read(tmp_path):
    def cell(text):
        kind = f'"time" office:time-value="{text}"' if text.startswith("PT") else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    rows = [[], ["clock", "wait", "y"], ["PT09H30M00S", "PT30H05M00S", "a"], ["PT23H00M10S", "PT01H00M00S", "b"]]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="data">{body}</table:table>')
    assert read_values(tmp_path / "a.ods") == {
        "clock": [time(9, 30), time(23, 0, 10)],
        "wait": [timedelta(hours=30, minutes=5), timedelta(hours=1)],
        "y": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", word) for word in ("£ note", "¥ coin", "José", "m²", "25°C", "µg", "½", "São Paulo", "Tromsø")),
        *((encoding, "Łódź £") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        *((encoding, "Москва Казань Самара Пермь") for encoding in ("cp1251", "koi8-r")),
        ("cp1253", "Αθήνα Πάτρα"),
        ("cp1254", "İstanbul Muğla Eskişehir"),
        ("cp932", "東京 大阪 名古屋 さいたま"),
        ("gbk", "北京 上海 广州 深圳 中国"),
        ("euc-kr", "서울 부산 대구 인천"),
    ],
)
@pytest.mark.parametrize("n_rows", [5, 60])
def test_small_files_in_common_encodings(read, encoding, word, n_rows):
    text = "id,value,y\n" + "".join(f"{7 * i},{word},{'yes' if i % 3 else 'no'}\n" for i in range(n_rows))
    assert read(text.encode(encoding))["value"] == [word] * n_rows


def test_a_column_with_long_years_does_not_settle_where_another_has_its_short_ones(tmp_path):
    (tmp_path / "t.csv").write_text("born,seen,y\n25/03/1980,21/10/19,no\n26/03/1981,24/01/30,yes\n")
    with pytest.raises(gi.InputError, match="Column 'seen'"):
        gi.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("title", ["", "Rates\n"])
@pytest.mark.parametrize("names", [["a"], ["a", "b"], ["a", "b", "c"]])
@pytest.mark.parametrize(("separator", "decimal"), [(";", ","), ("\t", ","), (",", ".")])
def test_a_header_whose_first_cell_is_blank_is_found(tmp_path, title, names, separator, decimal):
    table = pd.DataFrame(dict.fromkeys(names, (1.5, 3.25, 7.75)))
    (tmp_path / "t.csv").write_text(title + table.to_csv(sep=separator, decimal=decimal, lineterminator="\n"))
    assert gi.read_table(tmp_path / "t.csv")[names].equals(table)
