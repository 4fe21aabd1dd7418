"""The tagger's network: tensors in, tensors out."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ..runtime.dropout import use_fast_dropout
from ..runtime.encoder_batching import run_encoder
from .processing_fcn_crf import NetworkInputs
from .token_embeddings import TokenEmbeddings

MAX_EAGER_ATTENTION_LENGTH = 256  # on a CPU, plain products beat the fused attention kernel up to this length


def _build_encoder(config: FcnCrfConfig) -> PreTrainedModel:
    attention = "eager" if config.max_piece_length <= MAX_EAGER_ATTENTION_LENGTH else None
    encoder = AutoModel.from_config(config.encoder_config, dtype=torch.float32, attn_implementation=attention)
    use_fast_dropout(encoder)
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = None  # it would get no gradient, which DistributedDataParallel rejects
    return encoder


class FcnCrfNetwork(nn.Module):
    """Embeddings, optionally with a pretrained encoder's states, under a backbone.

    Args:
        config: The model's config.
        backbone_class: Called with `config` and the embedding size. Its module has the interface of `Fcn`.
    """

    def __init__(self, config: FcnCrfConfig, backbone_class: Callable[..., nn.Module]) -> None:
        super().__init__()
        self.embeddings = TokenEmbeddings(config)
        self.encoder = _build_encoder(config) if config.encoder_config else None
        encoder_size = 0 if self.encoder is None else self.encoder.config.hidden_size
        self.backbone = backbone_class(config, self.embeddings.output_size + encoder_size)

    def forward(self, inputs: NetworkInputs) -> list[Tensor]:
        """Return the CRF's emissions [tokens, tags] for each nesting level."""
        embeddings = self.embeddings(inputs)
        if self.encoder is not None:
            encoder_states = run_encoder(self.encoder, inputs["encoder_batches"])
            embeddings = torch.cat([embeddings, encoder_states.to(embeddings.dtype)], dim=1)
        return self.backbone(embeddings, inputs)
