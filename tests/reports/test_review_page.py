"""`medlabel.review`: its arguments, and what it embeds in the page."""

import json
import re

import pytest

import medlabel
from medlabel.dataset_scripts.records import UNKNOWN_GROUP
from medlabel.reports.review_page import review
from tests.reports.review_helpers import (
    CHINESE,
    ENGLISH,
    build_coding_html,
    make_code,
    make_entity,
    press_keys,
    read_records,
    save_records,
)


def parse_page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.html, re.DOTALL)[1])


@pytest.mark.parametrize(
    ("texts", "results", "options", "message"),
    [
        (["a", "b"], [[]], {}, "results must have one entry for each of the 2 texts, got 1"),
        (["a"], [[]], {"groups": ["p1", "p2"]}, "groups must have one entry"),
        (["a"], [[]], {"ids": []}, "ids must have one entry"),
        (["a"], [[]], {}, "pass kind="),
        (["a"], [[]], {"kind": "icd"}, "kind must be"),
        (["a"], [[]], {"model": "icd10-en"}, "model must be a pipeline"),
        (["a", None], [[], []], {}, r"texts\[1\] must be a string"),
        (["a cold"], [[make_entity("the flu", "flu", "Disease")]], {}, r"results\[0\] were made from another text"),
        (["flu"], [make_entity("flu", "flu", "Disease")], {}, "one list for each text"),
        (["flu"], [[make_entity("flu", "flu", "Disease")]], {"kind": "codes"}, "all be of codes"),
    ],
)
def test_invalid_arguments_are_refused(texts, results, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        review(texts, results, **options)


def test_unknown_patients_get_no_group():
    groups = ["p1", None, float("nan"), " ", UNKNOWN_GROUP, 1042.0, 0]
    notes = parse_page_data(review(list("abcdefg"), [[]] * 7, groups=groups, kind="entities"))["notes"]
    assert [note.get("group") for note in notes] == ["p1", None, None, None, None, "1042", "0"]


def test_a_single_text_takes_a_single_id_and_group():
    (note,) = parse_page_data(review("a", [], ids="007", groups="p1", kind="entities"))["notes"]
    assert (note["id"], note["group"]) == ("007", "p1")


def test_equal_texts_of_different_patients_get_different_ids():
    page = review(["Well."] * 3, [[]] * 3, groups=["p1", "p2", "p1"], kind="entities")
    first, second, third = (note["id"] for note in parse_page_data(page)["notes"])
    assert first == third != second


@pytest.mark.parametrize(
    ("labels", "expected_system"),
    [
        (["I10", "J45", "0DTJ4ZZ"], "icd10"),
        (["401.9", "38.93"], "icd9"),
        (["I10.x00x002", "E11.900"], "other"),
        (["I10", "B24"], "icd10-who"),
        (["billing"], "other"),
    ],
)
def test_the_code_system_is_inferred_from_the_results(labels, expected_system):
    label_set = parse_page_data(review("a", [make_code("a", label, 0.9) for label in labels]))["labelSet"]
    assert label_set["system"] == expected_system
    assert label_set["allowsNewLabels"] == (expected_system == "other")


def test_a_model_supplies_its_task_and_labels():
    tagger = medlabel.load("medical-zh")
    page_data = parse_page_data(review(["。"], [[]], model=tagger))
    assert page_data["task"] == "entities"
    assert [label for label, _ in page_data["labelSet"]["extraLabels"]] == list(tagger.model.config.entity_types)


def test_the_page_with_the_whole_code_set_is_under_5_mb():
    assert len(build_coding_html().encode()) < 5_000_000


@pytest.mark.parametrize("passes_model", [False, True])
def test_the_ready_coders_page_searches_the_whole_code_set(open_page, passes_model):
    coder, text = medlabel.load("icd10-en"), "Discharge diagnosis: pneumonia."
    html = review(text, coder(text), model=coder if passes_model else None).html
    assert len(html.encode()) < 5_000_000
    page = open_page(html)
    for query in ("I1O", "J45", "diabetes", "CHF", "0DTJ4ZZ"):
        page.fill("#new-label", query)
        press_keys(page, "Enter")
    press_keys(page, "d")
    assert save_records(page)[0]["codes"] == ["J18.9", "E11.9", "I50.9", "0DTJ4ZZ"]


def test_markup_in_any_field_stays_text(open_page):
    markup = "<!--<script></script><script>document.title='ran'</script><img src=x> {{ 7 * 7 }} &amp;"
    results = [make_code(markup, markup, 0.9, "<img src=x>")]
    page = open_page(review(markup, results, ids=[markup], groups=[markup], labels=[markup]).html)
    press_keys(page, "n")
    page.keyboard.insert_text(markup)
    assert page.text_content("#text") == page.text_content("#options b") == page.text_content(".label") == markup
    assert page.text_content("#note-id") == f"{markup} · patient {markup}"
    assert page.title() != "ran" and page.locator("img").count() == 0


def test_a_page_of_1000_notes_saves_the_reviewed_one(open_page):
    results = [[make_code(ENGLISH, "HTN", 0.9, "hypertension")]] * 1000
    page = open_page(review([ENGLISH] * 1000, results, ids=range(1000)).html)
    page.locator("#notes li").last.click()
    press_keys(page, "d")
    assert page.text_content("#progress-text") == "1 of 1,000 reviewed"
    assert [record["id"] for record in save_records(page)] == ["999"]


def test_the_page_asks_and_saves_inside_a_notebook(open_page):
    iframe = review(CHINESE, [make_entity(CHINESE, "二甲双胍", "药物")])._repr_html_()
    page = open_page('<meta charset="utf-8">' + iframe)
    frame = page.frame_locator("iframe")
    frame.locator("#change").click()
    page.keyboard.type("Drug\n")
    frame.get_by_text("Create type").click()
    frame.locator("#done").click()
    with page.expect_download() as download:
        frame.locator("#save").click()
    assert read_records(download.value.path())[0]["entities"] == [{"start": 15, "end": 19, "label": "Drug"}]
