"""Collates the processor's per-note arrays into the network's tensors.

Shapes: b notes, n tokens of all of them, t padded tokens of one, m mentions, u distinct spans, g n-gram occurrences.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
import torch
from torch import Tensor

from ...configuration.configuration_dlac import DlacConfig
from ..runtime.encoder_batching import EncoderBatches, concatenate_ranges
from .chunking import batch_chunks, plan_chunks
from .label_index import LabelIndex

# Arrays about a batch of notes. Positions are relative to their note, so batches combine by concatenation.
NoteFeatures = dict[str, np.ndarray]
_PADDING_STEP = 64  # oneDNN compiles and keeps a kernel for each shape


class MentionInputs(TypedDict):
    """Each `*_groups` is a dense id, below m, that is equal for mentions that share what it names."""

    features: Tensor  # [m, mention features + assertion features]
    section_ids: Tensor
    is_ignored: Tensor
    codes: Tensor  # rows of the label index
    note_indices: Tensor
    anchors: Tensor  # token positions, below n
    spans: Tensor  # [m, 2] character offsets
    covered_tokens: Tensor  # every mention's token positions, concatenated
    covering_mentions: Tensor  # the mention of each of those
    anchor_slots: Tensor  # [m] the index of each anchor in `covered_tokens`
    bag_tokens: Tensor  # the token positions of the u spans, concatenated
    bag_offsets: Tensor  # [u]
    span_bags: Tensor  # [m] the bag of the mention's own tokens
    window_bags: Tensor  # [m] the bag of the mention with its context words
    span_groups: Tensor
    code_groups: Tensor  # note and code
    anchor_groups: Tensor  # anchor and code
    category_groups: Tensor  # note and code category


class NgramInputs(TypedDict):
    """Each is `[b, padded g]`; padding has the value 0."""

    ids: Tensor
    values: Tensor
    spans: Tensor  # [b, padded g, 2]


class NetworkInputs(TypedDict):
    note_indices: Tensor  # [b] the input text of each row; a long text has several rows
    is_empty: Tensor  # [b]
    padded_positions: Tensor  # [b, t] token positions; n is padding
    token_spans: Tensor  # [n + 1, 2] character offsets; the last row is for padding
    encoder_batches: NotRequired[EncoderBatches]
    subword_ids: NotRequired[Tensor]  # with static embeddings, where a token is a word
    subword_offsets: NotRequired[Tensor]  # [n]
    hidden_states: NotRequired[Tensor]  # [n, d]; if present, the encoder is skipped
    chunk_indices: NotRequired[Tensor]  # [b, t], with `average_chunks`
    # For the default head:
    token_note_indices: NotRequired[Tensor]  # [n]
    token_assertions: NotRequired[Tensor]  # [n, assertion features]
    token_section_ids: NotRequired[Tensor]  # [n]
    token_is_word: NotRequired[Tensor]  # [n] false for punctuation, unknown tokens and headings
    token_is_ignored: NotRequired[Tensor]  # [n, 2] for ordinary codes and for family-history codes
    code_frequencies: NotRequired[Tensor]  # [b, rows]
    mentions: NotRequired[MentionInputs]
    ngrams: NotRequired[NgramInputs]


def move_to_device(inputs: Any, device: torch.device) -> Any:
    """Return nested dicts and lists of tensors, with each tensor on `device`."""
    if isinstance(inputs, Mapping):
        return {name: move_to_device(value, device) for name, value in inputs.items()}
    if isinstance(inputs, list):
        return [move_to_device(value, device) for value in inputs]
    return inputs.to(device, non_blocking=device.type != "cpu")


def collate_features(
    batches: Sequence[NoteFeatures], config: DlacConfig, label_index: LabelIndex, device_type: str
) -> NetworkInputs:
    """Return the network's input, on the CPU, for the notes of all `batches` in order."""
    features = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    token_counts = features["token_counts"]
    token_offsets = token_counts.cumsum() - token_counts
    arrays = {
        "note_indices": np.arange(len(token_counts)),
        "is_empty": features["is_empty"],
        "padded_positions": _pad_positions(token_counts),
        "token_spans": np.pad(features["token_spans"], ((0, 1), (0, 0))),
    }
    inputs: dict[str, Any] = {}
    if config.static_embedding_size:
        arrays["subword_ids"] = features["token_ids"]
        arrays["subword_offsets"] = features["subword_counts"].cumsum() - features["subword_counts"]
    else:
        notes = np.split(features["token_ids"], token_offsets[1:])
        inputs["encoder_batches"] = batch_chunks(notes, config, device_type)
    if config.average_chunks:
        positions = np.arange(arrays["padded_positions"].shape[1])
        boundaries = (plan_chunks(count, config).boundaries[1:-1] for count in token_counts.tolist())
        arrays["chunk_indices"] = np.stack([np.searchsorted(ends, positions, "right") for ends in boundaries])
    if config.head == "default":
        arrays["token_note_indices"] = np.repeat(arrays["note_indices"], token_counts)
        names = ("token_assertions", "token_section_ids", "token_is_word", "token_is_ignored", "code_frequencies")
        arrays |= {name: features[name] for name in names}
        inputs["mentions"] = _convert_arrays(_collate_mentions(features, token_offsets, label_index))
    if "ngram_counts" in features:
        positions = _pad_positions(features["ngram_counts"])
        columns = {name: features[f"ngram_{name}"] for name in NgramInputs.__annotations__}
        padded = {name: np.insert(column, len(column), 0, axis=0)[positions] for name, column in columns.items()}
        inputs["ngrams"] = _convert_arrays(padded)
    return cast(NetworkInputs, inputs | _convert_arrays(arrays))


def _convert_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {
        name: torch.from_numpy(array.astype(np.int64, copy=False) if array.dtype.kind in "iu" else array)
        for name, array in arrays.items()
    }


def _pad_positions(counts: np.ndarray) -> np.ndarray:
    max_count = max(counts.max(), 1)
    columns = np.arange(max_count + -max_count % _PADDING_STEP)
    return np.where(columns < counts[:, None], (counts.cumsum() - counts)[:, None] + columns, counts.sum())


def _collate_mentions(features: NoteFeatures, token_offsets: np.ndarray, label_index: LabelIndex) -> NoteFeatures:
    note_indices = np.repeat(np.arange(len(token_offsets)), features["mention_counts"])
    anchors, first, last, window_first, window_last = features["mention_positions"].T + token_offsets[note_indices]
    codes, code_count, token_count = features["mention_codes"], len(label_index.rows), len(features["token_spans"])
    lengths = last - first + 1
    covered_tokens, covering_mentions = concatenate_ranges(first, lengths)

    span_keys = np.stack([first, window_first]) * token_count + np.stack([last, window_last])
    bag_keys, bags = np.unique(span_keys.ravel(), return_inverse=True)
    bag_first, bag_last = np.divmod(bag_keys, token_count)
    bag_lengths = bag_last - bag_first + 1
    group_keys = {
        "span_groups": span_keys[0],
        "code_groups": note_indices * code_count + codes,
        "anchor_groups": anchors * code_count + codes,
        "category_groups": note_indices * code_count + label_index.categories[codes],
    }
    return {
        "features": features["mention_features"],
        "section_ids": features["token_section_ids"][anchors],
        "is_ignored": features["mention_is_ignored"],
        "codes": codes,
        "note_indices": note_indices,
        "anchors": anchors,
        "spans": np.stack([features["token_spans"][first, 0], features["token_spans"][last, 1]], 1),
        "covered_tokens": covered_tokens,
        "covering_mentions": covering_mentions,
        "anchor_slots": lengths.cumsum() - lengths + anchors - first,
        "bag_tokens": concatenate_ranges(bag_first, bag_lengths)[0],
        "bag_offsets": bag_lengths.cumsum() - bag_lengths,
        "span_bags": bags[: len(codes)],
        "window_bags": bags[len(codes) :],
        **{name: np.unique(keys, return_inverse=True)[1] for name, keys in group_keys.items()},
    }
