"""Aligns the tagger's tokens with the subwords of a pretrained encoder."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from transformers import PreTrainedConfig

from ..runtime.encoder_batching import EncoderBatches, batch_sequences
from .tokens import Tokens

MAX_WINDOW_LENGTH = 512
_CASE_FUNCTIONS = (str, str, str.capitalize, str.upper, str.upper)  # by the case in a token's shape


@lru_cache(maxsize=4)
def _load_tokenizer(tokenizer_json: bytes, max_length: int) -> Tokenizer:
    tokenizer = Tokenizer.from_buffer(tokenizer_json)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)  # the rest is returned as overflowing windows
    tokenizer.encode_special_tokens = True
    return tokenizer


def _detokenize(segment: Tokens) -> tuple[str, np.ndarray]:
    """Return a segment's normalized text, with its spaces and capitals, and each token's start in it."""
    offsets = segment.character_offsets
    text = "".join(map(chr, segment.characters[offsets[0] : offsets[-1]].tolist()))
    words = [
        " " * (shape % 2) + _CASE_FUNCTIONS[shape // 2](text[start:end])
        for (start, end), shape in zip(pairwise((offsets - offsets[0]).tolist()), segment.shapes.tolist(), strict=True)
    ]
    return "".join(words), np.cumsum([0, *map(len, words[:-1])]) + segment.shapes % 2


def encode_subwords(
    tokens: Tokens, tokenizer_json: bytes, encoder_config: PreTrainedConfig, device_type: str
) -> EncoderBatches:
    """Return the encoder's inputs, whose `token_indices` [n] select the subword of each token's first character."""
    # RoBERTa's positions start at 2.
    max_length = min(getattr(encoder_config, "max_position_embeddings", MAX_WINDOW_LENGTH) - 2, MAX_WINDOW_LENGTH)
    tokenizer = _load_tokenizer(tokenizer_json, max_length)
    windows: list[Encoding] = []
    subword_indices, subword_count = [], 0
    for segment in range(len(tokens.segment_offsets) - 1):
        text, token_starts = _detokenize(tokens.select_segments(segment, segment + 1))
        encoding = tokenizer.encode(text)
        segment_windows = [encoding, *encoding.overflowing]
        subword_ends = np.array([end for window in segment_windows for _, end in window.offsets])
        # A special token ends at 0, so the running maximum gives it the previous subword's end.
        indices = np.maximum.accumulate(subword_ends).searchsorted(token_starts, "right")
        subword_indices.append(subword_count + indices.clip(max=len(subword_ends) - 1))
        windows += segment_windows
        subword_count += len(subword_ends)
    batches = batch_sequences(
        [window.ids for window in windows],
        pad_token_id=encoder_config.pad_token_id or 0,
        max_width=max_length,
        device_type=device_type,
    )
    batches["token_indices"] = batches["token_indices"][torch.from_numpy(np.concatenate(subword_indices))]
    return batches
