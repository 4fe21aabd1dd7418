"""Loads a pretrained encoder's weights and tokenizer, and no code."""

from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerFast

from ..dataset_scripts.errors import InputError
from ..hub_errors import explain_offline_errors


def load_pretrained(name: str, **hub_options: Any) -> tuple[PreTrainedModel, PreTrainedTokenizerFast]:
    """Return the encoder at a path or Hub id, in fp32, and its tokenizer.

    Raises:
        InputError: `name` is not an encoder.
        ConnectionError: It is not cached, and the Hub cannot be reached.
    """
    options = hub_options | {"trust_remote_code": False}
    try:
        with explain_offline_errors(name):
            # With `use_kernels`, transformers would download and run code from the Hub on a GPU.
            encoder = AutoModel.from_pretrained(name, dtype=torch.float32, use_kernels=False, **options)
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except ConnectionError:
        raise
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:  # a failure of the local disk, such as a full cache
            raise
        raise InputError(f"The encoder {name} is neither a model directory nor a model on the Hub.") from error
    if encoder.config.is_encoder_decoder:
        raise InputError(f"--encoder takes an encoder-only model, and {name} has a decoder too.")
    encoder.config.name_or_path = ""  # it may be a private path
    return encoder, tokenizer
