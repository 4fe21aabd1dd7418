"""Saving reviewed.jsonl, opening it again, and training on it."""

import json
import random
import shutil

import pytest

import medlabel
from medlabel.reports.review_page import review
from tests.reports.review_helpers import (
    ENGLISH,
    asks_before_closing,
    build_local_coding_html,
    build_tagging_html,
    download_file,
    find_span,
    list_labels,
    make_code,
    make_entity,
    open_file,
    press_keys,
    read_records,
    save_records,
    select_text,
)
from tests.tiny import ROOT, read_examples, train_tiny

RELEASED_FILES = ROOT / "tests" / "fixtures" / "review-0.1"


def make_record(note_id, text, *codes, **fields):
    return {"id": note_id, "text": text, "codes": list(codes), "evidence": [], "reviewed": True, **fields}


def open_released_review(open_page, task):
    page = open_page(review(**json.loads((RELEASED_FILES / f"{task}-input.json").read_bytes())).html)
    open_file(page, RELEASED_FILES / f"{task}.jsonl")
    return page


def test_an_unfinished_note_is_saved_as_a_draft_and_restored(coding_page):
    coding_page.keyboard.type("rnD49\np")
    press_keys(coding_page, "ArrowRight d")
    finished, draft = save_records(coding_page)
    assert finished["id"] == "008"
    assert draft.keys() == {"id", "draft"}  # every release refuses or skips a line without `text`

    coding_page.reload()
    open_file(coding_page, [finished, draft])
    assert [list_labels(coding_page, f".{state}") for state in ("rejected", "pending", "accepted")] == [
        ["HTN"],
        ["PNA"],
        ["D49"],
    ]
    assert not asks_before_closing(coding_page)
    press_keys(coding_page, "d")
    assert save_records(coding_page)[0] == make_record("007", ENGLISH, "PNA", "D49", principal="D49")


@pytest.mark.parametrize(
    ("build_html", "edits"),
    [
        (build_local_coding_html, ["p", "x", "e", "nD49\n", "cFEVER\n", "cHTN\n"]),
        (
            build_tagging_html,
            ["1", "2", "eDrug\n", "eDisease\n", "n二甲双\nDrug\n", "n型糖\nDisease\n", "n糖尿病，\nDrug\n"],
        ),
    ],
)
def test_random_edits_survive_saving_and_opening(open_page, build_html, edits):
    generator, page = random.Random(0), open_page(build_html())
    for _ in range(2):
        for _ in range(20):
            page.keyboard.type(generator.choice([*edits, "a", "r", "d"]))
            press_keys(page, generator.choice(["ArrowUp", "ArrowDown", "ArrowLeft", "Shift", "Shift", "Control+z"]))
        records = save_records(page)
        page.reload()
        open_file(page, records)
        # A finished record that was only opened is saved verbatim; reopening makes the page rebuild it.
        for record in records:
            if "draft" not in record:
                page.click(f"#notes b:text-is('{record['id']}')")
                page.click("text=Reopen")
                page.click("#done")
        assert save_records(page) == records


def test_a_reopened_note_stays_in_the_file(coding_page):
    press_keys(coding_page, "r d ArrowLeft")
    coding_page.click("text=Reopen")
    path = download_file(coding_page)
    coding_page.reload()
    open_file(coding_page, path)
    assert (list_labels(coding_page, ".rejected"), list_labels(coding_page, ".accepted")) == (["HTN"], ["PNA"])


def test_group_is_saved_only_for_known_patients(open_page):
    page = open_page(build_local_coding_html(groups=["p1", None, "p3"]))
    page.keyboard.type("ddnD49\n")
    first, second, third = save_records(page)
    assert (first["group"], "group" in second, third["draft"]["group"]) == ("p1", False, "p3")


def test_notes_that_share_an_id_stay_separate_through_training_data(open_page, tmp_path):
    texts, results = ["Cough.", "Cough.", "Well."], [[make_code("Cough.", "COUGH", 0.9)]] * 2 + [[]]
    page = open_page(review(texts, results, ids=["7"] * 3, groups=["p1", "p2", "p1"]).html)
    press_keys(page, "d r d d")
    path = shutil.copy(download_file(page), tmp_path / "reviewed.jsonl")
    notes = medlabel.load_dataset(path, code_system="other")["train"]
    assert [(note["group"], note["codes"]) for note in notes] == [("p1", ["COUGH"]), ("p2", []), ("p1", [])]

    page.reload()
    open_file(page, read_records(path)[1:2])
    assert page.locator("#notes li").nth(1).get_attribute("class") == "reviewed"


def test_an_opened_record_keeps_its_group_and_other_fields_when_edited(coding_page):
    open_file(coding_page, [make_record("008", "Cough.", "COUGH", group="p2", ward="B")])
    press_keys(coding_page, "ArrowRight r")
    assert save_records(coding_page) == [make_record("008", "Cough.", group="p2", ward="B")]


@pytest.mark.parametrize(("choice", "expected"), [("The file:", ["PNA"]), ("This page:", ["HTN", "PNA"])])
def test_a_key_pressed_before_opening_gives_a_named_conflict(coding_page, choice, expected):
    press_keys(coding_page, "a")
    open_file(coding_page, [make_record("007", ENGLISH, "PNA"), make_record("009", "Well.")])
    assert coding_page.locator("legend").all_text_contents() == ["007"]
    assert coding_page.locator("dialog label").all_text_contents() == [
        "This page: unfinished; HTN",
        "The file: reviewed; PNA",
    ]
    coding_page.click(f"text={choice}")
    coding_page.click("text=Use my choices")
    coding_page.click("#notes >> text=007")
    press_keys(coding_page, "d")
    assert [record["codes"] for record in save_records(coding_page)] == [expected, []]


def test_an_older_file_reverts_nothing_without_a_choice(coding_page):
    newer = [make_record("elsewhere", "Fever.", "FEVER"), make_record("008", "Cough.", "COUGH")]
    older = [record | {"codes": []} for record in newer]
    open_file(coding_page, newer)
    open_file(coding_page, older)
    assert coding_page.locator("legend").all_text_contents() == ["elsewhere", "008"]
    coding_page.click("dialog >> text=Cancel")
    assert save_records(coding_page) == newer
    open_file(coding_page, older)
    coding_page.click("text=Use the file for all")
    assert save_records(coding_page) == older
    coding_page.click("#undo")
    assert save_records(coding_page) == newer


def test_concatenated_files_that_disagree_give_a_conflict(coding_page):
    open_file(coding_page, [make_record("008", "Cough.", "COUGH"), make_record("008", "Cough.", "FEVER")])
    assert coding_page.locator("dialog label").all_text_contents() == ["An earlier line: COUGH", "The file: FEVER"]


def test_a_refused_download_is_not_reported_as_saved(open_page):
    page = open_page(build_local_coding_html(), accept_downloads=False)
    assert not asks_before_closing(page)
    press_keys(page, "d s")
    assert page.text_content("#save-state") == "1 note not saved"
    assert asks_before_closing(page)


def test_a_confirmed_download_covers_only_the_work_before_it(coding_page):
    press_keys(coding_page, "d s y")
    assert coding_page.text_content("#save-state") == "Saved" and not asks_before_closing(coding_page)
    press_keys(coding_page, "d s Control+z y")
    assert asks_before_closing(coding_page)


def test_files_that_are_not_reviews_are_refused_whole(coding_page):
    valid = make_record("009", "Well.")
    for content, reason in [
        (b"", "it is empty"),
        (b"id,text\n", "line 1 is not JSON"),
        ([{"id": "007", "codes": [make_code(ENGLISH, "HTN", 0.9)]}], "a model's output"),
        ([{"id": "009", "codes": []}], "a model's output"),
        ([valid, {"id": "007", "text": ENGLISH, "entities": []}], "line 2"),
        ([valid | {"codes": [{"label": "HTN"}]}], "line 1"),
        ([valid | {"evidence": [{"code": "HTN", "start": 0, "end": 99}]}], "line 1"),
        ([{"id": "009", "draft": {"task": "entities", "text": "Well.", "items": []}}], "line 1"),
        ([None], "line 1"),
    ]:
        open_file(coding_page, content)
        assert reason in coding_page.text_content("#message")
        assert coding_page.text_content("#progress-text") == "0 of 3 reviewed"


def test_model_output_that_release_0_1_copied_into_a_file_is_dropped(coding_page):
    record = make_record("009", "Well.")
    open_file(coding_page, [{"id": "007", "codes": [make_code(ENGLISH, "HTN", 0.9)]}, record])
    assert "Skipped 1 line" in coding_page.text_content("#message")
    assert save_records(coding_page) == [record]


def test_released_codes_open_whole_with_invalid_ones_flagged(open_page):
    page = open_released_review(open_page, "codes")
    assert page.locator("#notes .invalid b").all_text_contents() == ["007", "008"]
    assert list_labels(page, ":has(.error)") == ["systolic heart failure"]
    assert save_records(page) == read_records(RELEASED_FILES / "codes.jsonl")

    press_keys(page, "d")
    assert "replace or reject" in page.text_content("#message")
    page.keyboard.type("c\ndc\n")
    press_keys(page, "ArrowDown c ArrowDown Enter")
    assert [record["codes"] for record in save_records(page)] == [["I10", "R05.9", "I50.20"], ["U07.1", "I10"], []]


def test_released_entities_open_whole(open_page):
    page = open_released_review(open_page, "entities")
    assert list_labels(page, ".accepted") == ["疾病", "疾病", "药物"]
    page.click("text=Reopen")
    page.click("#done")
    assert save_records(page) == [read_records(RELEASED_FILES / "entities.jsonl")[0] | {"reviewed": True}]


def test_a_coder_trains_on_the_finished_notes_of_a_saved_file(open_page, tmp_path, tiny_encoder):
    examples = read_examples("coder")[:12]
    texts = [example["text"] for example in examples]
    results = [[make_code(example["text"], code, 0.9) for code in example["codes"]] for example in examples]
    page = open_page(review(texts, results, groups=[f"p{index}" for index in range(12)]).html)
    select_text(page, texts[0][:10])
    page.keyboard.type("U07.1\np" + "d" * 11 + "nA00.0\n")
    train_file = shutil.copy(download_file(page), tmp_path / "reviewed.jsonl")

    notes = medlabel.load_dataset(train_file)["train"]
    assert (len(notes), notes[0]["group"], notes[0]["principal"]) == (11, "p0", "U07.1")
    flags = ["--train_file", train_file, "--num_train_epochs", "1", "--min_code_count", "1"]
    coder = medlabel.load(train_tiny("coder", tmp_path / "coder", tiny_encoder, *flags))
    assert "A00.0" not in coder.labels and set(examples[1]["codes"]) & set(coder.labels)


def test_a_tagger_trains_on_the_finished_texts_of_a_saved_file(open_page, tmp_path):
    texts = [f"Day {day}: no lung cancer." for day in range(12)]
    page = open_page(
        review(texts, [[make_entity(text, "lung cancer", "Disease")] for text in texts], labels=["Site", "Draft"]).html
    )
    press_keys(page, "2")
    select_text(page, "lung")
    page.keyboard.type("Site")
    press_keys(page, "Shift+Enter")
    page.keyboard.type("d" * 11 + "eDraft\n")
    train_file = shutil.copy(download_file(page), tmp_path / "reviewed.jsonl")

    entities = medlabel.load_dataset(train_file)["train"][0]["entities"]
    assert {"label": "Site", "assertion": "absent", **find_span(texts[0], "lung")} in entities
    tagger = medlabel.load(
        train_tiny("tagger", tmp_path / "tagger", None, "--train_file", train_file, "--num_train_epochs", "1")
    )
    assert "Disease" in tagger.model.config.entity_types and "Draft" not in tagger.model.config.entity_types
