import re
import zipfile

import openpyxl
import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    read_pairs,
    read_with_errors,
)


def test_a_formula_error_is_a_bad_row(write):
    with pytest.raises(InputError, match=r"row 2.*formula"):
        read_pairs(write("notes.csv", "id,text\n1,#NAME?\n"))


def test_a_workbook_is_read_as_it_is_shown(write):
    path = write("notes.xlsx", [["Read me"]])
    workbook = openpyxl.load_workbook(path)
    for rows in ([[7, "a_x000D_\nb"], [8, None]], [[9, 120]]):
        sheet = workbook.create_sheet()
        for row in [["id", "text"], *rows]:
            sheet.append(row)
        sheet["A2"].number_format = "000"
    workbook.save(path)
    assert read_pairs(path) == [("007", "a\r\nb"), ("8", ""), ("009", "120")]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<c r="B3"><f>B2</f><v/></c>', None),
        ('<c r="B3"><f>B2</f><v>0</v></c>', None),
        ('<c r="B3" t="str"><f>B2</f><v>gout</v></c>', "gout"),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', ""),
        ('<c r="B3" s="0"/>', ""),
    ],
)
def test_a_formula_without_a_result_is_a_bad_row(write, tmp_path, cell, expected):
    original = write("original.xlsx", [["id", "text", "length"], [1, "gout", "=LEN(B2)"], [2, "=B2"]])
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(tmp_path / "notes.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb'<c r="B3".*?</c>', cell.encode(), source.read(name)))
    notes, errors = read_with_errors(tmp_path / "notes.xlsx")
    assert notes == [("1", "gout")] + [("2", expected)] * (expected is not None)
    assert ["row 3: a formula was saved without its result" in error for error in errors] == [True] * (expected is None)


def test_a_code_formula_without_a_result_is_refused(write):
    with pytest.raises(InputError, match=r"row 2.*formula"):
        load_dataset(write("notes.xlsx", [["text", "codes"], ["gout", "=C2"]]))
