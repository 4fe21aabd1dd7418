import json

import pytest

from medlabel.dataset_scripts.errors import InputError
from medlabel.dataset_scripts.loading import load_dataset
from tests.dataset_scripts.helpers import (
    CHINESE,
    read_pairs,
    read_with_errors,
)


def test_bad_json_lines_are_reported_and_reading_continues(write):
    lines = ['{"text": "SECRET', '{"text": null}', '{"text": 5}', '"SECRET"', '{"SECRET": 1}']
    lines += ['{"text": "SECRET\\ud800"}', '{"id": 12345678901234567890, "text": "ok"}']
    notes, errors = read_with_errors(write("notes.jsonl", "\n".join(lines)))
    assert notes == [("12345678901234567890", "ok")]
    assert [f"line {number}:" in error for number, error in enumerate(errors, 1)] == [True] * 6
    assert "SECRET" not in "".join(errors)


RECORDS = [{"id": note_id, "text": text} for note_id, text in CHINESE]


@pytest.mark.parametrize("name", ["notes.json", "notes.jsonl", "notes.txt"])
@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS),
        "\ufeff\n" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "[" + ",\n".join(map(json.dumps, RECORDS)) + "]",
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps({"count": 2, "data": RECORDS}, indent=1),
    ],
)
def test_json_layouts_give_the_same_notes(write, name, content):
    assert read_pairs(write(name, content)) == CHINESE


def test_an_invalid_document_is_refused_with_its_line(write):
    with pytest.raises(InputError, match="not valid at line 3, character 11"):
        read_pairs(write("notes.json", '[\n {"text": "a"},\n {"text": SECRET}\n]'))


def test_a_bad_item_of_an_array_is_reported_and_reading_continues(write):
    notes, (error,) = read_with_errors(write("notes.json", '[{"text": "a"}, 7, {"text": "b"}]'))
    assert [text for _, text in notes] == ["a", "b"]
    assert "item 2: expected a JSON object" in error


DRAFT = {"id": "2", "draft": {"text": "gout", "task": "codes", "items": []}}


def test_unfinished_reviews_are_counted_and_not_trained_on(write, caplog):
    finished = {"id": "1", "text": "fever", "group": "p", "codes": ["r509", "I10"], "principal": "r509"}
    (note,) = load_dataset(write("reviewed.jsonl", [DRAFT, finished]), kind="coded")["train"]
    assert (note["id"], note["group"], note["principal"]) == ("1", "p", "R50.9")
    assert caplog.text.count("Skipped 1 unfinished reviews") == 1


def test_a_file_of_only_unfinished_reviews_is_refused(write):
    with pytest.raises(InputError, match="only unfinished reviews"):
        load_dataset(write("reviewed.jsonl", [DRAFT]))


def test_a_note_that_starts_with_a_brace_is_not_json(write):
    assert read_pairs(write("a.txt", '{"Dizzy" since May}')) == [("a", '{"Dizzy" since May}')]
