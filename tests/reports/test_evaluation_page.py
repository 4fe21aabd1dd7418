from types import SimpleNamespace

import pytest

import medlabel
from medlabel.evaluation.assessment import CoderAssessment, TaggerAssessment
from medlabel.reports.evaluation_page import render_evaluation_page
from tests.reports.review_helpers import find_span, make_entity

TEXT = "😀<script>alert(1)</script> 糖尿病, metformin, cough, insulin and HbA1c."


class StubTagger:
    model = SimpleNamespace(config=SimpleNamespace(threshold=0.5))

    def __init__(self, entities):
        self.entities = entities

    def __call__(self, texts, threshold=None, **options):
        return [[entity for entity in self.entities if entity["score"] >= (threshold or 0.5)]]


def render_report(assessment, descriptions):
    return "".join(render_evaluation_page(assessment, descriptions, model_name="my-model", test_file="<test>.jsonl"))


def list_errors(element):
    rows = element.locator(".errors li:has(mark)").all()
    return {(row.locator("b").text_content(), row.locator("mark").text_content()) for row in rows}


def list_labels(page):
    return page.locator("summary b").all_text_contents()


@pytest.fixture
def report(open_page):
    gold = [("糖尿病", "疾病"), ("metformin", "Drug"), ("insulin", "Hormone"), ("HbA1c", "Test")]
    predictions = [("糖尿", "疾病", 0.6), ("metformin", "Drug", 0.9), ("insulin", "Drug", 0.8), ("cough", "Sign", 0.7)]
    tagger = StubTagger([make_entity(TEXT, *entity) for entity in [*predictions, ("HbA1c", "Test", 0.2)]])
    record = {
        "id": "1",
        "text": TEXT,
        "entities": [{**find_span(TEXT, words), "label": label} for words, label in gold],
    }
    return open_page(render_report(TaggerAssessment(tagger, [record]), {}))


def test_tagging_errors_are_shown_in_context(report):
    assert list_errors(report) == {
        ("wrong boundary", "糖尿"),
        ("wrong type", "insulin"),
        ("false positive", "cough"),
        ("false negative", "HbA1c"),
    }
    assert report.locator(".errors span").first.text_content() == TEXT
    # Recall 1/2 at precision 2/5, then recall 1/4 at precision 1, on axes of 300.
    assert set(report.get_attribute("polyline", "points").split()) == {"150.0,180.0", "75.0,0.0"}


def test_a_wrong_type_is_listed_under_both_labels(report):
    for label in ("Drug", "Hormone"):
        assert list_errors(report.locator(f"details:has([data-value={label}])")) == {("wrong type", "insulin")}


def test_rows_have_error_counts_and_a_dash_for_undefined_figures(report):
    rows = {cells[0]: cells[1:] for cells in map(str.split, report.locator("summary").all_inner_texts())}
    assert rows["Drug"] == ["0.500", "1.000", "0.667", "1", "1", "0", "1"]
    assert rows["Test"] == ["–", "0.000", "0.000", "1", "0", "1", "1"]
    assert rows["Sign"] == ["0.000", "–", "0.000", "0", "1", "0", "1"]


def test_the_report_opens_on_the_worst_label_and_sorts_by_any_column(report):
    assert report.locator("details[open] summary b").all_text_contents() == list_labels(report)[:1] == ["疾病"]
    report.click("#headings >> text=Label")
    assert list_labels(report) == ["Drug", "Hormone", "Sign", "Test", "疾病"]
    report.click("#headings >> text=Precision")
    assert list_labels(report) == ["Sign", "疾病", "Drug", "Hormone", "Test"]
    report.click("#headings >> text=Precision")
    assert list_labels(report) == ["Drug", "Sign", "疾病", "Hormone", "Test"]
    report.click("#headings >> text=Errors")
    assert list_labels(report)[0] == "疾病"


def test_the_report_names_its_run_and_defines_each_figure(report):
    assert report.locator("#run dd").all_text_contents() == ["my-model", "<test>.jsonl", "1", "0.500"]
    assert report.locator(".headlines li").count() == report.locator(".headlines small.muted").count() == 6
    defined_columns = report.locator(".legend b").all_text_contents()
    assert defined_columns == [f"{name}:" for name in report.locator("#headings .number").all_text_contents()]


def test_a_report_without_any_entity_shows_dashes(open_page):
    assessment = TaggerAssessment(StubTagger([]), [{"id": "1", "text": TEXT, "entities": []}])
    page = open_page(render_report(assessment, {}))
    assert page.locator(".headlines").first.locator("b").all_text_contents() == ["–", "–"]


def test_coding_errors_show_the_predicted_or_the_gold_evidence(open_page):
    coder, text = medlabel.load("icd10-en"), "Known hypertension. Bitten at the aquarium."
    (predicted,) = coder(text)
    evidence = [{"code": "W56.22XA", **find_span(text, "Bitten")}]
    assessment = CoderAssessment(coder, [{"id": "1", "text": text, "codes": ["W56.22XA"], "evidence": evidence}])

    page = open_page(render_report(assessment, {"W56.22XA": "Struck by orca"}))

    assert list_errors(page) == {("false positive", predicted["evidence"][0]["text"]), ("false negative", "Bitten")}
    assert "Struck by orca" in page.inner_text("#labels")
