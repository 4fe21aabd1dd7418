"""Upgrades taggers that earlier releases saved. Formats 1 and 2 share their names."""

import torch

from ..migrations import ConfigDict, Migration, StateDict

_FORMAT_2_FIELDS = {
    "num_units": "token_vocab_size",
    "num_pairs": "bigram_vocab_size",
    "num_affixes": "affix_vocab_size",
    "num_phrases": "gazetteer_size",
    "num_precedents": "entity_prior_size",
}
# What format 2 had as constants in its code.
_FORMAT_2_CONSTANTS = {
    "num_levels": 1,
    "allow_overlap": False,
    "chinese_spaces": False,
    "equal_widths_wrap": True,
    "affix_lengths": [3, -2, -3, -4],
    "fusion_scale": 0.1,
}
# The first prefix that matches applies.
_FORMAT_2_WEIGHT_PREFIXES = {
    "lexicon.folded": "lexicon.normalization_table",
    "lexicon.kinds": "lexicon.character_classes",
    "lexicon.units": "lexicon.token_keys",
    "lexicon.pairs": "lexicon.bigram_keys",
    "lexicon.affixes": "lexicon.affix_keys",
    "lexicon.phrases": "lexicon.gazetteer_keys",
    "lexicon.whole_phrases": "lexicon.gazetteer_is_entity",
    "embeddings.units.": "network.embeddings.tokens.",
    "embeddings.pairs.": "network.embeddings.bigrams.",
    "embeddings.clues.": "network.embeddings.orthographic_features.",
    "encoder.tokenizer_json": "lexicon.encoder_tokenizer",
    "encoder.model.": "network.encoder.",
    "network.entry.": "network.backbone.projection.",
    "network.decoder.": "network.backbone.heads.0.",
    "network.": "network.backbone.",
    "crf.": "crfs.0.",
    "precedents.keys": "entity_prior.keys",
    "precedents.shares": "entity_prior.frequencies",
}


def _update_format_2_config(config: ConfigDict) -> ConfigDict:
    return {_FORMAT_2_FIELDS.get(name, name): value for name, value in config.items()} | _FORMAT_2_CONSTANTS


def _rename_format_2_weight(name: str) -> str:
    for old_prefix, new_prefix in _FORMAT_2_WEIGHT_PREFIXES.items():
        if name.startswith(old_prefix):
            return new_prefix + name.removeprefix(old_prefix)
    return name


def _update_format_2_weights(state_dict: StateDict, config: ConfigDict) -> StateDict:
    defaults = {} if config.get("encoder_config") else {"lexicon.encoder_tokenizer": torch.zeros(0, dtype=torch.uint8)}
    return defaults | {_rename_format_2_weight(name): weight for name, weight in state_dict.items()}


MIGRATIONS = {2: Migration(_update_format_2_config, _update_format_2_weights)}
