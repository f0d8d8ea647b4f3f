from datetime import UTC, date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuimb.errors import InputError, message
from gpuimb.io.inference import INFER, NUMERIC
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawTable
from gpuimb.io.schema import LENIENT, parse_file
from tests.io.conftest import read_values


def parse(cells, dtype=INFER, beside=None, parted_by=";", **overrides):
    table = pa.table({"x": pa.array(cells, pa.string())} | ({"other": beside} if beside else {}))
    raw = RawTable("a.csv", table, separator=parted_by)
    return parse_file(raw, dict.fromkeys(raw.names, INFER) | {"x": dtype}, ReadOptions(**overrides))["x"]


def values(*arguments, **options):
    return parse(*arguments, **options).values.to_pylist()


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-7", "0.25"],
        [" 1234.5 ", "-7.0", "2.5e-1"],
        ["1234,5", "-7", "0,25"],
        ["1,234.5", "-7", ".25"],
        ["1.234,5", "-7", "0,25"],
        ["1\u00a0234,5", "\u22127", "0,25"],
        ["1'234.5", "7-", "0.25"],
        ["$1,234.50", "($7.00)", "$0.25"],
        ["1.234,50 €", "-7,00 €", "0,25 €"],
        ["1234.5 kg", "-7 kg", "0.25 kg"],
        ["1234.5%", "-7%", "0.25%"],
        ["\uff11234.5", "-7", "0.25"],
    ],
    ids=str,
)
def test_numbers_in_every_format(cells):
    assert values([*cells, "?", " N/A", None, " "]) == [1234.5, -7, 0.25, None, None, None, None]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S", " %I:%M %p"])
def test_dates_in_every_format_are_read_and_written_back(form, clock):
    times = [datetime(2024, 1, 31, 13, 5), datetime(2023, 2, 1, 9, 0)]
    cells = [moment.strftime(form + clock) for moment in times]
    column = parse(cells)
    assert column.values.to_pylist() == (times if clock else [moment.date() for moment in times])
    assert column.format.write(column.values).to_pylist() == cells


def test_offsets_are_applied_and_clock_times_are_times():
    cells = ["2024-01-01T10:00:00+02:00", "2024-01-01T08:00:00Z", "2024-01-01 03:00-05"]
    assert values(cells) == [datetime(2024, 1, 1, 8, tzinfo=UTC)] * 3
    assert values(["9:30", "23:59:01"]) == [time(9, 30), time(23, 59, 1)]


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["t", "f"],
        ["None", "unknown", "a"],
        ["01234", "90210", "unknown"],
        ["A11", "A12"],
        ["18_24", "25_34"],
        ["1.2.10", "1.3.11"],
        ["9" * 22, "9" * 21 + "8"],
        ["1 year", "2 years", "3 years", "4 years", "10+ years"],
        ["1st-4th", "9th", "HS-grad", "12"],
        ["true", "false", "maybe"],
    ],
    ids=str,
)
def test_words_and_codes_stay_as_they_are(cells):
    assert values(cells) == cells


def test_long_identifiers_stay_exact():
    assert values([str(2**60 + 1), None, str(2**60 + 2)]) == [2**60 + 1, None, 2**60 + 2]


def test_late_rows_count_as_much_as_early_ones():
    assert values(["1"] * 5_000 + ["1.5"])[-1] == 1.5
    assert values(["1"] * 5_000 + ["1,5"])[-1] == 1.5
    assert values(["10"] * 5_000 + ["01"])[-1] == "01"
    assert values([None] * 5_000 + ["2"])[-1] == 2
    assert values(["01/02/2024"] * 5_000 + ["13/02/2024"])[0] == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("cells", "invalid"),
    [
        (["1.5"] * 5_000 + ["twelve"], "'twelve' at position 5000"),
        (["1.5", "None", "2"], "'None' at position 1"),
        (["1.5", "2.5", "3,5"], "'3,5' at position 2"),
        (["-"] * 100 + [str(n) for n in range(30)], "'-' at position 0"),
        (["2024-01-01", "2024-02-30", "2024-01-02"], "'2024-02-30' at position 1"),
        ([f"{n} kg" for n in range(30)] + ["5 lb"], "'5 lb' at position 30"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_cell_is_named_and_never_makes_a_column_nominal(cells, invalid):
    with pytest.raises(ValueError, match=f"Column 'x' holds {invalid}.*missing.*column_kinds=.'x': 'nominal'"):
        parse(cells)
    assert values(cells, LENIENT) == cells


def test_codes_that_are_often_digits_are_read_as_codes_and_named():
    column = parse([str(n) for n in range(100, 170)] + [f"PC {n}" for n in range(30)])
    assert "'PC 0' at position 70" in message(*column.note)
    assert column.values[0].as_py() == "100"


def test_the_markers_of_a_missing_value_can_be_changed():
    assert values(["1.5", "-999", "none"], missing=("-999", "none")) == [1.5, None, None]
    assert values(["NA", "ZA", "?"], not_missing=("NA",)) == ["NA", "ZA", None]


def test_an_ambiguous_number_is_settled_by_the_file_or_an_option_and_never_guessed():
    cells = ["1.234", "310"]
    with pytest.raises(ValueError, match=r"at position 0, which could be 1.234 or 1234\..*decimal=',' \(1234\)"):
        parse(cells, beside=["1", "2"])
    assert values(cells, beside=["0,5", "2"]) == values(cells, decimal=",") == [1234, 310]
    assert values(cells, beside=["0.5", "2"]) == values(cells, parted_by=",") == [1.234, 310]


def test_an_ambiguous_date_is_settled_by_the_file_or_an_option_and_never_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(ValueError, match=r"position 1, .*date_order='dmy' \(2024-02-01\) or date_order='mdy'"):
        parse(cells, beside=["03/03/2024"] * 2)
    assert values(cells, date_order="mdy")[1] == date(2024, 1, 2)
    assert values(cells, beside=["25/03/2024"] * 2)[1] == date(2024, 2, 1)


def test_a_type_that_is_asked_for_outranks_the_look_of_the_cells():
    assert values(["1", "2"], "text") == ["1", "2"]
    assert values(["0930", "1015"], "number") == values(["0930", "1015"], NUMERIC) == [930, 1015]
    assert values(["Yes", "0", "t", None], "boolean") == [True, False, True, None]
    assert values(["20240131"], "time") == [date(2024, 1, 31)]
    with pytest.raises(ValueError, match="'45321' at position 0, where a date or time is needed"):
        parse(["45321"], "time")


@settings(max_examples=30, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=6), st.sampled_from(".,"))
def test_floats_are_read_and_written_without_loss(numbers, mark):
    numbers = [*numbers, 0.5]
    column = parse([repr(number).replace(".", mark) for number in numbers])
    assert column.values.to_pylist() == numbers
    assert [float(cell.replace(mark, ".")) for cell in column.format.write(column.values).to_pylist()] == numbers


def test_a_code_for_a_missing_value_is_found_however_it_is_stored(tmp_path):
    assert values(["-999.0", "1.5", "-999.000"], missing=("-999",)) == [None, 1.5, None]
    assert values(["-999", "1,5", "-999,00"], missing=("-999.0",)) == [None, 1.5, None]
    assert values(["99,000", "1.5", "99.0"], missing=("99",)) == [99_000, 1.5, None]
    table = pa.table(
        {"x": [-999.0, 1.5, None], "n": [1, -999, 2], "y": pa.array(["?", "NA", None]).dictionary_encode()}
    )
    pq.write_table(table, tmp_path / "a.parquet")
    found = read_values(tmp_path / "a.parquet", missing=("-999", "?"))
    assert found == {"x": [None, 1.5, None], "n": [1, None, 2], "y": [None, "NA", None]}


@pytest.mark.parametrize(("unit", "bare"), [(" M", "500"), ("%", "0.5")])
def test_a_bare_number_among_scaled_ones_is_named(unit, bare):
    cells = [f"{n}{unit}" for n in range(1, 30)]
    with pytest.raises(ValueError, match=f"'{bare}' at position 29"):
        parse([*cells, bare])
    assert values([*cells, "0"]) == [*range(1, 30), 0]


def test_addresses_are_no_numbers_but_lakhs_are():
    assert values(["10.20.30.100", "10.20.30.101"]) == ["10.20.30.100", "10.20.30.101"]
    assert values(["12,34,567.5", "1,234"]) == [1234567.5, 1234]


def test_years_of_two_digits_are_read_as_spreadsheets_do():
    column = parse(["1/31/60", "1/31/70", "1/31/24"])
    assert column.values.to_pylist() == [date(year, 1, 31) for year in (1960, 1970, 2024)]
    assert "1950 to 2049" in message(*column.note)


def test_text_in_a_workbook_does_not_decide_how_its_numbers_are_read():
    with pytest.raises(ValueError, match="which could be"):
        parse(["1.234", "310"], beside=["1,2", "3,4"], parted_by=None)


@pytest.mark.parametrize(
    "cells",
    [
        ["428", "250.83", "V57"] * 2,
        ["428", "250.83", "428", "414", "428"] * 4 + ["E849.0"],
        [*map(str, range(250, 600)), "V45", "V57", "unknown"],
    ],
    ids=len,
)
def test_codes_of_which_a_few_have_a_letter_are_categories(cells):
    column = parse(cells)
    assert column.values.to_pylist() == cells
    assert "is read as codes" in message(*column.note)


@pytest.mark.parametrize("slips", [["V57"], ["O5", "O5"], ["12kg", "13kg"], ["-1", "V57", "V58"]], ids=str)
def test_a_slip_among_measurements_is_not_taken_for_a_code(slips):
    with pytest.raises(InputError, match="though most of its cells hold a number"):
        parse([str(n / 2) for n in range(100)] + slips)


def test_every_doubtful_column_is_reported_at_once(read):
    with pytest.raises(InputError) as caught:
        read("a;b;c;d;y\n1;01/02/2024;1.234;5;0\nx;02/02/2024;2;6;1\n3;03/02/2024;3;7;0\n")
    first, *lines = str(caught.value).splitlines()
    assert (first, [line.split()[1] for line in lines]) == ("3 columns are in doubt.", ["'a'", "'b'", "'c'"])
    assert (caught.value.column, caught.value.row, caught.value.parameter) == ("a", 1, "missing")


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#WERT!", "#¡VALOR!"])
def test_a_formulas_error_is_missing(error):
    assert values(["1.5", error]) == [1.5, None]
    assert values(["#web!", error]) == ["#web!", None]


@pytest.mark.parametrize("mark", "/.-")
def test_a_year_of_two_digits_may_come_first(mark):
    cells = [cell.replace("/", mark) for cell in ("24/01/31", "24/02/13")]
    with pytest.raises(InputError, match="could be 2031-01-24 or 2024-01-31"):
        parse(cells)
    assert values(cells, date_order="ymd") == [date(2024, 1, 31), date(2024, 2, 13)]
    assert values([*cells, f"99{mark}12{mark}01"])[0] == date(2024, 1, 31)
    assert values(cells, beside=["28/01/99"] * 2)[0] == date(2031, 1, 24)


def test_durations_are_read_and_written_back():
    cells = ["30:05:00", "00:00:01", "-00:05:00"]
    column = parse(cells)
    assert column.values.to_pylist() == [timedelta(hours=30, minutes=5), timedelta(seconds=1), timedelta(minutes=-5)]
    assert column.format.write(column.values).to_pylist() == cells


@pytest.mark.parametrize(("hours", "dtype"), [([42, 0, -1, 9_000.25, -50], INFER), ([48, 0, -24], "time")])
def test_durations_are_read_and_written_as_pandas_writes_them(hours, dtype):
    durations = [timedelta(hours=count) for count in hours]
    cells = pd.Series(durations).to_csv(index=False, header=False).splitlines()
    column = parse(cells, dtype)
    assert column.values.to_pylist() == durations
    assert column.format.write(column.values).to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "clean"),
    [
        ("web Web WEB web shop Shop Shop", "web web web web Shop Shop Shop"),
        ("yes no No no YES yes", "yes no no no yes yes"),
        ("PayPal paypal PayPal card", "PayPal PayPal PayPal card"),
        ("Köln KÖLN Köln", "Köln Köln Köln"),
        ("web Web web shop a A", "web web web shop a A"),
        ("web Web web tv pc Mb MB", "web web web tv pc Mb MB"),
        ("AABB aabb Aabb AaBb AAbb aaBB", None),
        ("a A b B", None),
        ("Aa AA aa", None),
        ("ab1c AB1c x2Yz X2yz", None),
        ("abc123 ABC123 def456", None),
        ("aBcD abcd AbCD xYzw XyZw", None),
    ],
)
def test_words_that_differ_in_case_are_one_category_and_codes_are_not(cells, clean):
    column = parse([*cells.split(), None])
    assert column.values.to_pylist() == [*(clean or cells).split(), None]
    assert ("letter case" in message(*column.note)) == bool(clean)
    raw = RawTable("a.csv", pa.table({"x": cells.split()}))
    nominal = parse_file(raw, {"x": "text"}, ReadOptions(), kinds={"x": "nominal"})
    assert nominal["x"].values.to_pylist() == cells.split()
