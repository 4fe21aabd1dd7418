import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.inputs import read_texts
from tests.dataset_scripts.helpers import (
    SPANISH,
    format_table,
    read_pairs,
)


@pytest.mark.parametrize("above", ["", "\n,\n", "Notes\n", "sep=,\n", '"Ward 3" export, May\nNotes,\n\n'])
@pytest.mark.parametrize("header", [("ID", "TEXT"), (" Note ID", "Note Text "), ("hadm_id", "Report")])
def test_titles_and_header_names(write, above, header):
    assert read_pairs(write("notes.csv", above + format_table(SPANISH, header=header) + "\n,\n")) == SPANISH


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("id,note,report\n1,SECRET,b\n", "--text_column"),
        ("SECRET one,SECRET two\n1,2\n", "--text_column"),
        ("Notes\npk,blurb\n1,SECRET\n", "--text_column"),
        ("note_id,hadm_id,text\n1,2,SECRET\n", "--id_column"),
    ],
)
def test_ambiguous_columns_name_the_option(write, content, option):
    with pytest.raises(InputError, match=option) as caught:
        read_pairs(write("notes.csv", content))
    assert "SECRET" not in str(caught.value)


def test_options_select_the_columns(write):
    path = write("notes.csv", "PK,id,Blurb,text\n007,1,fever,no\n")
    assert read_pairs(path, text_column="blurb", id_column="pk") == [("007", "fever")]
    with pytest.raises(InputError, match="no column 'nope'"):
        read_pairs(path, id_column="nope")
    with pytest.raises(InputError, match="--encoding 'klingon'"):
        read_pairs(path, encoding="klingon")


def test_a_column_that_only_ends_in_id_is_not_the_id(write):
    path = write("notes.csv", "steroid,text\nyes,a\nyes,b\n")
    assert read_pairs(path, join_by_id=True) == [("notes-1", "a"), ("notes-2", "b")]


@pytest.mark.parametrize(
    "name",
    ["PAT_MRN_ID", "PAT_ID", "Patient MRN", "Medical Record Number", "NHS number", "patient_nbr", "EMPI", "病历号"],
)
def test_patient_columns_of_usual_exports_are_the_group(write, name):
    path = write("notes.csv", f"note_id,{name},text\n1,p,a\n2,NULL,b\n")
    assert list(read_texts([path])) == [{"id": "1", "text": "a", "group": "p"}, {"id": "2", "text": "b"}]


@pytest.mark.parametrize("name", ["provider_id", "hospital_id", "patient_age", "outpatient"])
def test_other_columns_are_not_the_group(write, name):
    assert list(read_texts([write("notes.csv", f"id,{name},text\n1,p,a\n")])) == [{"id": "1", "text": "a"}]


def test_several_patient_columns_are_not_ambiguous(write):
    path = write("notes.csv", "NOTE_ID,PAT_ENC_CSN_ID,PAT_ID,PAT_MRN_ID,NOTE_TEXT\n1,2,Z3,4,a\n")
    assert list(read_texts([path])) == [{"id": "1", "text": "a", "group": "Z3"}]
