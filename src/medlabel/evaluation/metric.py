"""What the coding and tagging metrics share."""

from typing import Any

import evaluate

from .f1 import compute_f1

Metrics = dict[str, Any]


class InMemoryMetric(evaluate.Metric):
    """An `evaluate` module that needs no network and writes nothing to disk."""

    def __init__(self) -> None:
        super().__init__(keep_in_memory=True)

    def _build_data_dir(self) -> str:
        return ""

    def compute(self, *, predictions: Any = None, references: Any = None, **settings: Any) -> Metrics:
        """Score `predictions` against `references`, together with the batches passed to `add_batch`."""
        if predictions is None or len(self) > 0:
            return super().compute(predictions=predictions, references=references, **settings)
        if len(predictions) != len(references):
            raise ValueError(f"There are {len(predictions)} predictions for {len(references)} references.")
        # With no batches to join, skip the conversion to Arrow, which visits each score in Python.
        return self._compute(predictions=predictions, references=references, **settings)


def divide_or_zero(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else 0.0


def compute_precision_recall_f1(true_positives: int, predicted_count: int, gold_count: int) -> Metrics:
    return {
        "precision": divide_or_zero(true_positives, predicted_count),
        "recall": divide_or_zero(true_positives, gold_count),
        "f1": compute_f1(true_positives, predicted_count, gold_count),
        "support": int(gold_count),
        "predicted": int(predicted_count),
    }


def sort_by_support(rows: dict[str, Metrics]) -> dict[str, Metrics]:
    return dict(sorted(rows.items(), key=lambda row: (-row[1]["support"], row[0])))
