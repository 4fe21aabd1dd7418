import pytest

from medlabel.dataset_scripts.errors import InputError
from tests.dataset_scripts.helpers import (
    CHINESE,
    SPANISH,
    format_table,
    read_pairs,
    read_with_errors,
)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    ("rows", "encoding"),
    [(SPANISH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")]
    + [(CHINESE, name) for name in ("utf-8", "utf-16", "gb18030")],
)
def test_encodings_and_delimiters_give_the_same_notes(write, rows, encoding, delimiter):
    assert read_pairs(write("notes.csv", format_table(rows, delimiter), encoding)) == rows


def test_accents_after_a_long_ascii_start_are_utf8(write):
    path = write("notes.csv", "text\n" + ("a" * 999 + "\n") * 1100 + "neumonía\n")
    assert read_pairs(path)[-1][1] == "neumonía"


def test_one_stray_byte_does_not_garble_the_other_rows(write):
    path = write("notes.csv", format_table(SPANISH).encode() + b"9,\xff\n10,tos\n")
    with pytest.raises(InputError, match="--encoding utf-8"):
        read_pairs(path)
    notes, (error,) = read_with_errors(path, encoding="utf-8")
    assert notes == [*SPANISH, ("10", "tos")]
    assert "row 4 (line 5)" in error


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("病人因胸痛入院，有高血壓病史，長期服藥。", "big5"),
        ("Пациент поступил с болью в груди и одышкой.", "cp1251"),
        ("患者は胸の痛みで入院しました。", "shift_jis"),
        ("She takes levothyroxine 50 µg", "cp1252"),
    ],
)
def test_legacy_encodings_are_detected(write, text, encoding):
    assert read_pairs(write("notes.csv", f"id,text\n1,{text}\n", encoding)) == [("1", text)]
