import pytest

from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    load_codes,
    write_code_rows,
)


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(("number", "original"), [(38.9, "038.9"), (250, "250.00"), (428, "428.0"), (389, "038.9")])
def test_a_number_with_several_readings_names_its_row(write, extension, number, original):
    cells = [401.9, number] if extension == "xlsx" else ["401.9", str(number)]
    with pytest.raises(InputError, match=rf"row 3.*{number}.*{original}"):
        load_codes(write_code_rows(write, cells, extension))


@pytest.mark.parametrize(
    ("cells", "extension", "expected"),
    [
        ([401.9, 8.45, "V45.81"], "xlsx", ["401.9", "008.45", "V45.81"]),
        (["401.9", "8.45"], "csv", ["401.9", "008.45"]),
        (["401,9", "250,00"], "csv", ["401.9", "250.00"]),
        (['="038.9"', "'250.00"], "csv", ["038.9", "250.00"]),
        (["45.13", "401.9"], "csv", ["45.13", "401.9"]),
        (["250", "585", "V45"], "csv", ["250", "585", "V45"]),
    ],
)
def test_numbers_that_are_certain_are_read(write, cells, extension, expected):
    assert load_codes(write_code_rows(write, cells, extension)) == [[code] for code in expected]


def test_an_old_code_among_intact_ones_is_kept_and_named(write, caplog):
    assert load_codes(write_code_rows(write, ["428.0", "780.6"])) == [["428.0"], ["780.6"]]
    assert "780.6 at" in caplog.text
    assert "row 3" in caplog.text


def test_icd10_procedures_that_became_numbers(write):
    assert load_codes(write_code_rows(write, [16070], "xlsx"), "icd10") == [["0016070"]]
    with pytest.raises(InputError, match="row 2"):
        load_codes(write_code_rows(write, ["2.70E+09"]), "icd10")


def test_undotted_icd9_procedures(write):
    with pytest.raises(InputError, match=r"row 2.*401\.9.*40\.19"):
        load_codes(write_code_rows(write, ["4019", "3893"]))
    assert load_codes(write("two.csv", "text,diagnosis_code,procedure_code\na,4019,4019\n")) == [["401.9", "40.19"]]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("7895 7793 4019", ["789.5", "779.3", "401.9"]),
        ("966 3893", ["96.6", "38.93"]),
        ("966 401.9", ["966", "401.9"]),
        ("966 250", ["966", "250"]),
        ("486 311 4019", ["486", "311", "401.9"]),
    ],
)
def test_an_undotted_icd9_code_is_resolved_by_the_other_codes(write, cell, expected):
    assert load_codes(write_code_rows(write, [cell])) == [expected]


def test_three_digits_among_complete_diagnoses_are_ambiguous(write):
    with pytest.raises(InputError, match=r"diagnosis 966 or the procedure 96\.6"):
        load_codes(write_code_rows(write, ["4019 25000 966"]))
    assert load_codes(write("two.csv", "text,diagnosis_code,procedure_code\na,585 4019,966\n")) == [
        ["585", "401.9", "96.6"]
    ]


def test_chinese_procedures_get_their_zeros_back(write):
    assert load_codes(write_code_rows(write, [47.01, 0.66], "xlsx"), "icd10-cn") == [["47.0100"], ["00.6600"]]
