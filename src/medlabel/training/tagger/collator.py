"""Batches tagged texts as the model's inputs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...dataset_scripts.records import TaggedText
from ...modeling.fcn_crf.characters import PADDING, encode_characters
from ...modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from ...modeling.fcn_crf.padded_batch import PaddedBatch
from ...modeling.fcn_crf.tags import IGNORE_INDEX, assign_levels, spans_to_tags
from .augmentation import Augmenter
from .gold_spans import build_type_mask, pack_spans


class TaggingCollator:
    """Batches `{"text", "entities"}` records, for a stock `Trainer` with `remove_unused_columns=False`.

    Entities that are nested deeper than the model's `num_levels` are dropped, the shorter ones first.
    """

    def __init__(self, model: FcnCrfModel) -> None:
        self.entity_types, self.level_count = list(model.config.entity_types), model.config.num_levels

    def __call__(self, records: Sequence[TaggedText]) -> dict[str, Tensor]:
        """Return `input_ids`, `attention_mask` and `labels`, and `type_mask` if a record is partly labelled.

        Raises:
            ValueError: An entity is empty, outside its text, or of a type that the model lacks.
        """
        for index, record in enumerate(records):
            self._validate_record(record, index)
        character_ids, text_offsets = encode_characters([record["text"] for record in records])
        lengths = np.diff(text_offsets)
        mask = np.arange(lengths.max()) < lengths[:, None]
        input_ids, labels = np.full(mask.shape, ord(PADDING)), np.full((*mask.shape, self.level_count), IGNORE_INDEX)
        input_ids[mask] = character_ids
        spans = pack_spans(records, self.entity_types)
        levels = assign_levels(spans)
        for level in range(self.level_count):
            labels[..., level][mask] = spans_to_tags(spans[levels == level], len(character_ids))
        batch = {
            "input_ids": input_ids,
            "attention_mask": mask.astype(np.int64),
            "labels": labels if self.level_count > 1 else labels[..., 0],
        }
        if not (type_mask := build_type_mask(records, self.entity_types)).all():
            batch["type_mask"] = type_mask
        return {name: torch.from_numpy(values) for name, values in batch.items()}

    def _validate_record(self, record: TaggedText, index: int) -> None:
        for entity in record["entities"]:
            if not 0 <= entity["start"] < entity["end"] <= len(record["text"]):
                raise ValueError(f"Record {index} of the batch has an entity that is empty or outside its text.")
            if entity["label"] not in self.entity_types:
                raise ValueError(
                    f"The model has no entity type {entity['label']!r}; it has {', '.join(self.entity_types)}."
                )


class AugmentingCollator:
    """Augments segments and runs the processor on them, so that a data loader's workers can do both."""

    def __init__(self, model: FcnCrfModel, augmenter: Augmenter) -> None:
        self.collator, self.processor, self.augmenter = TaggingCollator(model), model.processor, augmenter

    def __call__(self, segments: Sequence[TaggedText]) -> dict[str, object]:
        """Return the model's `network_inputs` and `targets`."""
        padded = self.collator(self.augmenter.augment_batch(segments))
        batch = PaddedBatch(self.processor, padded["input_ids"], padded["attention_mask"])
        return {
            "network_inputs": self.processor.make_inputs(batch.tokens),
            "targets": batch.make_targets(padded["labels"], padded.get("type_mask")),
        }
