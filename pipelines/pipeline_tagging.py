"""The token-classification pipeline: text in, entities out."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from .pipeline_base import MedlabelPipeline
from .results import Entity


class TaggingPipeline(MedlabelPipeline[Entity]):
    """Returns each text's entities, sorted by start.

    Options, of the pipeline or of a call:
        threshold: The minimum score. Defaults to the model's; a lower one raises recall.
        allow_overlap: Whether to return entities inside other entities. Defaults to the model's.
        ignore_labels: Entity types to leave out.
        context: False skips the context rules: no `assertion` or `section`, and headings may be entities.
    """

    characters_per_batch = 65_536

    def _sanitize_parameters(
        self,
        threshold: float | None = None,
        allow_overlap: bool | None = None,
        ignore_labels: Collection[str] | None = None,
        context: bool | None = None,
        aggregation_strategy: object = None,  # the stock pipeline needs it; here entities are always whole
        **unknown: object,
    ) -> tuple[dict, dict, dict]:
        if unknown:
            raise TypeError(
                f"The tagger has no option {min(unknown)!r}; "
                "it takes threshold, allow_overlap, context and ignore_labels."
            )
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise ValueError(f"threshold must be a number from 0 to 1, got {threshold!r}.")
        for name, value in (("allow_overlap", allow_overlap), ("context", context)):
            if value not in (None, False, True):
                raise ValueError(f"{name} must be True or False, got {value!r}.")
        if isinstance(ignore_labels, str) or not isinstance(ignore_labels, Collection | None):
            raise ValueError(f"ignore_labels must be a list of entity types, got {ignore_labels!r}.")
        forward_params = {"threshold": threshold, "allow_overlap": allow_overlap}
        return {}, _drop_unset(forward_params), _drop_unset({"ignore_labels": ignore_labels, "context": context})

    def preprocess(self, texts: list[str]) -> dict[str, Any]:
        return {"texts": texts, "tokens": self.model.processor.tokenize(texts)}

    def _forward(self, batch: dict[str, Any], **options: Any) -> dict[str, Any]:
        defaults = {"threshold": self.model.config.threshold, "allow_overlap": self.model.config.allow_overlap}
        spans, scores = self.model.find_entities(batch["tokens"], **defaults | options)
        return {"texts": batch["texts"], "spans": spans, "scores": scores}

    def postprocess(
        self, batch: dict[str, Any], ignore_labels: Collection[str] = (), context: bool = True
    ) -> list[list[Entity]]:
        texts, spans, entity_types = batch["texts"], batch["spans"], self.model.config.entity_types
        text_offsets = np.cumsum([0, *map(len, texts)])
        text_indices = text_offsets.searchsorted(spans[:, 0], "right") - 1
        spans = spans - text_offsets[text_indices, None] * [1, 1, 0]
        results: list[list[Entity]] = [[] for _ in texts]
        for index, start, end, type_index, score in zip(
            text_indices.tolist(), *spans.T.tolist(), batch["scores"].tolist(), strict=True
        ):
            if (label := entity_types[type_index]) not in ignore_labels:
                word = texts[index][start:end]
                results[index].append({"entity_group": label, "score": score, "word": word, "start": start, "end": end})
        return list(map(self._add_context, texts, results)) if context else results

    def _add_context(self, text: str, entities: list[Entity]) -> list[Entity]:
        """Drop the entities that overlap a heading, and set the assertion and section of the others."""
        if not entities:
            return entities
        context = self.model.context_detector.analyze(text)
        if context.headings:
            entities = [
                entity
                for entity in entities
                if (heading := context.get_heading(entity["end"] - 1)) is None or heading.end <= entity["start"]
            ]
        descriptions = context.describe_spans([(entity["start"], entity["end"]) for entity in entities])
        for entity, description in zip(entities, descriptions, strict=True):
            entity["assertion"], entity["section"] = description["assertion"], description["section"]
        return entities


def _drop_unset(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
