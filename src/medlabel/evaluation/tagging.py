"""The metrics of a tagger. An entity is correct if its offsets and its type match."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import datasets
import evaluate

from .metric import InMemoryMetric, Metrics, compute_precision_recall_f1, sort_by_support

Record = Mapping[str, Any]
ERROR_TYPES = ("boundary", "type", "missed", "spurious")


class Span(NamedTuple):
    start: int
    end: int
    label: str


class TaggingMetrics(InMemoryMetric):
    """Takes one list of {"start", "end", "label"} a text, or of a pipeline's results. Entities may overlap.

    `overlap_f1` is the Ruijin competition's lenient score: any overlap with a gold entity of the same type
    counts, each entity once. `errors` counts the types of `classify_errors`.
    """

    def _info(self) -> evaluate.MetricInfo:
        offset = datasets.Value("int64")
        entities = datasets.List({"start": offset, "end": offset, "label": datasets.Value("string")})
        return evaluate.MetricInfo(
            description="Strict entity precision, recall and F1, overall and by type, and error types.",
            citation="",
            features=datasets.Features(predictions=entities, references=entities),
        )

    def _compute(self, *, predictions: Sequence[Sequence[Record]], references: Sequence[list[Record]]) -> Metrics:
        correct: Counter[str] = Counter()
        predicted_counts: Counter[str] = Counter()
        support: Counter[str] = Counter()
        errors = Counter(dict.fromkeys(ERROR_TYPES, 0))
        overlap_count = 0
        for predicted, gold in zip(map(to_spans, predictions), map(to_spans, references), strict=True):
            correct.update(span.label for span in predicted & gold)
            predicted_counts.update(span.label for span in predicted)
            support.update(span.label for span in gold)
            errors.update(error_type for error_type, _, _ in classify_errors(predicted, gold))
            overlap_count += _count_lenient_matches(predicted, gold)
        by_type = {
            label: compute_precision_recall_f1(correct[label], predicted_counts[label], support[label])
            for label in support | predicted_counts
        }
        return {
            **compute_precision_recall_f1(correct.total(), predicted_counts.total(), support.total()),
            "overlap_f1": compute_precision_recall_f1(overlap_count, predicted_counts.total(), support.total())["f1"],
            "texts": len(references),
            "errors": dict(errors),
            "by_type": sort_by_support(by_type),
        }


def score_entities(
    records: Iterable[Record],
    predictions: Sequence[Sequence[Record]],
    *,
    training_records: Iterable[Record] | None = None,
) -> Metrics:
    """Score a pipeline's results against tagged texts.

    `training_records` adds `seen` and `unseen`: the scores of mentions whose normalized text is, or is not,
    that of a training entity. Predictions of a type that a record does not label are ignored.
    """
    records = list(records)
    references = [record["entities"] for record in records]
    if len(predictions) == len(records):
        predictions = drop_unlabelled_types(records, predictions)
    metrics = TaggingMetrics().compute(predictions=predictions, references=references)
    if training_records is not None:
        metrics |= _score_by_novelty(records, predictions, training_records)
    return metrics


def drop_unlabelled_types(records: Sequence[Record], predictions: Sequence[Sequence[Record]]) -> list[list[Record]]:
    """Return `predictions` without the types that are absent from their record's `labelled_types`, if it has any."""
    return [
        [entity for entity in entities if not (types := record.get("labelled_types")) or to_span(entity).label in types]
        for record, entities in zip(records, predictions, strict=True)
    ]


def to_span(entity: Record) -> Span:
    return Span(entity["start"], entity["end"], entity.get("entity_group") or entity["label"])


def to_spans(entities: Iterable[Record]) -> set[Span]:
    return set(map(to_span, entities))


def classify_errors(predicted: set[Span], gold: set[Span]) -> Iterator[tuple[str, Span | None, Span | None]]:
    """Yield (error_type, predicted, gold) for each wrong prediction, and for each gold entity that none accounts for.

    A wrong prediction has the wrong `boundary` if it overlaps gold of its type, the wrong `type` if it
    has a gold entity's offsets or overlaps only other types, and is otherwise `spurious`. The gold left
    over is `missed`.
    """
    wrong = predicted - gold
    overlapping_gold: dict[Span, list[Span]] = {span: [] for span in sorted(wrong)}
    for span, other in _find_overlapping_pairs(wrong, gold):
        overlapping_gold[span].append(other)
    for span, others in overlapping_gold.items():
        nearest = max(others, key=lambda other: (other[:2] == span[:2], other.label == span.label), default=None)
        error_type = "spurious" if nearest is None else "boundary" if nearest.label == span.label else "type"
        yield error_type, span, nearest
    for other in sorted((gold - predicted).difference(*overlapping_gold.values())):
        yield "missed", None, other


def _find_overlapping_pairs(predicted: set[Span], gold: set[Span]) -> Iterator[tuple[Span, Span]]:
    """Sweep from left to right, so that the cost is linear in the length of the document."""
    pending = sorted(gold, reverse=True)
    active: list[Span] = []
    for span in sorted(predicted):
        while pending and pending[-1].start < span.end:
            active.append(pending.pop())
        active = [other for other in active if other.end > span.start]
        yield from ((span, other) for other in active if other.start < span.end)


def _count_lenient_matches(predicted: set[Span], gold: set[Span]) -> int:
    unmatched_found, unmatched_gold = predicted - gold, gold - predicted
    for span, other in list(_find_overlapping_pairs(unmatched_found, unmatched_gold)):
        if span.label == other.label and span in unmatched_found and other in unmatched_gold:
            unmatched_found.remove(span)
            unmatched_gold.remove(other)
    return len(predicted) - len(unmatched_found)


def _normalize_mention(record: Record, span: Span) -> str:
    return "".join(unicodedata.normalize("NFKC", record["text"][span.start : span.end]).casefold().split())


def _score_by_novelty(
    records: Sequence[Record], predictions: Sequence[Sequence[Record]], training_records: Iterable[Record]
) -> dict[str, Metrics]:
    training_mentions = {
        _normalize_mention(record, span) for record in training_records for span in to_spans(record["entities"])
    }
    counts: Counter[tuple[str, str]] = Counter()
    for record, entities in zip(records, predictions, strict=True):
        predicted, gold = to_spans(entities), to_spans(record["entities"])
        for counter_name, spans in {"correct": predicted & gold, "predicted": predicted, "support": gold}.items():
            counts.update(
                ("seen" if _normalize_mention(record, span) in training_mentions else "unseen", counter_name)
                for span in spans
            )
    return {
        novelty: compute_precision_recall_f1(
            counts[novelty, "correct"], counts[novelty, "predicted"], counts[novelty, "support"]
        )
        for novelty in ("seen", "unseen")
    }
