"""Searching, validating, replacing and ranking codes on the review page."""

from types import SimpleNamespace

import pytest

from medlabel.modeling.dlac.table.code_table import NO_PARENT, CodeTable
from medlabel.reports.review_page import review
from tests.reports.review_helpers import (
    ENGLISH,
    find_span,
    list_labels,
    list_options,
    make_code,
    open_file,
    press_keys,
    save_records,
    select_text,
)


def test_invalid_codes_are_refused_and_the_likely_code_is_offered(icd_page):
    for query, expected in [("I1O", "I10"), ("J45", "J45.20"), ("E11.99", "E11.9"), ("qwertz", None)]:
        icd_page.fill("#new-label", query)
        press_keys(icd_page, "Enter")
        assert f"“{query}” is not a billable code" in icd_page.text_content("#message")
        assert next(iter(list_options(icd_page)), None) == expected
    assert list_labels(icd_page) == ["I10", "J18.9"]


def test_enter_takes_no_code_for_a_word_that_many_codes_share(icd_page):
    for query in ("cancer", "hypert", "disease"):
        icd_page.fill("#new-label", query)
        press_keys(icd_page, "Enter")
        assert len(list_options(icd_page)) > 10
    assert list_labels(icd_page) == ["I10", "J18.9"]


def test_enter_takes_the_usual_code_of_a_term(icd_page):
    expected_codes = {
        "covid": "U07.1",
        "diabetes": "E11.9",
        "CHF": "I50.9",
        "copd": "J44.9",
        "systolic heart failure": "I50.20",
        "I50.23": "I50.23",
        "n1830": "N18.30",
        "0dtj4zz": "0DTJ4ZZ",
        "hypertension": "I10",
    }
    press_keys(icd_page, "r r")
    for query, code in expected_codes.items():
        icd_page.fill("#new-label", query)
        press_keys(icd_page, "Enter")
        assert list_labels(icd_page, ".selected") == [code]
    press_keys(icd_page, "d")
    assert set(save_records(icd_page)[0]["codes"]) == set(expected_codes.values())


def test_search_covers_descriptions_synonyms_and_their_combinations(icd_page):
    for query, expected in [
        ("struck orca initial", "W56.22XA"),
        ("acute on chronic systolic CHF", "I50.23"),
        ("copd exacerb", "J44.1"),
        ("Sjogren's lung", "M35.02"),
        ("renal calculus", "N20.0"),
        ("(portal) hypertension", "K76.6"),
    ]:
        icd_page.fill("#new-label", query)
        assert list_options(icd_page)[0] == expected


def test_an_undotted_icd9_code_with_two_readings_needs_a_choice(open_page):
    page = open_page(review("a", [make_code("a", "250.00", 0.9)]).html)
    page.keyboard.type("n4019\n")
    assert list_options(page)[:2] == ["401.9", "40.19"]
    assert list_labels(page) == ["250.00"]


def make_stub_coder(system, descriptions, code_table=None):
    config = SimpleNamespace(code_system=system, descriptions=descriptions)
    model = SimpleNamespace(config=config, code_table=code_table)
    return SimpleNamespace(task="text-classification", labels=list(descriptions), model=model)


def test_a_models_code_table_is_the_code_set(open_page):
    terms = {"synonym": [["高血压病", 0]], "learned": [["private phrase", 1]]}
    titles = ["原发性高血压", "2型糖尿病"]
    table = CodeTable("icd10-cn", None, ["I10.x00", "E11.900"], titles, [NO_PARENT] * 2, terms, {})
    page = open_page(review("a", [], model=make_stub_coder("icd10-cn", table.descriptions, table)).html)
    for query in ("private phrase", "J45.909", "糖尿", "高血压病"):
        page.fill("#new-label", query)
        press_keys(page, "Enter")
    assert list_labels(page) == ["E11.900", "I10.x00"]


def test_a_models_categories_are_valid_but_its_typos_are_not(open_page):
    coder = make_stub_coder("icd10", {"J45": "Asthma", "COVID": None})
    results = [
        {"label": label, "score": 0.9, "description": text or ""}
        for label, text in coder.model.config.descriptions.items()
    ]
    page = open_page(review("a", results, model=coder).html)
    assert (list_labels(page, ":has(.warning)"), list_labels(page, ":has(.error)")) == (["J45"], ["COVID"])
    press_keys(page, "a a d")
    assert list_labels(page, ".accepted") == ["J45"]
    assert page.text_content("#progress-text") == "0 of 1 reviewed"


def test_another_code_system_takes_a_new_code_after_a_question(coding_page):
    coding_page.keyboard.type("nX-1\n")
    assert coding_page.text_content("#dialog-title") == "Create a new code?"
    press_keys(coding_page, "Enter")  # Cancel has the focus
    assert list_labels(coding_page) == ["HTN", "PNA"]
    press_keys(coding_page, "Enter")
    coding_page.click("text=Create code")
    assert list_labels(coding_page, ".accepted") == ["X-1"]


def test_a_replacement_inherits_evidence_and_principal_and_shows_excludes1(open_page):
    text = "Diabetes with heart failure."
    results = [
        make_code(text, "I50.9", 0.9, "heart failure", principal=True),
        make_code(text, "E11.9", 0.8, "Diabetes"),
    ]
    page = open_page(review(text, results).html)
    press_keys(page, "c")
    assert {"I50.1", "I50.23"} <= set(list_options(page)) and all(code[:3] == "I50" for code in list_options(page))
    page.click("#options >> text=I50.23")
    assert page.locator(".item.selected .quote").all_text_contents() == ["heart failure"]
    assert list_labels(page, ".rejected") == ["I50.9"]

    page.fill("#new-label", "E10.9")
    assert page.text_content("#options .warning") == "Excludes1: conflicts with E11.9"
    press_keys(page, "Enter")
    assert page.locator(".item .warning").all_text_contents() == [
        "Excludes1: conflicts with E10.9",
        "Excludes1: conflicts with E11.9",
    ]
    press_keys(page, "r")
    assert page.locator(".item .warning").count() == 0
    press_keys(page, "d")
    (record,) = save_records(page)
    assert (record["codes"], record["principal"]) == (["I50.23", "E11.9"], "I50.23")


def test_the_principal_diagnosis_is_one_accepted_code(coding_page):
    press_keys(coding_page, "p ArrowDown p d ArrowLeft")
    assert list_labels(coding_page, ":has(.badge)") == ["PNA"]
    assert save_records(coding_page)[0]["principal"] == "PNA"
    press_keys(coding_page, "ArrowDown r")
    assert "principal" not in save_records(coding_page)[0]


def test_evidence_is_added_and_removed_and_the_removal_is_restored(coding_page):
    for words in ("Known", "Cough"):
        select_text(coding_page, words)
        coding_page.click("#options >> text=PNA")
    coding_page.click(".evidence li:has-text('Known') .remove")
    coding_page.click(".quote >> text=fever")
    press_keys(coding_page, "x d")
    (record,) = save_records(coding_page)
    assert record["evidence"] == [{"code": "PNA", **find_span(ENGLISH, "Cough")}]

    coding_page.reload()
    open_file(coding_page, [record])
    press_keys(coding_page, "ArrowLeft")
    assert coding_page.locator(".quote").all_text_contents() == ["hypertension", "Cough", "pneumonia"]


def test_evidence_shows_its_assertion_and_section(open_page):
    code = make_code("Mother: asthma", "FH", 0.9, "asthma")
    code["evidence"][0] |= {"assertion": "family", "section": "family_history"}
    page = open_page(review("Mother: asthma", [code]).html)
    assert page.text_content(".evidence .context") == "family, family history"
    assert page.get_attribute("mark", "data-label") == "FH · family"


@pytest.mark.parametrize(("choice", "expected"), [("Add D49", ["HTN", "PNA", "D49"]), ("Discard", ["HTN", "PNA"])])
def test_marking_reviewed_asks_about_a_typed_code(coding_page, choice, expected):
    coding_page.fill("#new-label", "d49")
    coding_page.click("#done")
    assert coding_page.text_content("#progress-text") == "0 of 3 reviewed"
    coding_page.click(f"dialog >> text={choice}")
    assert save_records(coding_page)[0]["codes"] == expected


def test_leaving_a_note_asks_about_a_typed_code(coding_page):
    coding_page.fill("#new-label", "d49")
    coding_page.click("#notes >> text=008")
    press_keys(coding_page, "Escape")
    assert (coding_page.text_content("#note-id"), coding_page.input_value("#new-label")) == ("007", "d49")
