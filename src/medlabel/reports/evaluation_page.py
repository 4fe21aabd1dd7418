"""The evaluation report: metrics by label, a precision-recall plot, and each error in its context."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..evaluation.assessment import Assessment, PredictionError
from ..evaluation.metric import Metrics
from ..evaluation.tables import SCORE_NAMES, get_label_rows, get_summary_rows
from .pages import render_page

_CONTEXT_LENGTH = 70  # characters on each side of an error
_MAX_CURVE_POINTS = 400

_DEFINITIONS = {
    "micro_f1": "F1 over all pairs of a note and a code, so frequent codes weigh most.",
    "macro_f1": "Mean F1 of the codes that are gold at least once, each with the same weight.",
    "macro_f1_harmonic": "Harmonic mean of those codes' mean precision and mean recall.",
    "micro_auc": "Probability that a gold pair scores above a wrong one. It needs no threshold.",
    "macro_auc": "The same probability for each code, averaged.",
    "precision_at_5": "Fraction of a note's five best codes that are gold.",
    "map": "Mean average precision: how far up each note's ranking its gold codes are.",
    "ece": "Mean gap between the score of a returned code and its precision. Lower is better.",
    "f1": "An entity is correct if its offsets and its type match the gold entity's.",
    "overlap_f1": "An entity is correct if it overlaps a gold entity of its type.",
}
_TAGGING_METRICS = ("f1", "overlap_f1")


class Excerpt(NamedTuple):
    before: str
    marked: str
    after: str


class Headline(NamedTuple):
    name: str
    value: float | None
    interval: list[float] | None
    definition: str


class TableRow(NamedTuple):
    """A figure whose denominator is zero is None."""

    name: str
    precision: float | None
    recall: float | None
    f1: float | None
    gold_count: int
    false_positive_count: int
    false_negative_count: int

    @property
    def error_count(self) -> int:
        return self.false_positive_count + self.false_negative_count


def render_evaluation_page(
    assessment: Assessment, descriptions: Mapping[str, str | None], *, model_name: str | Path, test_file: str | Path
) -> Iterator[str]:
    """Stream the evaluation report.

    Args:
        assessment: A pipeline's results on labelled records.
        descriptions: The description of each label that has one.
        model_name: The model, as the user named it.
        test_file: The file of the records.

    Returns:
        The HTML, in fragments.
    """
    metrics = assessment.metrics
    errors = sorted(assessment.find_errors(), key=lambda error: (error.error_type, -(error.score or 0)))
    label_rows = [_build_row(*entry) for entry in get_label_rows(metrics).items()]
    return render_page(
        "evaluation",
        ("evaluation.js",),
        model_name=model_name,
        test_file=test_file,
        threshold=assessment.threshold,
        metrics=metrics,
        headlines=_build_headlines(metrics),
        summary_rows=[_build_row(*entry) for entry in get_summary_rows(metrics).items()],
        label_rows=sorted(label_rows, key=lambda row: (row.f1 or 0, -row.error_count)),
        descriptions=descriptions,
        curve=_subsample_curve(*assessment.compute_curve()),
        error_counts=Counter(error.error_type for error in errors),
        errors_by_label=_group_by_label(errors),
        get_excerpt=_get_excerpt,
    )


def _build_headlines(metrics: Metrics) -> list[Headline]:
    is_coding = "micro_f1" in metrics
    gold_count, predicted_count = metrics["support"], metrics["predicted"]
    # The metrics hold 0 where a denominator is zero.
    denominators = {"ece": predicted_count} | dict.fromkeys(
        ("micro_f1", *_TAGGING_METRICS), gold_count + predicted_count
    )
    return [
        Headline(
            name,
            metrics.get(key) if denominators.get(key, gold_count) else None,
            metrics.get("intervals", {}).get(key),
            _DEFINITIONS[key],
        )
        for key, name in SCORE_NAMES.items()
        if (key in _TAGGING_METRICS) != is_coding
    ]


def _build_row(name: str, metrics: Metrics) -> TableRow:
    gold_count, predicted_count = metrics["support"], metrics["predicted"]
    true_positive_count = round(metrics["recall"] * gold_count)
    return TableRow(
        name,
        metrics["precision"] if predicted_count else None,
        metrics["recall"] if gold_count else None,
        metrics["f1"] if predicted_count or gold_count else None,
        gold_count,
        predicted_count - true_positive_count,
        gold_count - true_positive_count,
    )


def _subsample_curve(precision: np.ndarray, recall: np.ndarray) -> list[tuple[float, float]]:
    indices = np.linspace(0, len(recall) - 1, min(len(recall), _MAX_CURVE_POINTS)).round().astype(int)
    return list(zip(recall[indices].tolist(), precision[indices].tolist(), strict=True))


def _group_by_label(errors: list[PredictionError]) -> Mapping[str, list[PredictionError]]:
    """A wrong type lowers the recall of the gold label and the precision of the predicted one, so both list it."""
    errors_by_label = defaultdict(list)
    for error in errors:
        for label in {error.label, error.predicted_label or error.label}:
            errors_by_label[label].append(error)
    return errors_by_label


def _get_excerpt(error: PredictionError) -> Excerpt:
    """The text around an error's span, or the start of the note if it has no span."""
    text = error.record["text"]
    start, end = error.span or (0, 0)
    excerpt_start = max(start - _CONTEXT_LENGTH, 0)
    excerpt_end = end + _CONTEXT_LENGTH * (1 if error.span else 2)
    return Excerpt(
        "…" * (excerpt_start > 0) + text[excerpt_start:start],
        text[start:end],
        text[end:excerpt_end] + "…" * (excerpt_end < len(text)),
    )
