"""Make a Longformer of a BERT encoder's weights, as a substitute for a pretrained one.

    python -m benchmarks.make_longformer sentence-transformers/all-MiniLM-L6-v2 OUT --window 128

As in Beltagy et al. 2020, the first positions are repeated to fill the length, and global attention starts
as a copy of local attention. Unlike theirs, it is not then pretrained on long texts.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, LongformerConfig, LongformerModel

_SHARED_SETTINGS = (
    "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
    "hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "type_vocab_size",
    "layer_norm_eps", "pad_token_id",
)  # fmt: skip


def convert_to_longformer(bert: Any, *, window: int, length: int) -> LongformerModel:
    if bert.config.model_type != "bert":
        raise ValueError(f"The encoder must be a BERT, not a {bert.config.model_type}.")
    position_offset = bert.config.pad_token_id + 1  # Longformer numbers its positions from after the padding id
    settings = {name: getattr(bert.config, name) for name in _SHARED_SETTINGS}
    config = LongformerConfig(attention_window=window, max_position_embeddings=position_offset + length, **settings)
    longformer = LongformerModel(config)
    source = bert.state_dict()
    weights = {name: source[name.replace("_global", "")] for name in longformer.state_dict()}
    positions = "embeddings.position_embeddings.weight"
    weights[positions] = source[positions][torch.arange(-position_offset, length) % window]
    longformer.load_state_dict(weights)
    return longformer


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("encoder")
    parser.add_argument("output_dir")
    parser.add_argument("--window", type=int, default=512)
    parser.add_argument("--length", type=int, default=4096)
    flags = parser.parse_args(argv)
    bert = AutoModel.from_pretrained(flags.encoder)
    convert_to_longformer(bert, window=flags.window, length=flags.length).save_pretrained(flags.output_dir)
    AutoTokenizer.from_pretrained(flags.encoder).save_pretrained(flags.output_dir)


if __name__ == "__main__":
    main()
