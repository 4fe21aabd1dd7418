import numpy as np
import pytest
from huggingface_hub import ModelCard

from medlabel.evaluation.coding import score_codes
from medlabel.evaluation.tagging import score_entities
from medlabel.model_cards import render_card

RUN = {
    "name": "ward-model",
    "dataset": None,
    "language": None,
    "preset": "default",
    "encoder": None,
    "sizes": {"train": 90, "validation": 10},
    "recipe": {"seed": 42},
    "privacy_rule": "min_groups",
}


def render_coder_card(**facts):
    def scores(threshold):
        notes = [{"codes": ["I10", "J18.9"]}]
        return score_codes(notes, np.array([[0.9, 0.4]]), ["I10", "J18.9"], threshold=threshold, training_counts={})

    metrics = {"validation": scores(0.3), "test": scores(0.5)}
    return ModelCard(render_card(RUN | {"kind": "coder", "labels": ["I10", "J18.9"], "metrics": metrics} | facts))


def render_tagger_card(label="Disease", **facts):
    entities = [{"start": 0, "end": 3, "label": label}]
    metrics = {"validation": score_entities([{"text": "flu", "entities": entities}], [entities], training_records=[])}
    return ModelCard(render_card(RUN | {"kind": "tagger", "labels": [label], "metrics": metrics} | facts))


def test_the_test_scores_become_hub_metadata():
    card = render_coder_card(dataset="codiesp-50", language="en", encoder="intfloat/e5-small-v2")
    results = {result.metric_type: result for result in card.data.eval_results}
    assert (results["micro_f1"].metric_value, results["micro_f1"].dataset_split) == (0.6667, "test")
    assert "macro_auc" not in results
    assert (card.data.language, card.data.base_model) == ("en", "intfloat/e5-small-v2")
    assert "| Micro F1 | 1.000 | 0.667 |\n" in card.text
    assert "| Unseen codes | 1.000 | 0.500 | 0.667 | 2 |\n| I10 |" in card.text


@pytest.mark.parametrize("card", [render_coder_card, render_tagger_card])
def test_a_card_has_every_section(card):
    headings = [line for line in card().text.splitlines() if line.startswith("## ")]
    assert headings == ["## Usage", "## Data", "## Recipe", "## Scores", "## Limits"]


def test_a_named_corpus_brings_its_credit_terms_and_language():
    card = render_tagger_card(dataset="ruijin")
    assert "Tianchi 2018" in card.text and "do not share it" in card.text and card.data.language == "zh"
    assert "Terms: Ask us." in render_tagger_card(dataset="ruijin", terms="Ask us.").text


def test_credit_and_terms_pass_down_to_models_trained_from_it():
    card = render_coder_card(dataset="codiesp")
    assert "earlier model" not in card.text
    for _ in range(2):
        card = render_coder_card(base_model_card=card.content)
        assert "earlier model" in card.text and card.text.count("CC BY 4.0") == 1


def test_a_local_encoder_is_no_base_model():
    assert render_coder_card(encoder="a local encoder").data.base_model is None


@pytest.mark.parametrize(("language", "expected"), [("English", "en"), ("pt_BR", "pt"), ("Klingon", None)])
def test_language_is_a_valid_code_or_absent(language, expected):
    assert render_coder_card(language=language).data.language == expected


def test_labels_stay_text():
    assert r"| \<b\>a\|b | 1.000 |" in render_tagger_card(label="<b>a|b").text
