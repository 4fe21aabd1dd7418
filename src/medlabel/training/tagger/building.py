"""Builds a tagger before training: a new one, or a resized copy of a trained one."""

import copy

import numpy as np
import torch

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ...modeling.fcn_crf.lexicon import KEY_TABLE_SIZES
from ...modeling.fcn_crf.modeling_fcn_crf import FcnCrfModel
from ...modeling.fcn_crf.processing_fcn_crf import FIRST_AFFIX_ID
from ..pretrained import load_pretrained
from .key_tables import KeyTables
from .normalization import build_character_tables, build_character_tokenizer

# For each embedding table: the keys of its rows, and the row of the first key.
_EMBEDDING_KEYS = {
    "network.embeddings.tokens.weight": ("token_keys", 1),
    "network.embeddings.bigrams.weight": ("bigram_keys", 1),
    "network.embeddings.orthographic_features.weight": ("affix_keys", FIRST_AFFIX_ID),
}


def _create_model(
    model_class: type[FcnCrfModel], config: FcnCrfConfig, tables: KeyTables, encoder_tokenizer: bytes
) -> FcnCrfModel:
    config = copy.deepcopy(config)
    config.update({size_field: len(getattr(tables, name)) for name, size_field in KEY_TABLE_SIZES.items()})
    config.encoder_tokenizer_bytes = len(encoder_tokenizer)
    model = model_class(config)
    model.tokenizer = build_character_tokenizer()
    tokenizer_table = {"encoder_tokenizer": np.frombuffer(encoder_tokenizer, np.uint8).copy()}
    model.lexicon.load_arrays(tables._asdict() | build_character_tables(chinese=config.chinese) | tokenizer_table)
    return model


def build_model(
    model_class: type[FcnCrfModel], config: FcnCrfConfig, tables: KeyTables, encoder_name: str | None = None
) -> FcnCrfModel:
    """Return a model with random weights, except for those of the pretrained encoder `encoder_name`."""
    if not encoder_name:
        return _create_model(model_class, config, tables, b"")
    pretrained, tokenizer = load_pretrained(encoder_name)
    if hasattr(pretrained.config, "attention_probs_dropout_prob"):  # it rules out the fast attention kernel
        pretrained.config.attention_probs_dropout_prob = 0.0
    config = copy.deepcopy(config)
    config.encoder_config = pretrained.config
    model = _create_model(model_class, config, tables, tokenizer.backend_tokenizer.to_str().encode())
    encoder, weights = model.network.encoder, pretrained.state_dict()
    assert encoder is not None
    encoder.load_state_dict({name: weights[name] for name in encoder.state_dict()})
    return model


@torch.no_grad()
def resize_model(base_model: FcnCrfModel, config: FcnCrfConfig, tables: KeyTables) -> FcnCrfModel:
    """Return `base_model` with the keys of `tables`, and the entity types and levels that `config` appends."""
    base_arrays = base_model.lexicon.arrays
    merged = {name: np.union1d(base_arrays[name], getattr(tables, name)) for name in KEY_TABLE_SIZES}
    entity_keys = np.append(
        base_arrays["gazetteer_keys"][base_arrays["gazetteer_is_entity"]],
        tables.gazetteer_keys[tables.gazetteer_is_entity],
    )
    merged["gazetteer_is_entity"] = np.isin(merged["gazetteer_keys"], entity_keys)
    model = _create_model(type(base_model), config, KeyTables(**merged), base_arrays["encoder_tokenizer"].tobytes())
    model.data_files = dict(base_model.data_files)

    weights = model.state_dict()
    for name, base_weight in base_model.state_dict().items():
        if name in _EMBEDDING_KEYS:
            table, first_row = _EMBEDDING_KEYS[name]
            rows = np.append(np.arange(first_row), first_row + merged[table].searchsorted(base_arrays[table]))
            # A new key starts as it was in the base model: unknown. An unknown affix adds nothing.
            weights[name][:] = 0 if table == "affix_keys" else base_weight[0]
            weights[name][rows] = base_weight.to(weights[name])
        elif not name.startswith(("lexicon.", "entity_prior.")):  # the new types' tags come last
            weights[name].zero_()[tuple(map(slice, base_weight.shape))] = base_weight
    return model
