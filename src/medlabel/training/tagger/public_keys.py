"""The keys of the public vocabulary: all that a tagger may save when its patients are unknown."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.torch import load_file

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...dataset_scripts.terminology.synonyms import read_chinese_synonyms, read_synonyms
from ...modeling.fcn_crf.characters import encode_characters
from ...modeling.fcn_crf.lexicon import KEY_TABLE_SIZES, compute_phrase_keys, compute_token_keys
from ...modeling.fcn_crf.migrations_fcn_crf import MIGRATIONS
from ...modeling.fcn_crf.tokens import find_tokens
from ...modeling.migrations import migrate_state
from ..vocabulary import read_public_texts
from .normalization import build_character_tables

_STARTERS_DIRECTORY = Path(__file__).parents[2] / "starters"


def _read_starter_keys() -> list[np.ndarray]:
    keys = []
    for path in _STARTERS_DIRECTORY.glob("*/config.json"):
        if (config := json.loads(path.read_bytes()))["model_type"] == FcnCrfConfig.model_type:
            state_dict, _ = migrate_state(MIGRATIONS, config, load_file(path.with_name("weights.safetensors")), {})
            keys += [state_dict[f"lexicon.{name}"].numpy() for name in KEY_TABLE_SIZES]
    return keys


@cache
def read_public_keys(affix_lengths: tuple[int, ...]) -> frozenset[int]:
    """Return the keys of the tokens, bigrams, affixes and phrases in the code tables, synonyms and starters."""
    synonyms = [term for term, _ in read_synonyms() + read_chinese_synonyms()]
    character_ids, text_offsets = encode_characters([*read_public_texts(), *synonyms])
    characters, classes = (table[character_ids] for table in build_character_tables(chinese=False).values())
    config = FcnCrfConfig(chinese=False)
    tokens = find_tokens(characters, classes, text_offsets, config).split_segments(config.max_piece_length)
    keys = [
        *(token_keys.ravel() for token_keys in compute_token_keys(tokens, affix_lengths)),
        compute_phrase_keys(tokens, tokens.segment_offsets[:-1], tokens.segment_offsets[1:]),
        *_read_starter_keys(),
    ]
    return frozenset(np.unique(np.concatenate(keys)).tolist())
