"""Upgrades coders of earlier formats. Their constants are the defaults of `DlacConstants`."""

import torch

from ..migrations import ConfigDict, DataFiles, Migration, StateDict
from .constants_dlac import DlacConstants
from .term_matcher import TERMS_FILENAME

_FORMAT_2_TERMS = "head.saved_terms"
_FORMAT_2_PREFIXES = {
    "head.descriptions": "head.label_embeddings",
    "head.corrections": "head.label_embedding_deltas",
    "head.likeness": "head.similarity",
    "head.context.": "head.context_projection.",
    "head.cues.": "head.assertion_gate.",
    "head.mention_scorer.read.0.": "head.mention_scorer.input_layer.",
    "head.mention_scorer.alone.": "head.mention_scorer.local_scorer.",
    "head.mention_scorer.among_rivals.": "head.mention_scorer.reranker.",
}


def _update_format_2_config(config: ConfigDict) -> ConfigDict:
    config.pop("terms_size", None)
    config["term_note_count"] = config.pop("term_notes", 0)
    return config


def _update_format_2_weights(state_dict: StateDict, config: ConfigDict) -> StateDict:
    if state_dict.pop(_FORMAT_2_TERMS, None) is not None:  # the default head
        for old_prefix, new_prefix in _FORMAT_2_PREFIXES.items():
            for name in [name for name in state_dict if name.startswith(old_prefix)]:
                state_dict[name.replace(old_prefix, new_prefix, 1)] = state_dict.pop(name)
        deltas = state_dict["head.label_embedding_deltas"]
        state_dict |= {
            "head.topic_weights": torch.zeros_like(deltas),
            "head.section_gate.weight": deltas.new_zeros(1, 1),
            "head.mention_scorer.section_embeddings.weight": deltas.new_zeros(1, DlacConstants.scorer_width),
        }
    return {f"network.{name}": tensor for name, tensor in state_dict.items()}


def _update_format_2_data_files(data_files: DataFiles, state_dict: StateDict, config: ConfigDict) -> DataFiles:
    if _FORMAT_2_TERMS in state_dict:
        data_files[TERMS_FILENAME] = state_dict[_FORMAT_2_TERMS].numpy().tobytes()
    return data_files


MIGRATIONS = {2: Migration(_update_format_2_config, _update_format_2_weights, _update_format_2_data_files)}
