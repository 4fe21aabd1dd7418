"""Ranking metrics. They locate the few gold scores among the rest, and so avoid scikit-learn's full argsort."""

import numpy as np


def count_at_least(scores: np.ndarray, levels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the number of `scores`, or the sum of their `weights`, at or above each of the sorted `levels`."""
    bins = np.searchsorted(levels, scores.ravel(), "right")
    return np.bincount(bins, weights, minlength=len(levels) + 1)[::-1].cumsum()[::-1][1:]


def compute_roc_auc(positives: np.ndarray, negatives: np.ndarray, weights: np.ndarray | None = None) -> float | None:
    """Return the probability that a positive outscores a negative, ties counting half; None if either is empty.

    `weights` are the multiplicities of `negatives`.
    """
    if not positives.size or not negatives.size:
        return None
    positives = np.sort(positives)
    not_above = np.searchsorted(positives, negatives, "left") + np.searchsorted(positives, negatives, "right")
    return float(1 - np.average(not_above, weights=weights) / 2 / positives.size)


def compute_average_precision(scores: np.ndarray, gold_columns: np.ndarray) -> float:
    """Return the mean precision at each gold code of one note. A code scored -inf is never retrieved and adds 0."""
    levels = np.sort(scores[gold_columns])
    if not (levels := levels[levels > -np.inf]).size:
        return 0.0
    precision = count_at_least(levels, levels) / count_at_least(scores[scores >= levels[0]], levels)
    return float(precision.sum() / len(gold_columns))


def compute_precision_recall_curve(
    positives: np.ndarray, negatives: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each distinct positive score, ascending, with the precision and recall that it gives as a threshold.

    `weights` are the multiplicities of `negatives`.
    """
    levels = np.unique(positives[positives > -np.inf])
    true_positives = count_at_least(positives, levels)
    precision = true_positives / (true_positives + count_at_least(negatives, levels, weights))
    return levels, precision, true_positives / max(positives.size, 1)


def compute_calibration_error(scores: np.ndarray, is_correct: np.ndarray, bin_count: int = 10) -> float:
    """Return the expected calibration error: the gap between score and precision, over bins of equal width."""
    if not scores.size:
        return 0.0
    scores = scores.astype(np.float64)
    bins = np.clip(scores * bin_count, 0, bin_count - 1).astype(int)
    return float(np.abs(np.bincount(bins, weights=scores - is_correct)).sum() / scores.size)
