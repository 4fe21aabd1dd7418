"""Runs a pipeline on labelled records, for its metrics, its precision-recall curve and its errors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..pipelines.pipeline_coding import CodingPipeline
from ..pipelines.pipeline_tagging import TaggingPipeline
from .coding import compute_coding_metrics, summarize_scores
from .metric import Metrics
from .ranking import compute_precision_recall_curve
from .tagging import classify_errors, drop_unlabelled_types, score_entities, to_span, to_spans

Record = Mapping[str, Any]

_RESAMPLES = 1000
_MIN_ENTITY_SCORE = 0.05  # where a tagger's curve ends
_MAX_EXPLAINED_RANK = 30  # a false negative that is ranked lower has no useful evidence
_SCORES_PER_BATCH = 1 << 24


class PredictionError(NamedTuple):
    """Attributes:
    error_type: "false positive", "false negative", "wrong boundary" or "wrong type".
    label: The gold label; of a false positive, the predicted one.
    predicted_label: Of a wrong type, the predicted label.
    """

    error_type: str
    label: str
    record: Record
    span: tuple[int, int] | None
    score: float | None = None
    remark: str = ""
    predicted_label: str | None = None


class Assessment(Protocol):
    metrics: Metrics

    @property
    def threshold(self) -> float | None:
        """The threshold in effect. None for a tagger that decodes by Viterbi."""

    def compute_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the precision and recall at every threshold."""

    def find_errors(self) -> Iterator[PredictionError]: ...


class CoderAssessment:
    def __init__(self, coder: CodingPipeline, records: Sequence[Record], threshold: float | None = None) -> None:
        config, labels = coder.model.config, coder.labels
        self.coder, self.records = coder, records
        self.threshold: float = config.threshold if threshold is None else threshold
        batch_size = max(_SCORES_PER_BATCH // len(labels), 1)
        score_rows = (
            row
            for start in range(0, len(records), batch_size)
            for row in coder.score_matrix([record["text"] for record in records[start : start + batch_size]])
        )
        self.summary, self.codes = summarize_scores(records, score_rows, labels, self.threshold)
        self.metrics = compute_coding_metrics(
            self.summary, labels=self.codes, training_counts=config.training_counts or None, resamples=_RESAMPLES
        )

    def compute_curve(self) -> tuple[np.ndarray, np.ndarray]:
        summary = self.summary
        return compute_precision_recall_curve(
            summary.positive_scores, summary.negative_scores, summary.negative_counts
        )[1:]

    def find_errors(self) -> Iterator[PredictionError]:
        notes = [
            (record, note)
            for record, note in zip(self.records, self.summary.notes, strict=True)
            if not np.array_equal(note.predicted_columns, note.gold_columns)
        ]
        top_k = max([_MAX_EXPLAINED_RANK, *(len(note.predicted_columns) for _, note in notes)])
        results = self.coder((record["text"] for record, _ in notes), top_k=top_k)
        for (record, note), predictions in zip(notes, results, strict=True):
            gold_spans = {span["code"]: (span["start"], span["end"]) for span in reversed(record.get("evidence") or [])}
            spans = {
                code["label"]: (evidence["start"], evidence["end"])
                for code in predictions
                for evidence in code["evidence"][:1]
            } | gold_spans
            is_wrong, is_missed = ~note.is_correct, ~np.isin(note.gold_columns, note.predicted_columns)
            for column, score in zip(note.predicted_columns[is_wrong], note.predicted_scores[is_wrong], strict=True):
                code = self.codes[column]
                yield PredictionError("false positive", code, record, spans.get(code), float(score))
            for column, score in zip(note.gold_columns[is_missed], note.gold_scores[is_missed], strict=True):
                code = self.codes[column]
                if score == -np.inf:
                    remark = "not one of the model's codes"
                    yield PredictionError("false negative", code, record, spans.get(code), remark=remark)
                else:
                    remark = "the model's best evidence" if code in spans and code not in gold_spans else ""
                    yield PredictionError("false negative", code, record, spans.get(code), float(score), remark)


class TaggerAssessment:
    def __init__(self, tagger: TaggingPipeline, records: Sequence[Record], threshold: float | None = None) -> None:
        self.tagger, self.records = tagger, records
        self.threshold: float | None = tagger.model.config.threshold if threshold is None else threshold
        self.predictions = self._predict(threshold)
        self.metrics = score_entities(records, self.predictions)

    def _predict(self, threshold: float | None) -> list[list[Record]]:
        texts = [record["text"] for record in self.records]
        return drop_unlabelled_types(self.records, self.tagger(texts, threshold=threshold))

    def compute_curve(self) -> tuple[np.ndarray, np.ndarray]:
        positives: list[float] = []
        negatives: list[float] = []
        for record, entities in zip(self.records, self._predict(_MIN_ENTITY_SCORE), strict=True):
            scores = {to_span(entity): entity["score"] for entity in entities}
            positives += [scores.pop(span, -np.inf) for span in to_spans(record["entities"])]
            negatives += scores.values()
        return compute_precision_recall_curve(np.array(positives), np.array(negatives))[1:]

    def find_errors(self) -> Iterator[PredictionError]:
        for record, entities in zip(self.records, self.predictions, strict=True):
            scores = {to_span(entity): entity["score"] for entity in entities}
            for error_type, predicted, gold in classify_errors(set(scores), to_spans(record["entities"])):
                if predicted and gold:
                    mention = record["text"][gold.start : gold.end]
                    yield PredictionError(
                        f"wrong {error_type}",
                        gold.label,
                        record,
                        predicted[:2],
                        scores[predicted],
                        f"predicted as {predicted.label}; gold is {gold.label} “{mention}”",
                        predicted.label if error_type == "type" else None,
                    )
                elif predicted:
                    yield PredictionError("false positive", predicted.label, record, predicted[:2], scores[predicted])
                elif gold:
                    yield PredictionError("false negative", gold.label, record, gold[:2])
