"""Adapts the tokenizer's padded character ids to the packed tokens of the three stages, and back.

Shapes: b texts of t characters, n tokens, l nesting levels, k tags, m entities.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .crf_targets import CrfTargets, make_targets
from .decoding_fcn_crf import ScoredSpans
from .processing_fcn_crf import FcnCrfProcessor
from .tags import IGNORE_INDEX, TAGS_PER_TYPE, spans_to_tags


def _pad(values: np.ndarray, mask: np.ndarray, padding_value: float) -> Tensor:
    padded = np.full(mask.shape + values.shape[1:], padding_value, values.dtype)
    padded[mask] = values
    return torch.from_numpy(padded)


class PaddedBatch:
    """Tokenizes `input_ids` [b, t], whose ids are code points."""

    def __init__(self, processor: FcnCrfProcessor, input_ids: Tensor, attention_mask: Tensor | None) -> None:
        self.config = processor.config
        self.mask = np.ones(input_ids.shape, bool) if attention_mask is None else attention_mask.bool().cpu().numpy()
        self.text_offsets = np.append(0, self.mask.sum(1).cumsum())
        self.tokens = processor.tokenize_ids(input_ids.cpu().numpy()[self.mask], self.text_offsets)

    def make_targets(self, labels: Tensor, type_mask: Tensor | None) -> list[CrfTargets]:
        """Return the targets of each level in `labels`, which is [b, t] or [b, t, l]."""
        is_labelled_type = np.ones((1, len(self.config.entity_types)), bool)
        if type_mask is not None:
            is_labelled_type = type_mask.bool().cpu().numpy()[self._get_text_indices(self.tokens.starts)]
        level_labels = np.atleast_3d(labels.cpu().numpy())[self.mask].T
        return [make_targets(self.tokens, character_tags, is_labelled_type) for character_tags in level_labels]

    def pad_emissions(self, emissions: list[Tensor]) -> Tensor:
        """Return each character's emissions, 0 for white space: [b, t, k], or [b, t, l, k] for several levels."""
        tokens = self.tokens
        token_spans = np.stack([tokens.starts, tokens.ends, np.arange(len(tokens.starts))], axis=1)
        # With its index as a token's type, a character's tag gives 1 + that index, or 0.
        rows = (spans_to_tags(token_spans, self.text_offsets[-1]) + TAGS_PER_TYPE - 1) // TAGS_PER_TYPE
        table = F.pad(torch.stack(emissions, dim=1).float(), (0, 0, 0, 0, 1, 0))
        return table[_pad(rows, self.mask, 0)].squeeze(2)

    def pad_entities(self, entities: ScoredSpans, min_width: int = 0) -> tuple[Tensor, Tensor]:
        """Return spans [b, m, 3], with offsets in their own text, and scores [b, m], padded with -100."""
        text_indices = self._get_text_indices(entities.spans[:, 0])
        spans = entities.spans - self.text_offsets[text_indices, None] * [1, 1, 0]
        counts = np.bincount(text_indices, minlength=len(self.mask))
        mask = np.arange(counts.max(initial=min_width)) < counts[:, None]
        return _pad(spans, mask, IGNORE_INDEX), _pad(entities.scores.astype(np.float32), mask, IGNORE_INDEX)

    def _get_text_indices(self, offsets: np.ndarray) -> np.ndarray:
        return self.text_offsets.searchsorted(offsets, "right") - 1
