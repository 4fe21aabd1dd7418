import gzip
import io
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.inputs import read_texts
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    SPANISH,
    format_table,
    read_document,
    read_pairs,
    read_with_errors,
)


def test_every_format_gives_the_same_notes(write, tmp_path):
    records = [{"ID": key, "Text": text} for key, text in SPANISH]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "notes.parquet")
    files = [
        tmp_path / "notes.parquet",
        write("notes.jsonl", records),
        write("notes.TSV", format_table(SPANISH, "\t")),
        write("notes.xlsx", [["Export"], [], ["id", "text"], SPANISH[0], [], [8, SPANISH[1][1]]]),
    ]
    files += [write(f"{file.name}.gz", gzip.compress(file.read_bytes())) for file in files]
    assert [read_pairs(file) for file in files] == [SPANISH] * 8


def test_a_directory_continues_past_a_damaged_file(write, tmp_path, caplog):
    for name in ("a.txt", "ward/a.txt", ".hidden.txt", "~$lock.docx", "broken.docx", "scan.png"):
        write(f"notes/{name}", "fever\r\n")
    notes, (error,) = read_with_errors(tmp_path / "notes")
    assert notes == [("a", "fever\r\n"), ("ward/a", "fever\r\n")]
    assert "broken.docx is damaged" in error
    assert "Skipped 1 files" in caplog.text


def test_a_missing_path_is_refused_before_anything_is_read(write, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_texts([write("a.txt", "x"), tmp_path / "b.txt"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Fever.\nSummary\nWell, now.", [("stdin", "Fever.\nSummary\nWell, now.")]),
        ('{"id": "007", "text": "发热"}\n', [("007", "发热")]),
        (format_table(SPANISH, ";"), SPANISH),
    ],
)
def test_standard_input(monkeypatch, content, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read_pairs("-") == expected


def test_group_column_and_location(write):
    table, note = write("notes.csv", "id,who,text\n1,p,a\n"), write("7.txt", "b")
    assert list(read_texts([table], group_column="who", with_location=True)) == [
        {"id": "1", "text": "a", "group": "p", "location": f"{table}, row 2"}
    ]
    assert [record["group"] for record in read_texts([table, note], group_column="id")] == ["1", "7"]


def test_a_directory_omits_the_pages_and_partial_results_of_medlabel(write, tmp_path, caplog):
    write("a.html", "<p>gout")
    write("review.html", "<!doctype html><title>Review · medlabel</title><p>Save")
    write("codes.jsonl.partial", "{}")
    assert read_pairs(tmp_path) == [("a", "gout")]
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("name", "content", "module"),
    [("a.html", "<p>", "inscriptis.css_profiles"), ("a.rtf", r"{\rtf1}", "striprtf.striprtf"), ("a.pdf", "", "pypdf")],
)
def test_a_missing_library_names_the_extra(write, monkeypatch, name, content, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"medlabel\[documents\]"):
        read_document(write(name, content))


def test_an_unusable_group_does_not_prevent_labelling(write):
    assert read_pairs(write("a.jsonl", [{"id": "1", "patient": {"age": 40}, "text": "a"}])) == [("1", "a")]
    rounded = write("a.csv", "id,mrn,text,codes\n1,1.23457E+15,a,I10\n")
    assert read_pairs(rounded) == [("1", "a")]
    with pytest.raises(InputError, match="rounded the group"):
        load_dataset(rounded)
