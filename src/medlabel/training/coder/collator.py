"""Batches of coded notes. The processor runs here, and so in a data loader's workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ...modeling.dlac.modeling_dlac import DlacModel
from .note_cache import FeatureCache


def build_labels(note_codes: Sequence[Sequence[str]], columns: Mapping[str, int]) -> Tensor:
    """Return `[notes, columns]`: 1 for each note's codes, and 0 elsewhere."""
    labels = torch.zeros(len(note_codes), len(columns))
    for row, codes in zip(labels, note_codes, strict=True):
        row[[columns[code] for code in codes if code in columns]] = 1
    return labels


class CodingCollator:
    """Collates records with `text` and `codes`. With a stock `Trainer`, set `remove_unused_columns=False`."""

    def __init__(self, model: DlacModel) -> None:
        config, self.tokenizer, self.device_type = model.config, model.tokenizer, model.device.type
        self.processor = None if model.config.head == "table" else model.processor
        # `codes` names only the returned codes, and says nothing about the auxiliary ones.
        is_table = self.processor is None
        codes = config.id2label.values() if is_table else config.codes[: config.head_label_count]
        self.columns = {code: column for column, code in enumerate(codes)}

    def __call__(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        texts = [record["text"] for record in records]
        labels = build_labels([record["codes"] for record in records], self.columns)
        if self.processor is None:
            return {"labels": labels, **self.tokenizer(texts, padding=True, return_tensors="pt")}
        features = self.processor.extract_features(texts)
        return {"labels": labels, "features": self.processor.collate([features], self.device_type)}


class CachingCollator:
    """Collates the recipe's examples: `text`, `all_codes` and `held_out`. It adds each note's `token_ids`."""

    def __init__(self, feature_cache: FeatureCache, device_type: str) -> None:
        self.processor = feature_cache.processor
        self.feature_cache, self.device_type = feature_cache, device_type

    def __call__(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        notes = [self.feature_cache.get_features(record["text"], record["held_out"]) for record in records]
        return {
            "labels": build_labels([record["all_codes"] for record in records], self.processor.label_index.rows),
            "features": self.processor.collate(notes, self.device_type),
            "token_ids": [note["token_ids"] for note in notes],
        }
