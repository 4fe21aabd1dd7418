"""The processor's lookup tables, and the keys that index them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from .characters import NUM_CHARACTERS
from .tokens import Tokens

# The config field that holds the length of each table of sorted keys.
KEY_TABLE_SIZES = {
    "token_keys": "token_vocab_size",
    "bigram_keys": "bigram_vocab_size",
    "affix_keys": "affix_vocab_size",
    "gazetteer_keys": "gazetteer_size",
}
AFFIX_SALT_STEP = 1 << 20  # separates the keys of each affix length; part of the saved format


class TokenKeys(NamedTuple):
    """Hashes of each token's strings. A key of 0 stands for no string."""

    tokens: np.ndarray  # [n]
    bigrams: np.ndarray  # [n] of each token with the next one
    affixes: np.ndarray  # [n, len(affix_lengths)]


def compute_token_keys(tokens: Tokens, affix_lengths: Sequence[int]) -> TokenKeys:
    """Hash each token, bigram and affix. A positive affix length is a prefix, a negative one a suffix."""
    from .lexicon_kernels import hash_spans  # numba is slow to import

    starts, ends = tokens.character_offsets[:-1], tokens.character_offsets[1:]
    bigram_ends = np.append(ends[1:], 0)
    bigram_ends[tokens.segment_offsets[1:] - 1] = 0
    affix_keys = np.zeros((len(starts), len(affix_lengths)), np.int64)
    if len(words := np.flatnonzero(ends - starts > 1)):
        for column, length in enumerate(affix_lengths):
            long_words = words[ends[words] - starts[words] > abs(length)]
            affix_starts = starts[long_words] if length > 0 else ends[long_words] + length
            affix_keys[long_words, column] = hash_spans(
                tokens.characters, affix_starts, affix_starts + abs(length), column * AFFIX_SALT_STEP
            )
    return TokenKeys(
        hash_spans(tokens.characters, starts, ends, 0),
        hash_spans(tokens.characters, starts, bigram_ends, 0),
        affix_keys,
    )


def compute_phrase_keys(tokens: Tokens, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Hash each span of tokens."""
    from .lexicon_kernels import hash_spans

    return hash_spans(tokens.characters, tokens.character_offsets[starts], tokens.character_offsets[ends], 0)


class LookupTables(nn.Module):
    """Tables that are buffers, so that they are saved with the weights, but are read on the host."""

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The buffers as numpy arrays, copied from a GPU only once."""
        return {name: buffer.cpu().numpy() for name, buffer in self.named_buffers()}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Overwrite all the buffers."""
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        vars(self).pop("arrays", None)
        super()._load_from_state_dict(*args, **kwargs)


class Lexicon(LookupTables):
    """Character normalization, the vocabularies, the gazetteer of training entities, and an encoder's tokenizer."""

    def __init__(self, config: FcnCrfConfig) -> None:
        super().__init__()
        self.normalization_table = nn.Buffer(torch.zeros(NUM_CHARACTERS, dtype=torch.int32))
        self.character_classes = nn.Buffer(torch.zeros(NUM_CHARACTERS, dtype=torch.int8))
        for name, size_field in KEY_TABLE_SIZES.items():
            self.register_buffer(name, torch.zeros(getattr(config, size_field), dtype=torch.int64))
        self.gazetteer_is_entity = nn.Buffer(torch.zeros(config.gazetteer_size, dtype=torch.bool))  # else a prefix
        self.encoder_tokenizer = nn.Buffer(torch.zeros(config.encoder_tokenizer_bytes, dtype=torch.uint8))  # JSON
