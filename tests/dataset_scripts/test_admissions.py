import os
import tempfile
import tracemalloc

import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.inputs import read_texts
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    load_codes,
    read_pairs,
)


def test_files_of_the_same_name_are_not_one_admission(write):
    files = [write("a/1.txt", "x"), write("b/1.txt", "y")]
    assert read_pairs(*files, join_by_id=True) == [("a/1.txt", "x"), ("b/1.txt", "y")]


def test_notes_that_share_an_id_are_joined_in_order(write, caplog):
    path = write("notes.csv", "id,text\nB,one\nA,two\nB,three\nB,one\n,four\n,five\n")
    assert [text for _, text in read_pairs(path, join_by_id=True)] == ["one\n\nthree", "two", "four", "five"]
    assert "2 notes that share an id into 1 admission" in caplog.text
    assert len(read_pairs(path)) == 6


@pytest.mark.parametrize("join_by_id", [False, True])
def test_a_large_file_is_streamed_and_leaves_no_temporary_file(write, tmp_path, monkeypatch, join_by_id):
    path = write("notes.jsonl", [{"id": number, "text": "fever " * 20_000} for number in range(400)])
    (temporary_directory := tmp_path / "temporary_directory").mkdir()
    monkeypatch.setitem(os.environ, "TMPDIR", str(temporary_directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    tracemalloc.start()
    try:
        listings = [
            list(temporary_directory.iterdir()) for _ in read_texts([path], join_by_id=join_by_id, encoding="utf-8")
        ]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert listings == [[]] * 400
    assert peak < 0.6 * path.stat().st_size


def read_joined(*paths, **options):
    return [text.replace("\n\n", "+") for _, text in read_pairs(*paths, join_by_id=True, **options)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("hadm_id,text\nNULL,a\nNULL,b\nNA,c\nNA,d\n\\N,e\n\\N,f", list("abcdef")),
        ("visit_no,mrn,text\n1,A,a\n1,B,b\n1,A,c\n1,,d", ["a+c", "b", "d"]),
        ("visit_no,mrn,text\n1,A,normal\n1,B,normal", ["normal", "normal"]),
        ("patient_id,text\nA,a\nB,b\nA,c\nA,c", ["a", "b", "c"]),
        ("id,group,text\nA,A,a\nA,A,b", ["a", "b"]),
        ("id,encounter_id,text\nA,1,a\nA,2,b\nA,1,c", ["a+c", "b"]),
        ("id,date,text\nA,2019-12-30,a\nA,2023-01-05,b\nA,2020-01-02,c", ["a+c", "b"]),
        ("id,date,text\nA,01/02/2020,a\nA,12/02/2020,b\nA,12/02/2021,c", ["a+b", "c"]),
        ("id,year,text\nA,2019,a\nA,2023,b", ["a", "b"]),
        ("id,date,text\nA,soon,a\nA,later,b", ["a+b"]),
        ("hadm_id,date,text\n1,2020-01-01,a\n1,2020-09-01,b", ["a+b"]),
        ("住院号,日期,文本\n1,2019年3月1日,a\n1,2021年3月1日,b", ["a", "b"]),
    ],
)
def test_only_the_notes_of_one_admission_are_joined(write, content, expected):
    assert read_joined(write("notes.csv", content)) == expected


def test_an_explicit_id_column_joins_visits_but_never_patients(write):
    path = write("notes.csv", "patient_id,ward,text\nA,1,a\nA,1,b\nB,1,c\n")
    assert read_joined(path, id_column="patient_id") == read_joined(path, id_column="ward") == ["a+b", "c"]


@pytest.mark.parametrize(("id_name", "expected"), [("id", ["a", "b"]), ("hadm_id", ["a+b"])])
def test_only_an_admission_id_joins_notes_across_files(write, id_name, expected):
    assert read_joined(*(write(f"{text}.csv", f"{id_name},text\n1,{text}\n") for text in "ab")) == expected


@pytest.mark.parametrize(
    "content",
    [
        "mrn,text,code\nA,a,I10\nA,,E11.9\nA,b,R51.9\n",
        "id,mrn,text,code\n1,A,a,I10\n1,,a,E11.9\n1,B,b,R51.9\n",
        "PAT_MRN_ID,text,code\nA,same,I10\nA,same,E11.9\nB,same,R51.9\n",
    ],
)
def test_codes_stay_with_their_patient_and_visit(write, content):
    assert load_codes(write("notes.csv", content), "icd10") == [["I10", "E11.9"], ["R51.9"]]


def test_codes_keyed_by_a_patient_with_several_notes_are_refused(write):
    notes, codes = write("notes.csv", "mrn,text\nA,a\nA,b\n"), write("codes.csv", "mrn,code\nA,I10\n")
    with pytest.raises(InputError, match=r"row 3.*--id_column"):
        load_dataset(notes, codes_file=codes)
    assert load_dataset(notes, codes_file=codes, id_column="mrn")["train"]["text"][:] == ["a\n\nb"]


def test_reviewed_admissions_that_share_an_id_are_not_joined_again(write):
    records = [
        {"id": "1", "text": text, "codes": [code], "reviewed": True} for text, code in (("a", "I10"), ("b", "R05"))
    ]
    assert load_codes(write("reviewed.jsonl", records), "icd10") == [["I10"], ["R05"]]
