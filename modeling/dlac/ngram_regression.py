"""A sparse logistic regression over the words and word pairs of the whole note, for the frequent codes.

The head takes a soft maximum over a few spans. The regression adds up weak evidence, for and against a code.

Shapes: b notes, g padded n-gram occurrences, R regression codes, L scored codes, k evidence spans.
"""

import json
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import embedding

from ...configuration.configuration_dlac import DlacConfig
from .head_outputs import HeadOutput
from .label_index import LabelTensors
from .network_inputs import NgramInputs, NoteFeatures
from .words import Words

NGRAMS_FILENAME = "ngrams.json"
_EVIDENCE_COUNT = 3


def compute_ngram_values(counts: np.ndarray, word_counts: np.ndarray, length_smoothing: float) -> np.ndarray:
    """Return the feature of an n-gram that occurs `counts` times in a note of `word_counts` words."""
    return (1 + np.log(counts)) / np.sqrt(word_counts + length_smoothing)


class NgramVectorizer:
    """Finds a vocabulary's words and word pairs in notes.

    Args:
        ngrams: One normalized word, or two joined by a space.
        length_smoothing: Added to a note's word count, so that a short text's features stay in the trained range.
    """

    def __init__(self, ngrams: list[str], length_smoothing: float) -> None:
        self.ngrams, self.length_smoothing = ngrams, length_smoothing
        pairs = [ngram.partition(" ")[::2] for ngram in ngrams]
        # The id 0 is the missing second word of a unigram, and the id `len(word_ids)` any unknown word.
        self.word_ids = {
            word: index for index, word in enumerate(sorted({"", *(word for pair in pairs for word in pair)}))
        }
        self.key_stride = len(self.word_ids) + 1
        keys = np.array([self.word_ids[first] * self.key_stride + self.word_ids[second] for first, second in pairs])
        self.sorted_ids = keys.argsort()
        self.sorted_keys = np.append(keys[self.sorted_ids], self.key_stride**2)

    def to_bytes(self) -> bytes:
        state = {"ngrams": self.ngrams, "length_smoothing": self.length_smoothing}
        return json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, serialized: bytes) -> Self:
        return cls(**json.loads(serialized))

    def extract_features(self, words: Words, is_counted: np.ndarray) -> NoteFeatures:
        """Return each occurrence of an n-gram of counted words. An n-gram's occurrences share its value equally."""
        unknown_id = len(self.word_ids)
        vocabulary_ids = np.array([self.word_ids.get(word, unknown_id) for word in words.vocabulary], np.int64)
        ids = np.where(is_counted, vocabulary_ids[words.ids], unknown_id)
        keys = np.repeat(ids * self.key_stride, 2).reshape(-1, 2)  # the unigram and the bigram at each word
        keys[:, 1] += np.append(np.where(np.diff(words.sentence_indices) == 0, ids[1:], unknown_id), unknown_id)
        positions = self.sorted_keys.searchsorted(keys)
        first, is_bigram = np.nonzero(self.sorted_keys[positions] == keys)
        ngram_ids, note_indices = self.sorted_ids[positions[first, is_bigram]], words.note_indices[first]
        _, groups, counts = np.unique(
            note_indices * len(self.ngrams) + ngram_ids, return_inverse=True, return_counts=True
        )
        word_counts = np.bincount(words.note_indices)[note_indices]
        values = compute_ngram_values(counts[groups], word_counts, self.length_smoothing) / counts[groups]
        spans = np.stack([words.starts[first], words.ends[first + is_bigram]], 1)
        return {
            "ngram_counts": np.bincount(note_indices, minlength=len(words.note_offsets)),
            "ngram_ids": ngram_ids,
            "ngram_values": values.astype(np.float32),
            "ngram_spans": spans - words.note_offsets[note_indices, None],
        }


class NgramRegression(nn.Module):
    """Its weights are fitted before the head's training, and are not updated by it."""

    def __init__(self, config: DlacConfig) -> None:
        super().__init__()
        self.weight = nn.Buffer(torch.zeros(config.ngram_count, len(config.regression_codes)))
        self.bias = nn.Buffer(torch.zeros(len(config.regression_codes)))

    def forward(self, ngrams: NgramInputs, labels: LabelTensors) -> HeadOutput:
        """Return logits and evidence for each scored code. They are meaningless where a code has no regression."""
        contributions = embedding(ngrams["ids"], self.weight).float() * ngrams["values"][..., None]  # [b, g, R]
        logits = contributions.sum(1) + self.bias
        attributions, indices = contributions.transpose(1, 2).topk(_EVIDENCE_COUNT)  # [b, R, k]
        spans = ngrams["spans"][:, None].take_along_dim(indices[..., None], 2)
        columns = labels["regression_indices"]
        return HeadOutput(logits[:, columns], spans[:, columns], attributions[:, columns], logits[:, columns])

    @staticmethod
    def merge_segments(segments: HeadOutput) -> HeadOutput:
        """Return, for each code, the output of the segment with the highest logit."""
        best, columns = segments.logits.argmax(0), torch.arange(segments.logits.shape[1])
        logits = segments.logits[best, columns][None]
        return HeadOutput(
            logits, segments.evidence_spans[best, columns][None], segments.attributions[best, columns][None], logits
        )
