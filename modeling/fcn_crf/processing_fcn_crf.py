"""The tagger's processor: characters in, the network's input tensors out. It holds no weights.

The segments of a batch lie in one matrix of r rows, with gap rows between them that no convolution reaches across.

Shapes: n tokens in p segments, r rows, g groups.
"""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np
import torch
from torch import Tensor

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ..crf_scans import get_sequence_ids
from ..runtime.encoder_batching import EncoderBatches
from .characters import encode_characters
from .lexicon import TokenKeys, compute_token_keys
from .subwords import encode_subwords
from .tokens import ITEM, NO_BOUNDARY, NUM_SHAPES, Tokens, find_tokens

FIRST_AFFIX_ID = 1 + NUM_SHAPES  # orthographic ids: 0 is unused, then come the shapes, then the affixes


class RowGroups(TypedDict):
    """A partition of the token rows, in the layout of `embedding_bag`."""

    rows: Tensor  # [n] sorted by group
    offsets: Tensor  # [g] where each group starts in `rows`; the last groups may be empty
    group_ids: Tensor  # [r]


class NetworkInputs(TypedDict):
    """An id of 0 is an unknown string or a gap row."""

    token_ids: Tensor  # [r]
    bigram_ids: Tensor  # [r]
    orthographic_ids: Tensor  # each token's shape and known affixes, concatenated
    orthographic_offsets: Tensor  # [r] where each row starts in `orthographic_ids`
    token_rows: Tensor  # [n]
    gap_rows: Tensor  # [r - n]
    segment_offsets: Tensor  # [p + 1] the first token of each segment, then n
    row_groups: list[RowGroups]  # for the context layers: by segment, and by repeated string within a segment
    encoder_batches: NotRequired[EncoderBatches]  # with `token_indices` [r]


def round_up_row_count(row_count: int) -> int:
    """Round up to one of few sizes: oneDNN compiles and caches a kernel for each shape."""
    return row_count + -row_count % (32 if row_count <= 256 else 128 if row_count <= 4096 else 512)


def find_phrase_interiors(phrases: np.ndarray, token_count: int) -> np.ndarray:
    """Return a mask of the tokens that continue one of `phrases` [m, 2], unless two others meet there."""
    start_counts, end_counts = (np.bincount(column, minlength=token_count + 1)[:token_count] for column in phrases.T)
    open_counts = (start_counts - end_counts).cumsum() - start_counts
    return (open_counts > 0) & ~((start_counts > 0) & (end_counts > 0))


def _group_rows(keys: np.ndarray, token_rows: np.ndarray, row_count: int) -> RowGroups:
    order = keys.argsort()
    starts_group = np.append(True, np.diff(keys[order]) != 0)
    group_ids, group_starts = np.zeros(row_count, np.int64), np.flatnonzero(starts_group)
    group_ids[token_rows[order]] = starts_group.cumsum() - 1
    offsets = np.full(round_up_row_count(len(group_starts)), len(keys))
    offsets[: len(group_starts)] = group_starts
    return {
        "rows": torch.from_numpy(token_rows[order]),
        "offsets": torch.from_numpy(offsets),
        "group_ids": torch.from_numpy(group_ids),
    }


class FcnCrfProcessor:
    """Tokenizes texts and looks their strings up. It can be pickled, to run in a data loader's workers.

    Args:
        config: The model's config.
        tables: The arrays of the model's `Lexicon`.
        device_type: That of the model, which decides the batch size of a pretrained encoder.
    """

    def __init__(self, config: FcnCrfConfig, tables: Mapping[str, np.ndarray], device_type: str = "cpu") -> None:
        self.config, self.tables, self.device_type = config, tables, device_type

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        """Return the tokens and segments of `texts`, with offsets into their concatenation."""
        return self.tokenize_ids(*encode_characters(texts))

    def tokenize_ids(self, character_ids: np.ndarray, text_offsets: np.ndarray) -> Tokens:
        """Like `tokenize`, for the result of `encode_characters`."""
        characters, classes = (
            self.tables[name][character_ids] for name in ("normalization_table", "character_classes")
        )
        tokens = find_tokens(characters, classes, text_offsets, self.config)
        if len(item_starts := np.flatnonzero(tokens.boundary_types == ITEM)):
            # A short line looks like a list item, but is wrapped if it ends inside a known entity.
            is_interior = find_phrase_interiors(self.match_gazetteer(tokens), len(tokens.starts))
            tokens.boundary_types[item_starts[is_interior[item_starts]]] = NO_BOUNDARY
        return tokens.split_segments(self.config.max_piece_length)

    def match_gazetteer(self, tokens: Tokens) -> np.ndarray:
        """Return the token spans [m, 2] whose string was an entity in training."""
        from .lexicon_kernels import match_phrases  # numba is slow to import

        gazetteer = self.tables["gazetteer_keys"], self.tables["gazetteer_is_entity"]
        return match_phrases(*gazetteer, tokens.characters, tokens.character_offsets, tokens.segment_offsets)

    def make_inputs(self, tokens: Tokens) -> NetworkInputs:
        """Return the network's inputs, on the CPU, for at least one token."""
        from .lexicon_kernels import look_up_ids

        keys = compute_token_keys(tokens, self.config.affix_lengths)
        segment_ids = get_sequence_ids(tokens.segment_offsets)
        token_rows = np.arange(len(segment_ids)) + max(self.config.layer_dilations) * segment_ids
        row_count = round_up_row_count(token_rows[-1] + 1)

        def scatter_to_rows(values: np.ndarray) -> np.ndarray:
            rows = np.zeros(row_count, values.dtype)
            rows[token_rows] = values
            return rows

        affix_ids = look_up_ids(self.tables["affix_keys"], keys.affixes.ravel()).reshape(keys.affixes.shape)
        orthographic_ids = np.column_stack([1 + tokens.shapes, (FIRST_AFFIX_ID - 1 + affix_ids) * (affix_ids > 0)])
        feature_counts = scatter_to_rows(np.count_nonzero(orthographic_ids, axis=1))
        group_keys = [segment_ids, self._get_repeat_keys(tokens, keys) + segment_ids]
        inputs: NetworkInputs = {
            "token_ids": torch.from_numpy(scatter_to_rows(look_up_ids(self.tables["token_keys"], keys.tokens))),
            "bigram_ids": torch.from_numpy(scatter_to_rows(look_up_ids(self.tables["bigram_keys"], keys.bigrams))),
            "orthographic_ids": torch.from_numpy(orthographic_ids[orthographic_ids > 0]),
            "orthographic_offsets": torch.from_numpy(feature_counts.cumsum() - feature_counts),
            "token_rows": torch.from_numpy(token_rows),
            "gap_rows": torch.from_numpy(np.flatnonzero(feature_counts == 0)),  # every token has a shape
            "segment_offsets": torch.from_numpy(tokens.segment_offsets),
            "row_groups": [_group_rows(key, token_rows, row_count) for key in group_keys if self.config.context_depths],
        }
        if self.config.encoder_config is not None:
            tokenizer_json = self.tables["encoder_tokenizer"].tobytes()
            batches = encode_subwords(tokens, tokenizer_json, self.config.encoder_config, self.device_type)
            batches["token_indices"] = torch.from_numpy(scatter_to_rows(batches["token_indices"].numpy()))
            inputs["encoder_batches"] = batches
        return inputs

    def _get_repeat_keys(self, tokens: Tokens, keys: TokenKeys) -> np.ndarray:
        """Return the string by which a token is matched with its repeats: a word, or a Chinese bigram."""
        is_word = tokens.shapes > 1
        return np.where(is_word, keys.tokens, keys.bigrams) if self.config.chinese else keys.tokens
