import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    load_codes,
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,icd9_code,icd10_code\na,4019,I10\n", "several columns.*--codes_column"),
        ("text,diagnoses,procedure_code\na,I10,0TTB\n", "several columns"),
        ("text,kode\na,I10\n", "--codes_column"),
        ("text,diagnosis\na,SECRET has gout\n", "row 2.*holds words"),
        ("id,text,code\n1,a,I10\n,,E11.9\n", "row 3.*no text and no id"),
        ("id,text,code\n", "no text"),
    ],
)
def test_ambiguous_tables_are_refused(write, content, message):
    with pytest.raises(InputError, match=message) as caught:
        load_codes(write("notes.csv", content), "icd10")
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    "table",
    ["row_id,HADM_ID,icd10_code\n1,007,I10\n2,007,e119\n3,99,I10\n", "Diagnoses\n\nhadm_id;codes\n007;I10,E11.9\n"],
)
def test_two_tables_are_joined_on_the_id_they_share(write, caplog, table):
    notes = write("notes.csv", "note_id,hadm_id,subject_id,text\n1,007,p,a\n2,8,p,b\n3,007,p,c\n")
    train = load_dataset(notes, codes_file=write("codes.csv", table))["train"]
    assert train.select_columns(["id", "text", "codes", "group"]).to_list() == [
        {"id": "007", "text": "a\n\nc", "codes": ["I10", "E11.9"], "group": "p"},
        {"id": "8", "text": "b", "codes": [], "group": "p"},
    ]
    assert "1 of the 2 notes have no row" in caplog.text


def test_a_directory_of_texts_with_a_headerless_table(write, tmp_path):
    write("notes/a.txt", "one")
    write("notes/b.txt", "two")
    table = write("codes.tsv", "a\ti10\nb\te11.9\n")
    assert load_codes(tmp_path / "notes", None, codes_file=table) == [["I10"], ["E11.9"]]
    with pytest.raises(InputError, match="--codes_file"):
        load_codes(tmp_path / "notes")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,code\n7,I10\n8,I10\n", "row 2.*zeros"),
        ("id,code\nx,I10\n", "No id.*--id_column"),
        ("id,note_id,code\n8,007,I10\n", "several id columns"),
        ("id,text\n007,fever\n", "--codes_column"),
    ],
)
def test_an_ambiguous_join_is_refused(write, table, message):
    with pytest.raises(InputError, match=message):
        load_codes(write("notes.csv", "id,text\n007,a\n8,b\n"), "icd10", codes_file=write("codes.csv", table))


def test_evidence_moves_with_its_note(write):
    spans = [
        {"code": "r509", "start": 0, "end": 4, "mention": 5},
        {"code": "r509", "start": 5, "end": 10, "mention": 5},
    ]
    records = [
        {"id": 1, "text": "gout", "codes": ["M10.9"], "evidence": [{"code": "M10.9", "start": 0, "end": 4}]},
        {"id": 1, "text": "high fever", "codes": ["r509"], "evidence": spans},
    ]
    (note,) = load_dataset(write("notes.jsonl", records))["train"]
    spans = [(item["code"], note["text"][item["start"] : item["end"]], item["mention"]) for item in note["evidence"]]
    assert spans == [("M10.9", "gout", 0), ("R50.9", "high", 1), ("R50.9", "fever", 1)]


@pytest.mark.parametrize("option", [{"top_codes": 2}, {"min_code_count": 2}])
def test_code_selection_keeps_all_codes_beside_the_scored_ones(write, option):
    corpus = load_dataset(write("notes.csv", "text,codes\na,R51;I10;E11.9\nb,R51;I10\n"), **option)
    assert corpus.code_set.codes == ("I10", "R51")
    assert corpus["train"][0]["codes"] == ["R51", "I10"]
    assert corpus["train"][0]["all_codes"] == ["R51", "I10", "E11.9"]
    assert set(corpus.code_set.descriptions) == {"I10", "R51", "E11.9"}
