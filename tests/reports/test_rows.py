import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medlabel.reports.rows import render_csv, render_jsonl

seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def make_tagged_note(word, note_id="007"):
    entity = {"entity_group": "疾病", "score": 0.987654, "word": word, "start": 0, "end": len(word)}
    return {"id": note_id, "text": word, "entities": [entity | {"assertion": "absent", "section": None}]}


def read_csv_rows(notes, task, **dialect):
    content = "".join(render_csv(notes, task)).encode()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect))


def test_csv_has_a_row_for_each_code():
    evidence = [
        {"text": text, "start": 2, "end": 5, "assertion": assertion, "section": "assessment"}
        for text, assertion in [("low\r\nBP", "possible"), ("shock", "present"), ("sepsis", "present")]
    ]
    codes = [
        {"label": "038.9", "score": 0.5, "description": 'Septicemia, "NOS"', "evidence": evidence, "principal": True},
        {"label": "X", "score": 0.25, "description": "", "evidence": [], "principal": False},
    ]
    notes = [{"id": "007", "codes": [code | {"billable": True} for code in codes]}, {"id": "008", "codes": []}]
    header, first_row, second_row = read_csv_rows(notes, "codes")
    assert header[:8] == ["id", "code", "description", "score", "evidence", "start", "end", "other_evidence"]
    assert header[8:] == ["principal", "billable", "assertion", "section"]
    assert first_row[:8] == ["007", "038.9", 'Septicemia, "NOS"', "0.5", "low\r\nBP", "2", "5", "shock | sepsis"]
    assert first_row[8:] == ["True", "True", "possible", "assessment"]
    assert second_row == ["007", "X", "", "0.25", "", "", "", "", "False", "True", "", ""]


@seeded
@given(st.text(st.characters(codec="utf-8", exclude_characters="-=+@－＝＋＠\t\r")))
def test_both_formats_round_trip_any_text(word):
    note = make_tagged_note(word)
    assert read_csv_rows([note], "entities")[1] == ["007", "疾病", word, "0", str(len(word)), "0.9877", "absent", ""]
    assert list(map(json.loads, render_jsonl([note], "entities"))) == [{"id": "007", "entities": note["entities"]}]


@pytest.mark.parametrize("delimiter", ",;\t")
@seeded
@given(st.text('=+-@＝ a1;,"\t\r\n', max_size=8))
def test_no_cell_is_a_formula_under_any_delimiter(delimiter, word):
    rows = read_csv_rows([make_tagged_note(word, note_id=word)], "entities", delimiter=delimiter)
    assert not any(cell.strip().startswith(tuple("=+-@＝")) for row in rows for cell in row)
