"""Reduces a coder's scores, one note at a time, to what the metrics need.

A model with 75,000 codes gives nearly all of them one minimal score, so the full matrix is never stored.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .ranking import compute_average_precision

RANKS = (5, 8, 15)


class NoteOutcome(NamedTuple):
    gold_columns: np.ndarray
    gold_scores: np.ndarray
    predicted_columns: np.ndarray
    predicted_scores: np.ndarray
    is_correct: np.ndarray  # of each predicted code
    average_precision: float
    hit_counts: tuple[int, ...]  # gold codes among the best k, for each k of `RANKS`


class ScoreSummary:
    """A score of -inf marks a code that the coder cannot return.

    Args:
        score_rows: The scores of each note. Columns missing from the end of a row score -inf.
        gold_columns: The distinct gold columns of each note.
        code_count: The number of columns.
        threshold: The minimum score of a predicted code.

    Attributes:
        notes: The outcome of each note.
        gold_code_columns: The columns that are gold in any note, ascending.
        gold_code_scores: [gold codes, notes], the scores of those columns.
        negative_scores: The finite scores of the pairs of note and code that are not gold, deduplicated per note.
        negative_counts: Their multiplicities.

    Raises:
        ValueError: There are no notes, or a score is NaN.
    """

    def __init__(
        self, score_rows: Iterable[np.ndarray], gold_columns: Sequence[np.ndarray], code_count: int, threshold: float
    ) -> None:
        if not len(gold_columns):
            raise ValueError("There are no notes to score.")
        self.code_count, self.threshold = code_count, threshold
        self.notes: list[NoteOutcome] = []
        self.gold_code_columns = np.unique(np.concatenate(gold_columns))
        gold_code_scores, negatives = [], []
        for row, gold in zip(score_rows, gold_columns, strict=True):
            if np.isnan(row).any():
                raise ValueError("Some scores are not numbers.")
            scores = np.concatenate([row, np.full(code_count - len(row), -np.inf, np.float32)])
            is_gold = np.zeros(code_count, bool)
            is_gold[gold] = True
            is_finite = scores > -np.inf
            predicted = np.flatnonzero((scores >= threshold) & is_finite)
            self.notes.append(
                NoteOutcome(
                    gold,
                    scores[gold],
                    predicted,
                    scores[predicted],
                    is_gold[predicted],
                    compute_average_precision(scores, gold),
                    _count_hits(scores, gold),
                )
            )
            gold_code_scores.append(scores[self.gold_code_columns])
            values, counts = np.unique(scores[is_finite & ~is_gold], return_counts=True)
            negatives.append((values, counts.astype(np.int32)))
        self.gold_code_scores = np.stack(gold_code_scores, axis=1)
        self.negative_scores, self.negative_counts = map(np.concatenate, zip(*negatives, strict=True))
        self.positive_scores = np.concatenate([note.gold_scores for note in self.notes])


def _count_hits(scores: np.ndarray, gold_columns: np.ndarray) -> tuple[int, ...]:
    """Return the number of gold codes among the best k, for each k of `RANKS`. Ties go to the lower column."""
    ranks = [
        np.count_nonzero(scores[:column] >= scores[column]) + np.count_nonzero(scores[column:] > scores[column])
        for column in gold_columns
        if scores[column] > -np.inf
    ]
    return tuple(sum(int(rank < k) for rank in ranks) for k in RANKS)
