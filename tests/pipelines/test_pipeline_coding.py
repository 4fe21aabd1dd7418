import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import expit

import medlabel
from medlabel.modeling.context.detector import get_default_detector
from medlabel.pipelines.evidence import build_evidence
from tests.tiny import ROOT, assert_same_results

NOTE = "Admitted with pneumonia. There is a history of type 2 diabetes."


@pytest.fixture(scope="module")
def coder(coder_dir):
    return medlabel.load(coder_dir)


@pytest.fixture(scope="module", params=["current", "format-2"])
def any_coder(request, coder):
    return coder if request.param == "current" else medlabel.load(ROOT / "tests" / "fixtures" / "format-2" / "coder")


def get_labels(results):
    return {code["label"] for code in results}


def test_codes_are_sorted_and_have_description_and_evidence(coder):
    results = coder(NOTE)
    assert results[0]["score"] >= results[1]["score"] >= coder.model.config.threshold
    assert {code["label"]: code["evidence"][0]["text"].split()[-1] for code in results} == {
        "J18.9": "pneumonia",
        "E11.9": "diabetes",
    }
    assert "Pneumonia, unspecified organism" in {code["description"] for code in results}


def test_options(coder):
    assert [len(coder(NOTE, top_k=k)) for k in (1, 5, None)] == [1, 5, 10]
    assert len(coder(NOTE, threshold=0)) == 10
    assert coder(NOTE, threshold=1) == []
    assert len(coder(NOTE, top_k=5, threshold=0.3)) == 2
    assert [code["evidence"] for code in coder(NOTE, evidence=0)] == [[], []]


@pytest.mark.parametrize(
    "options", [{"top_k": 0}, {"threshold": 2}, {"evidence": -1}, {"codes": ["I10"]}, {"codes": {}}, {"topk": 1}]
)
def test_invalid_option_is_named_in_error(coder, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        coder(NOTE, **options)


def test_precision_uses_the_next_fitted_level_and_refuses_one_beyond_them(coder, monkeypatch):
    monkeypatch.setattr(coder.model.config, "precision_thresholds", [[0.8, 0.0], [0.9, 1.0]])
    assert [len(coder(NOTE, precision=level)) for level in (0.7, 0.8, 0.85)] == [10, 10, 0]
    with pytest.raises(ValueError, match=r"at most 0\.9"):
        coder(NOTE, precision=0.95)


def test_new_codes_are_found_by_their_descriptions(coder):
    before = coder(NOTE)
    codes = {"M10.9": "Gout, unspecified", "G43.909": "Migraine, unspecified", "J18.9": "Pneumonia"}
    results = {code["label"]: code for code in coder(NOTE + " Treated for gout.", codes=codes, top_k=None)}
    assert results.keys() == codes.keys()
    assert results["M10.9"]["score"] > 10 * results["G43.909"]["score"]
    assert results["M10.9"]["evidence"][0]["text"] == "gout"
    assert results["J18.9"]["score"] > 0.5
    assert coder(NOTE) == before


@pytest.mark.parametrize(
    "template",
    [
        "No {}.",
        "{} was ruled out.",
        "Her mother had {}.",
        "Her son has {}.",
        "She doesn't have {}.",
        "Come back if you develop {}.",
        "Denies rash, itch, nausea, chills, sweats, palpitations, dizziness, tremor or {}.",
        "{}: No\nRash: Yes",
        "Family history:\n{}",
    ],
)
def test_absent_hypothetical_and_family_mentions_are_not_coded(any_coder, template):
    assert "J18.9" in get_labels(any_coder("Admitted with pneumonia."))
    assert "J18.9" not in get_labels(any_coder(template.format("pneumonia")))


def test_form_answers_apply_to_their_own_line(any_coder):
    assert get_labels(any_coder("Diabetes: No\nHypertension: Yes\nAsthma: No")) == {"I10"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"ignored_mentions": ["ruled_out"]}, [True, False, True, False]),
        ({"ignored_mentions": ["denied", "relative"]}, [False, True, False, False]),
        ({"ignore_hypothetical": False}, [False, False, False, True]),
    ],
)
def test_ignored_categories_can_be_changed_after_training(coder, monkeypatch, settings, expected):
    texts = ["No asthma.", "Asthma was ruled out.", "Her son has asthma.", "Come back if you develop asthma."]
    column = coder.labels.index("J45.909")
    default_scores = coder.score_matrix(texts)[:, column]
    for name, value in settings.items():
        monkeypatch.setattr(coder.model.config, name, value)
    assert (coder.score_matrix(texts)[:, column] > 100 * default_scores).tolist() == expected


def test_evidence_has_assertion_and_section(coder):
    evidence = coder("Assessment:\nPossible pneumonia.", top_k=1)[0]["evidence"][0]
    assert (evidence["text"], evidence["assertion"], evidence["section"]) == ("pneumonia", "possible", "assessment")


def test_heading_words_are_not_evidence(any_coder):
    codes = {"R69": "Illness, unspecified"}
    (in_heading,), (in_sentence,) = any_coder(["PRESENT ILLNESS:\nRash.", "An illness."], codes=codes, top_k=1)
    assert in_heading["score"] < in_sentence["score"] / 20
    assert all("ILLNESS" not in evidence["text"] for evidence in in_heading["evidence"])


@pytest.mark.parametrize("text", ["Admitted with <b>pneumonia</b>.", "Admitted with pneu-\nmonia.", "PNEUMONIA"])
def test_markup_hyphenation_and_case_do_not_hide_term(coder, text):
    assert get_labels(coder(text)) == {"J18.9"}


@pytest.mark.parametrize("text", ["患者有高血压病史，因肺炎入院。", "Пациент поступил с пневмонией."])
def test_text_in_untrained_script_is_rejected(any_coder, text):
    with pytest.raises(ValueError, match=r"position 1 cannot be read.*script") as error:
        any_coder([NOTE, text])
    assert text[:3] not in str(error.value)


def test_function_to_apply_none_returns_logits_of_same_codes(coder):
    scores, logits = ([code["score"] for code in coder(NOTE, function_to_apply=name)] for name in ("sigmoid", "none"))
    assert expit(logits) == pytest.approx(scores)
    with pytest.raises(ValueError, match="function_to_apply"):
        coder(NOTE, function_to_apply="softmax")


def test_diagnosis_after_30_000_tokens_is_found(coder):
    note = "Appetite and sleep are good. " * 5000 + "Treated for asthma."
    assert len(coder.tokenizer(note)["input_ids"]) > 30_000
    (code,) = coder(note)
    assert (code["label"], code["evidence"][0]["start"]) == ("J45.909", note.index("asthma"))


PIECES = st.sampled_from(
    ["asthma", "FEVER", "no", " ", "\r\n", "\n", ". ", "é", "e\u0301", "😀", "糖", "ﬁ", "İ", "\x00"]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=25).map("".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(text=TEXTS, neighbor=TEXTS)
def test_evidence_offsets_are_exact_and_scores_are_batch_independent(coder, text, neighbor):
    assume(not coder.explain_unreadable(text) and not coder.explain_unreadable(neighbor * 9))
    results = coder(text, top_k=None)
    for span in (span for code in results for span in code["evidence"]):
        assert span["text"] == text[span["start"] : span["end"]] == span["text"].strip() != ""
        assert 0 < span["score"] <= 1
    batched = coder([neighbor * 9, text], top_k=None)[1]
    assert_same_results(*({code["label"]: code["score"] for code in codes} for codes in (batched, results)))


def test_evidence_is_whole_words_and_merges_adjacent_spans():
    text = "has orchiepididymitis and chest pain"
    spans = [(8, 12), (12, 15), (26, 31), (32, 36), (0, 3)]
    evidence = build_evidence(text, get_default_detector().analyze(text), [4.0, 1.0, 3.0, 1.5, -1.0], spans, 3)
    assert [phrase["text"] for phrase in evidence] == ["orchiepididymitis", "chest pain"]
    assert sum(phrase["score"] for phrase in evidence) == pytest.approx(1)
