"""The metrics of a coder, after Edin et al. 2023. Shapes: n notes, L codes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from .f1 import compute_f1
from .metric import InMemoryMetric, Metrics, compute_precision_recall_f1, divide_or_zero, sort_by_support
from .ranking import compute_calibration_error, compute_precision_recall_curve, compute_roc_auc
from .score_summary import RANKS, ScoreSummary

# The minimum number of training notes of a code in each band.
FREQUENCY_BANDS = {"common": 10, "rare": 1, "unseen": 0}


class CodingMetrics(InMemoryMetric):
    """Takes [n, L] scores and [n, L] gold flags. A score of -inf marks a code that the coder cannot return.

    Both macro figures average over the codes that are gold at least once. `macro_f1` is their mean F1;
    `macro_f1_harmonic`, the older papers' figure, is the harmonic mean of their mean precision and mean recall.
    AUC excludes the codes that cannot be returned, and MAP the notes with no gold code.
    """

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Micro and macro F1 and AUC, P@k, MAP and calibration error of a multi-label coder.",
            citation="",
            features=datasets.Features(
                predictions=datasets.List(datasets.Value("float64")), references=datasets.List(datasets.Value("bool"))
            ),
        )

    def _compute(self, *, predictions: Any, references: Any, threshold: float = 0.5, **options: Any) -> Metrics:
        scores, gold = np.asarray(predictions), np.asarray(references, dtype=bool)
        if scores.shape != gold.shape:
            raise ValueError(f"The scores have shape {scores.shape} and the gold codes {gold.shape}.")
        summary = ScoreSummary(scores, [np.flatnonzero(row) for row in gold], scores.shape[-1], threshold)
        return compute_coding_metrics(summary, **options)


def score_codes(
    records: Iterable[Mapping[str, Any]],
    scores: Iterable[np.ndarray],
    labels: Sequence[str],
    *,
    threshold: float,
    training_counts: Mapping[str, int] | None = None,
    resamples: int = 0,
) -> Metrics:
    """Score a coder against coded notes. Gold codes outside `labels` count as false negatives.

    Args:
        records: The coded notes.
        scores: An [n, L] matrix, or an iterator over its rows.
        labels: The code of each column.
        threshold: The minimum score of a predicted code.
        training_counts: Training notes per code. Adds `by_frequency`.
        resamples: Bootstrap resamples over notes. Adds 95% `intervals`.

    Raises:
        ValueError: There are no notes, or `scores` has the wrong shape or contains NaN.
    """
    summary, codes = summarize_scores(records, scores, labels, threshold)
    return compute_coding_metrics(summary, labels=codes, training_counts=training_counts, resamples=resamples)


def summarize_scores(
    records: Iterable[Mapping[str, Any]], scores: Iterable[np.ndarray], labels: Sequence[str], threshold: float
) -> tuple[ScoreSummary, list[str]]:
    """Return the summary of `scores`, and the code of each column: `labels`, then the other gold codes."""

    def validate_rows() -> Iterator[np.ndarray]:
        for row in scores:
            if np.shape(row) != (len(labels),):
                raise ValueError(f"A row of scores has shape {np.shape(row)}, expected {(len(labels),)}.")
            yield row

    gold_columns, codes = _index_gold_codes(records, labels)
    return ScoreSummary(validate_rows(), gold_columns, len(codes), threshold), codes


def compute_coding_metrics(
    summary: ScoreSummary,
    *,
    labels: Sequence[str] | None = None,
    training_counts: Mapping[str, int] | None = None,
    resamples: int = 0,
) -> Metrics:
    """Return every metric of `summary`. `labels` adds `by_code`; the other arguments are those of `score_codes`."""
    notes = summary.notes
    predicted_columns = np.concatenate([note.predicted_columns for note in notes])
    is_correct = np.concatenate([note.is_correct for note in notes])
    gold_columns = np.concatenate([note.gold_columns for note in notes])
    # The last axis of both tables is (true positives, predicted, gold).
    outcomes = (predicted_columns[is_correct], predicted_columns, gold_columns)
    code_counts = np.stack([np.bincount(columns, minlength=summary.code_count) for columns in outcomes], 1)
    note_counts = np.array([(note.is_correct.sum(), len(note.is_correct), len(note.gold_columns)) for note in notes])
    average_precisions = np.array([note.average_precision for note in notes])
    mean_hits = np.mean([note.hit_counts for note in notes], axis=0).tolist()
    metrics: Metrics = {
        **_compute_pooled_metrics(note_counts, average_precisions),
        **_compute_macro_f1(code_counts[summary.gold_code_columns]),
        **_compute_auc(summary),
        **{f"precision_at_{k}": hits / k for k, hits in zip(RANKS, mean_hits, strict=True) if k <= summary.code_count},
        "ece": compute_calibration_error(np.concatenate([note.predicted_scores for note in notes]), is_correct),
        "threshold": float(summary.threshold),
        "notes": len(notes),
        "support": len(gold_columns),
        "predicted": len(predicted_columns),
    }
    if resamples:
        metrics["intervals"] = _bootstrap_intervals(note_counts, average_precisions, resamples)
    if labels is not None:
        counts = {labels[column]: code_counts[column] for column in np.flatnonzero(code_counts.any(1)).tolist()}
        if training_counts is not None:
            metrics["by_frequency"] = _group_by_frequency(counts, training_counts)
        metrics["by_code"] = sort_by_support({code: compute_precision_recall_f1(*row) for code, row in counts.items()})
    return metrics


def align_with_gold(
    records: Iterable[Mapping[str, Any]], scores: np.ndarray, labels: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return dense scores, gold flags and their codes, with a -inf column for each gold code outside `labels`."""
    gold_columns, codes = _index_gold_codes(records, labels)
    if gold_columns and np.shape(scores) != (len(gold_columns), len(labels)):
        raise ValueError(f"The scores have shape {np.shape(scores)}, expected {(len(gold_columns), len(labels))}.")
    gold = np.zeros((len(gold_columns), len(codes)), dtype=bool)
    for row, columns in zip(gold, gold_columns, strict=True):
        row[columns] = True
    if len(codes) > len(labels):
        scores = np.hstack([scores, np.full((len(gold), len(codes) - len(labels)), -np.inf, dtype=np.float32)])
    return scores, gold, codes


def find_best_threshold(scores: np.ndarray, gold: np.ndarray) -> float:
    """Return the threshold with the best micro F1, halfway to the next lower score; 0.5 if nothing is gold."""
    gold = np.asarray(gold, dtype=bool)
    levels, precision, recall = compute_precision_recall_curve(scores[gold], scores[~gold])
    if not levels.size:
        return 0.5
    level = levels[np.argmax(precision * recall / (precision + recall))]
    next_lower = scores.max(where=scores < level, initial=-np.inf)
    midpoint = (level + next_lower) / 2
    return float(midpoint if midpoint > next_lower else level)


def _index_gold_codes(
    records: Iterable[Mapping[str, Any]], labels: Sequence[str]
) -> tuple[list[np.ndarray], list[str]]:
    gold_codes = [set(record["codes"]) for record in records]
    codes = [*labels, *sorted(set().union(*gold_codes).difference(labels))]
    column_by_code = {code: column for column, code in enumerate(codes)}
    return [np.array(sorted(column_by_code[code] for code in note), np.int64) for note in gold_codes], codes


def _compute_pooled_metrics(note_counts: np.ndarray, average_precisions: np.ndarray) -> dict[str, float]:
    micro = compute_precision_recall_f1(*note_counts.sum(0))
    return {
        **{f"micro_{name}": micro[name] for name in ("f1", "precision", "recall")},
        "map": divide_or_zero(average_precisions.sum(), int(np.count_nonzero(note_counts[:, 2]))),
    }


def _compute_macro_f1(code_counts: np.ndarray) -> Metrics:
    true_positives, predicted_counts, gold_counts = code_counts.T
    f1, precision, recall = (
        divide_or_zero(np.sum(values), len(code_counts))
        for values in (
            compute_f1(true_positives, predicted_counts, gold_counts),
            true_positives / np.maximum(predicted_counts, 1),
            true_positives / gold_counts,
        )
    )
    return {"macro_f1": f1, "macro_f1_harmonic": divide_or_zero(2 * precision * recall, precision + recall)}


def _compute_auc(summary: ScoreSummary) -> Metrics:
    is_gold = np.zeros(summary.gold_code_scores.shape, bool)
    for index, note in enumerate(summary.notes):
        is_gold[summary.gold_code_columns.searchsorted(note.gold_columns), index] = True
    areas = [
        compute_roc_auc(scores[flags], scores[~flags])
        for scores, flags in zip(summary.gold_code_scores, is_gold, strict=True)
        if (scores > -np.inf).any()
    ]
    defined_areas = [area for area in areas if area is not None]
    positives = summary.positive_scores[summary.positive_scores > -np.inf]
    return {
        "micro_auc": compute_roc_auc(positives, summary.negative_scores, summary.negative_counts),
        "macro_auc": float(np.mean(defined_areas)) if defined_areas else None,
    }


def _bootstrap_intervals(
    note_counts: np.ndarray, average_precisions: np.ndarray, resamples: int
) -> dict[str, list[float]]:
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(note_counts), size=len(note_counts)) for _ in range(resamples))
    samples = [_compute_pooled_metrics(note_counts[indices], average_precisions[indices]) for indices in draws]
    return {name: np.percentile([sample[name] for sample in samples], [2.5, 97.5]).tolist() for name in samples[0]}


def _group_by_frequency(counts: Mapping[str, np.ndarray], training_counts: Mapping[str, int]) -> dict[str, Metrics]:
    bands: dict[str, list[np.ndarray]] = {band: [] for band in FREQUENCY_BANDS}
    for code, row in counts.items():
        band = next(band for band, minimum in FREQUENCY_BANDS.items() if training_counts.get(code, 0) >= minimum)
        bands[band].append(row)
    return {
        band: {**compute_precision_recall_f1(*np.sum(rows, axis=0)), "codes": len(rows)}
        for band, rows in bands.items()
        if rows
    }
