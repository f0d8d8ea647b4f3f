from datetime import UTC, date, datetime, time

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuimb.cli.columns import INFER, LENIENT, MEASURE, describe, read_columns
from gpuimb.cli.options import Reading
from gpuimb.cli.sheet import Sheet


def typed(cells, wish=INFER, beside=None, parted_by=";", **overrides):
    table = pa.table({"x": pa.array(cells, pa.string())} | ({"other": beside} if beside else {}))
    sheet = Sheet("a.csv", table, separator=parted_by)
    return read_columns(sheet, dict.fromkeys(sheet.names, INFER) | {"x": wish}, Reading(**overrides))["x"]


def values(*arguments, **options):
    return typed(*arguments, **options).values.to_pylist()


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
def test_numbers_in_every_spelling(cells):
    assert values([*cells, "?", " N/A", None, " "]) == [1234.5, -7, 0.25, None, None, None, None]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S", " %I:%M %p"])
def test_dates_in_every_spelling_are_read_and_written_back(form, clock):
    times = [datetime(2024, 1, 31, 13, 5), datetime(2023, 2, 1, 9, 0)]
    cells = [moment.strftime(form + clock) for moment in times]
    column = typed(cells)
    assert column.values.to_pylist() == (times if clock else [moment.date() for moment in times])
    assert column.spelling.write(column.values).to_pylist() == cells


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
    ("cells", "stray"),
    [
        (["1.5"] * 5_000 + ["twelve"], "'twelve' in data row 5,001"),
        (["1.5", "None", "2"], "'None' in data row 2"),
        (["1.5", "2.5", "3,5"], "'3,5' in data row 3"),
        (["-"] * 100 + [str(n) for n in range(30)], "'-' in data row 1"),
        (["2024-01-01", "2024-02-30", "2024-01-02"], "'2024-02-30' in data row 2"),
        ([f"{n} kg" for n in range(30)] + ["5 lb"], "'5 lb' in data row 31"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stray_cell_is_named_and_never_makes_a_column_nominal(cells, stray):
    with pytest.raises(ValueError, match=f"Column 'x' holds {stray}.*--missing.*--kind x=nominal"):
        typed(cells)
    assert values(cells, LENIENT) == cells


def test_codes_that_are_often_digits_are_read_as_codes_and_named():
    column = typed([str(n) for n in range(100, 170)] + [f"PC {n}" for n in range(30)])
    assert "'PC 0' in data row 71" in column.remark
    assert column.values[0].as_py() == "100"


def test_the_words_for_a_gap_can_be_changed():
    assert values(["1.5", "-999", "none"], missing=("-999", "none")) == [1.5, None, None]
    assert values(["NA", "ZA", "?"], not_missing=("NA",)) == ["NA", "ZA", None]


def test_an_ambiguous_number_is_settled_by_the_file_or_a_flag_and_never_guessed():
    cells = ["1.234", "310"]
    with pytest.raises(ValueError, match=r"'1.234' in data row 1, which could be 1.234 \(--decimal \.\) or 1234 "):
        typed(cells, beside=["1", "2"])
    assert values(cells, beside=["0,5", "2"]) == values(cells, decimal=",") == [1234, 310]
    assert values(cells, beside=["0.5", "2"]) == values(cells, parted_by=",") == [1.234, 310]


def test_an_ambiguous_date_is_settled_by_the_file_or_a_flag_and_never_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(ValueError, match=r"data row 2, which could be 2024-02-01 \(--date-order dmy\) or 2024-01-02"):
        typed(cells, beside=["03/03/2024"] * 2)
    assert values(cells, date_order="mdy")[1] == date(2024, 1, 2)
    assert values(cells, beside=["25/03/2024"] * 2)[1] == date(2024, 2, 1)


def test_a_wish_outranks_the_look_of_the_cells():
    assert values(["1", "2"], "text") == ["1", "2"]
    assert values(["0930", "1015"], "number") == values(["0930", "1015"], MEASURE) == [930, 1015]
    assert values(["Yes", "0", "t", None], "boolean") == [True, False, True, None]
    assert values(["20240131"], "time") == [date(2024, 1, 31)]
    with pytest.raises(ValueError, match="'45321' in data row 1, where a date or time is needed"):
        typed(["45321"], "time")


def test_what_was_assumed_is_said():
    sheet = Sheet("a.csv", pa.table({"x": ["1,5", "?"], "d": ["31/01/2024", ""], "z": ["01", "02"]}), assumed=["ascii"])
    assert describe(sheet, read_columns(sheet, dict.fromkeys(sheet.names, INFER), Reading())).splitlines() == [
        "Read a.csv: 2 rows, 3 columns (ascii; decimal comma; day first; '?' as missing)",
        "  numbers:    x",
        "  times:      d",
        "  categories: z",
        "  Column 'z' has leading zeros, so it is read as codes.",
    ]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=6), st.sampled_from(".,"))
def test_floats_are_read_and_written_without_loss(numbers, mark):
    numbers = [*numbers, 0.5]
    column = typed([repr(number).replace(".", mark) for number in numbers])
    assert column.values.to_pylist() == numbers
    assert [float(cell.replace(mark, ".")) for cell in column.spelling.write(column.values).to_pylist()] == numbers
