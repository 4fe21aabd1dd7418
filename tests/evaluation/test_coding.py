import json
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as sk

from medlabel.evaluation.coding import CodingMetrics, find_best_threshold, score_codes


def make_random_run(seed, notes=60, codes=20):
    """Rounded scores, so that there are ties; one note and one code with nothing gold."""
    random = np.random.default_rng(seed)
    gold = random.random((notes, codes)) < 0.2
    gold[0] = gold[:, 0] = False
    scores = (0.3 * gold + 0.7 * random.random(gold.shape)).round(2).astype(np.float32)
    scores[:, 0] = 0.01
    labels = [f"C{index}" for index in range(codes)]
    return [{"codes": [labels[i] for i in np.flatnonzero(row)]} for row in gold], scores, labels, gold


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_scikit_learn(seed):
    records, scores, labels, gold = make_random_run(seed)
    metrics = score_codes(records, scores, labels, threshold=0.6)

    predicted, coded = scores >= 0.6, gold.any(1)
    precision, recall, _, _ = sk.precision_recall_fscore_support(gold[:, 1:], predicted[:, 1:], average="macro")
    expected = {
        "micro_f1": sk.f1_score(gold, predicted, average="micro"),
        "micro_precision": sk.precision_score(gold, predicted, average="micro"),
        "micro_recall": sk.recall_score(gold, predicted, average="micro"),
        "macro_f1": sk.f1_score(gold[:, 1:], predicted[:, 1:], average="macro"),
        "macro_f1_harmonic": 2 * precision * recall / (precision + recall),
        "micro_auc": sk.roc_auc_score(gold, scores, average="micro"),
        "macro_auc": sk.roc_auc_score(gold[:, 1:], scores[:, 1:], average="macro"),
        "map": sk.average_precision_score(gold[coded], scores[coded], average="samples"),
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["by_code"]["C3"]["f1"] == pytest.approx(sk.f1_score(gold[:, 3], predicted[:, 3]))
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics


def test_macro_figures_average_over_gold_codes_only():
    scores = np.zeros((1, 1000))
    scores[0, :3] = 0.9  # C0 is correct; C1 and C2 are false positives that are gold nowhere
    metrics = score_codes([{"codes": ["C0", "C9"]}], scores, [f"C{index}" for index in range(1000)], threshold=0.5)
    assert (metrics["macro_f1"], metrics["macro_f1_harmonic"], metrics["micro_f1"]) == (0.5, 0.5, 0.4)


def test_memory_does_not_grow_with_codes_at_the_minimal_score():
    labels = [f"C{index}" for index in range(75_000)]

    def generate_rows():
        for index in range(400):
            row = np.zeros(len(labels), np.float32)
            row[[index, index + 1]] = 0.9, 0.2
            yield row

    tracemalloc.start()
    metrics = score_codes([{"codes": [code]} for code in labels[:400]], generate_rows(), labels, threshold=0.5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (metrics["micro_f1"], metrics["micro_auc"], metrics["macro_auc"]) == (1, 1, 1)
    assert peak_bytes < 20e6  # the matrix would take 120 MB


def test_precision_at_k_counts_the_best_codes_of_each_note():
    scores = np.array([[0.9, 0.8, 0.7, 0.6, 0.5, 0.4]] * 2)
    metrics = score_codes([{"codes": ["a", "f"]}, {"codes": ["b", "e"]}], scores, list("abcdef"), threshold=0.5)
    assert metrics["precision_at_5"] == pytest.approx(3 / 10)
    assert "precision_at_8" not in metrics


def test_unknown_gold_codes_are_false_negatives():
    records = [{"codes": ["a", "x", "y", "z"]}]
    metrics = score_codes(records, np.array([[0.9, 0.1]]), ["a", "b"], threshold=0.0, training_counts={"a": 10, "b": 9})
    assert (metrics["micro_recall"], metrics["map"], metrics["precision_at_5"]) == (0.25, 0.25, 0.2)
    assert metrics["micro_auc"] == 1
    bands = {band: (row["codes"], row["recall"]) for band, row in metrics["by_frequency"].items()}
    assert bands == {"common": (1, 1), "rare": (1, 0), "unseen": (3, 0)}


def test_calibration_error_covers_only_returned_codes():
    scores = np.array([[0.95, 0.95, 0.65, 0.2]])
    metrics = score_codes([{"codes": ["a", "c", "d"]}], scores, list("abcd"), threshold=0.5)
    assert metrics["ece"] == pytest.approx((abs(1.9 - 1) + abs(0.65 - 1)) / 3)


def test_intervals_surround_the_score_and_narrow_with_more_notes():
    widths = []
    for notes in (30, 480):
        metrics = score_codes(*make_random_run(0, notes)[:3], threshold=0.6, resamples=200)
        low, high = metrics["intervals"]["micro_f1"]
        assert low < metrics["micro_f1"] < high
        widths.append(high - low)
    assert 2.5 < widths[0] / widths[1] < 6


@pytest.mark.parametrize("seed", range(3))
def test_best_threshold_equals_a_search_of_every_score(seed):
    _, scores, _, gold = make_random_run(seed)

    def f1(threshold):
        return sk.f1_score(gold.ravel(), scores.ravel() >= threshold)

    assert f1(find_best_threshold(scores, gold)) == pytest.approx(max(map(f1, np.unique(scores))))


def test_best_threshold_separates_neighbouring_floats():
    scores = np.array([[0.5, np.nextafter(np.float32(0.5), 1)]], dtype=np.float32)
    assert (scores >= find_best_threshold(scores, np.array([[False, True]]))).tolist() == [[False, True]]


def test_notes_with_no_codes_score_zero():
    metrics = score_codes([{"codes": []}], np.array([[0.1]]), ["a"], threshold=0.5)
    assert (metrics["micro_f1"], metrics["map"], metrics["macro_auc"]) == (0, 0, None)
    assert find_best_threshold(np.array([[0.1]]), np.array([[False]])) == 0.5


def test_batches_give_the_scores_of_the_whole_and_write_no_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("evaluate.config.HF_METRICS_CACHE", tmp_path)
    _, scores, _, gold = make_random_run(0)
    metric = CodingMetrics()
    metric.add_batch(predictions=scores[:25], references=gold[:25])
    joined = metric.compute(predictions=scores[25:], references=gold[25:], threshold=0.605)
    assert joined == pytest.approx(metric.compute(predictions=scores, references=gold, threshold=0.605))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("records", "scores", "message"),
    [
        ([], np.zeros((0, 1)), "no notes"),
        ([{"codes": []}], [[np.nan]], "not numbers"),
        ([{"codes": []}], [[0, 1]], "shape"),
    ],
)
def test_unusable_scores_are_refused(records, scores, message):
    with pytest.raises(ValueError, match=message):
        score_codes(records, np.array(scores), ["a"], threshold=0.5)
