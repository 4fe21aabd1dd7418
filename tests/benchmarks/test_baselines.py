from benchmarks.baselines import tune_coder
from benchmarks.coders.dictionary import DictionaryCoder
from benchmarks.coders.regression import RegressionCoder

LABELS = ["fever", "typhoid"]


def make_note(group, text, code=None):
    """A note whose whole text is the evidence for its code."""
    codes = [code] if code else []
    evidence = [{"code": code, "start": 0, "end": len(text), "mention": 0} for code in codes]
    return {"id": group, "group": group, "text": text, "codes": codes, "evidence": evidence}


NOTES = [
    make_note("a", "Fiebre", "fever"),
    make_note("b", "fiebre", "fever"),
    make_note("c", "sin fiebre"),
    make_note("d", "fiebre tifoídea", "typhoid"),
]


def score_with_dictionary(text, **settings):
    settings = {"published": True, "count_nested": False, "smoothing": 0} | settings
    return DictionaryCoder(NOTES, LABELS, **settings).score_matrix([text])[0].tolist()


def test_a_phrase_scores_its_precision_and_the_longest_match_wins():
    assert score_with_dictionary("con FIEBRE") == [2 / 3, 0]
    assert score_with_dictionary("con FIEBRE", count_nested=True, smoothing=1) == [2 / 5, 0]
    assert score_with_dictionary("fiebre tifoidea") == [0, 1]


def test_the_three_group_rule_drops_a_rare_phrase():
    assert score_with_dictionary("fiebre tifoidea", published=False) == [2 / 4, 0]


def test_settings_are_chosen_on_validation_data_alone():
    train = [make_note(str(n), text, code) for n in range(4) for text, code in (("hot", "fever"), ("rose", "typhoid"))]
    contrary = [make_note("x", "hot", "typhoid"), make_note("y", "rose", "fever")]
    splits = {"train": train, "validation": train[:2], "test": contrary}
    result = tune_coder(splits, LABELS, RegressionCoder, {"c": [0.001, 100], "longest_ngram": [1]})
    assert result["settings"]["c"] == 100
    assert [result["metrics"][split]["micro_f1"] for split in ("validation", "test")] == [1, 0]
