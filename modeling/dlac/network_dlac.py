"""The coder's second stage: tensors in, tensors out, on any device. Shapes: n tokens, d hidden size."""

from typing import NamedTuple

from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel, initialization

from ...configuration.configuration_dlac import DlacConfig
from ..runtime.dropout import use_fast_dropout
from ..runtime.encoder_batching import run_encoder
from ..runtime.window_attention import WindowLongformer
from .head_outputs import HeadOutput
from .label_index import LabelTensors
from .network_inputs import NetworkInputs
from .ngram_regression import NgramRegression
from .paper_heads import LrcHead, PaperHead
from .term_attention_head import TermAttentionHead

_HEAD_CLASSES = {"default": TermAttentionHead, "paper": PaperHead, "lrc": LrcHead}
_MAX_EAGER_CHUNK_LENGTH = 128  # up to this length, plain products beat the fused attention kernel on a CPU


class NetworkOutput(NamedTuple):
    """Uncalibrated outputs. `regression` is None in training, and for a model without one."""

    head: HeadOutput
    regression: HeadOutput | None


class DlacNetwork(nn.Module):
    """An encoder, a head, and optionally a regression over the whole note.

    Args:
        config: The model's config.
        encoder: A pretrained encoder. Default: an untrained one, for loading weights into.
    """

    def __init__(self, config: DlacConfig, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.encoder = _prepare_encoder(config, encoder)
        self.head: TermAttentionHead | LrcHead = _HEAD_CLASSES[config.head](config)  # type: ignore[assignment]
        self.regression = NgramRegression(config) if config.regression_codes else None

    def forward(self, inputs: NetworkInputs, labels: LabelTensors) -> NetworkOutput:
        hidden_states = inputs["hidden_states"] if "hidden_states" in inputs else encode_tokens(self.encoder, inputs)
        head = self.head(hidden_states, inputs, labels)
        if self.regression is None or self.training:
            return NetworkOutput(head, None)
        return NetworkOutput(head, self.regression(inputs["ngrams"], labels))


def encode_tokens(encoder: nn.Module, inputs: NetworkInputs) -> Tensor:
    """Return `[n, d]` hidden states from a network's encoder, or from a copy of it in another precision."""
    if isinstance(encoder, nn.EmbeddingBag):
        return encoder(inputs["subword_ids"], inputs["subword_offsets"])
    return run_encoder(encoder, inputs["encoder_batches"])


def init_head_weights(module: nn.Module) -> None:
    """Initialize one module of a head. What depends on the hidden states or the context starts at zero."""
    if isinstance(module, TermAttentionHead):
        for layer in (module.context_projection, module.assertion_gate, module.section_gate):
            initialization.zeros_(layer.weight)
        initialization.zeros_(module.mention_scorer.section_embeddings.weight)
    elif isinstance(module, nn.Linear):
        bound = module.in_features**-0.5
        initialization.uniform_(module.weight, -bound, bound)
        if module.bias is not None:
            initialization.zeros_(module.bias)


def _prepare_encoder(config: DlacConfig, encoder: nn.Module | None) -> nn.Module:
    if config.static_embedding_size:
        return encoder or nn.EmbeddingBag(config.encoder_config.vocab_size, config.static_embedding_size)
    if config.encoder_config.model_type == "longformer":
        config.encoder_config._attn_implementation = "eager"
        return WindowLongformer(config.encoder_config) if encoder is None else WindowLongformer.from_stock(encoder)
    attention = "eager" if config.chunk_length <= _MAX_EAGER_CHUNK_LENGTH else None
    if encoder is None:
        encoder = AutoModel.from_config(config.encoder_config, attn_implementation=attention, trust_remote_code=False)
    elif attention and isinstance(encoder, PreTrainedModel):
        encoder.set_attn_implementation(attention)
    use_fast_dropout(encoder)
    return encoder
