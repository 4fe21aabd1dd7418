import json
import random

import pytest
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from medlabel.evaluation.tagging import TaggingMetrics, score_entities


def make_record(text, *spans):
    return {"id": "patient-7", "text": text, "entities": [{"start": s, "end": e, "label": t} for s, e, t in spans]}


def make_entities(*spans):
    return [{"start": start, "end": end, "entity_group": label, "score": 0.9} for start, end, label in spans]


def extract_spans(tags):
    return [(start, last + 1, label) for label, start, last in get_entities(tags)]


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_seqeval(seed):
    rng = random.Random(seed)
    tags = ["O", "O", "B-Drug", "I-Drug", "B-Test", "I-Test"]
    gold_tags = [rng.choices(tags, k=30) for _ in range(20)]
    predicted_tags = [[rng.choice(tags) if rng.random() < 0.2 else tag for tag in row] for row in gold_tags]

    metrics = score_entities(
        [make_record("", *extract_spans(row)) for row in gold_tags],
        [make_entities(*extract_spans(row)) for row in predicted_tags],
    )

    report = classification_report(gold_tags, predicted_tags, output_dict=True)
    for name, row in {"micro avg": metrics, **metrics["by_type"]}.items():
        assert [row[key] for key in ("precision", "recall", "f1", "support")] == pytest.approx(
            list(report[name].values())
        )


def test_each_error_type_is_counted():
    record = make_record("", (0, 2, "A"), (3, 6, "A"), (7, 9, "A"), (10, 12, "B"))
    metrics = score_entities([record], [make_entities((0, 2, "A"), (3, 5, "A"), (7, 9, "B"), (12, 14, "B"))])
    assert metrics["errors"] == {"boundary": 1, "type": 1, "missed": 1, "spurious": 1}
    assert (metrics["f1"], metrics["overlap_f1"]) == (0.25, 0.5)


def test_overlapping_gold_entities_are_both_scored():
    metrics = score_entities([make_record("", (0, 5, "A"), (2, 5, "B"))], [make_entities((0, 5, "A"))])
    assert (metrics["precision"], metrics["recall"], metrics["errors"]["missed"]) == (1, 0.5, 1)


def test_overlap_score_matches_each_entity_once():
    metrics = score_entities([make_record("", (0, 6, "A"))], [make_entities((0, 2, "A"), (2, 4, "A"), (4, 6, "A"))])
    assert metrics["overlap_f1"] == 0.5


def test_seen_mentions_ignore_case_width_and_wrapping_and_leave_no_text():
    metrics = score_entities(
        [make_record("ＨＢ\nA1c, insulin", (0, 6, "Test"), (8, 15, "Drug"))],
        [make_entities((0, 6, "Test"))],
        training_records=[make_record("HbA1c", (0, 5, "Test"))],
    )
    assert (metrics["seen"]["f1"], metrics["unseen"]["f1"], metrics["unseen"]["support"]) == (1, 0, 1)
    assert not any(secret in json.dumps(metrics) for secret in ("insulin", "patient-7"))


def test_predictions_of_unlabelled_types_are_ignored():
    record = make_record("", (0, 2, "A")) | {"labelled_types": ["A"]}
    metrics = score_entities([record], [make_entities((0, 2, "A"), (3, 5, "A"), (7, 9, "B"))])
    assert (metrics["predicted"], metrics["precision"]) == (2, 0.5)


def test_batches_can_be_added_one_by_one():
    metric = TaggingMetrics()
    entities = make_record("", (0, 2, "A"))["entities"]
    metric.add_batch(predictions=[entities], references=[entities])
    metric.add_batch(predictions=[[]], references=[entities])
    assert metric.compute()["recall"] == 0.5


def test_a_missing_prediction_is_refused():
    with pytest.raises(ValueError, match="0 predictions for 1 references"):
        score_entities([make_record("")], [])
