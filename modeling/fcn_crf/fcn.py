"""The fully convolutional network of Pan and Tang (2022): embeddings in, emissions out.

Every layer's hidden states are projected to tag scores, which a head of transposed convolutions fuses from the
deepest layer up. The default recipe differs from the paper: its layers are residual and dilated, some also get the
mean of the segment and of the same string elsewhere in it, and each nesting level has its own head.

Shapes: n tokens in r rows, d channels, k tags.
"""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from ..runtime.dropout import Dropout
from .packed_layers import PackedConv, PackedConvTranspose, apply_linear
from .processing_fcn_crf import NetworkInputs, RowGroups


class PlainLayer(nn.Module):
    def __init__(self, config: FcnCrfConfig, *, input_size: int, dilation: int) -> None:
        super().__init__()
        self.conv = PackedConv(input_size, config.hidden_size, dilation=dilation)
        self.dropout = Dropout(config.dropout)

    def forward(self, hidden_states: Tensor, gap_rows: Tensor) -> Tensor:
        hidden_states = self.conv(hidden_states, gap_rows)
        return self.dropout(F.relu(hidden_states, inplace=not hidden_states.requires_grad))


class ResidualLayer(PlainLayer):
    def __init__(self, config: FcnCrfConfig, *, input_size: int, dilation: int) -> None:
        super().__init__(config, input_size=input_size, dilation=dilation)
        self.norm = nn.LayerNorm(input_size)

    def forward(self, hidden_states: Tensor, gap_rows: Tensor) -> Tensor:
        return hidden_states + super().forward(self.norm(hidden_states), gap_rows)


class GroupContext(nn.Module):
    """Gives each row a projection of its group's mean."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(hidden_size), nn.Linear(hidden_size, hidden_size)

    def forward(self, hidden_states: Tensor, groups: RowGroups) -> Tensor:
        means = F.embedding_bag(groups["rows"], hidden_states, groups["offsets"], mode="mean")
        return apply_linear(self.linear, self.norm(means)).index_select(0, groups["group_ids"])


class FusionHead(nn.Module):
    """The paper's decoder: it fuses the tag scores of the deepest layers."""

    def __init__(self, config: FcnCrfConfig) -> None:
        super().__init__()
        layer_count, tag_count = config.fused_layers or config.num_layers, len(config.tags)
        conv_class = PackedConvTranspose if config.decoder == "transposed" else PackedConv
        self.residual, self.fusion_scale = config.residual, config.fusion_scale
        self.scorers = nn.ModuleList(nn.Linear(config.hidden_size, tag_count) for _ in range(layer_count))
        self.fusers = nn.ModuleList(conv_class(tag_count, tag_count) for _ in range(layer_count - 1))

    def forward(self, layer_outputs: list[Tensor], gap_rows: Tensor) -> Tensor:
        scores = apply_linear(self.scorers[0], layer_outputs[-1])
        for scorer, fuser, hidden_states in zip(self.scorers[1:], self.fusers, layer_outputs[-2::-1], strict=False):
            scores = apply_linear(scorer, hidden_states).add_(scores)
            fused = fuser(scores, gap_rows)
            scores = scores.add(fused, alpha=self.fusion_scale) if self.residual else fused
        return scores  # [r, k]


class Fcn(nn.Module):
    def __init__(self, config: FcnCrfConfig, input_size: int) -> None:
        super().__init__()
        size, layer_class = config.hidden_size, ResidualLayer if config.residual else PlainLayer
        self.dropout = Dropout(config.input_dropout)
        self.projection = nn.Linear(input_size, size) if config.residual else None
        self.layers = nn.ModuleList(
            layer_class(config, input_size=size if depth or config.residual else input_size, dilation=dilation)
            for depth, dilation in enumerate(config.layer_dilations)
        )
        self.contexts: Any = nn.ModuleDict(
            {str(depth): nn.ModuleList([GroupContext(size), GroupContext(size)]) for depth in config.context_depths}
        )
        self.heads = nn.ModuleList(FusionHead(config) for _ in range(config.num_levels))

    def forward(self, embeddings: Tensor, inputs: NetworkInputs) -> list[Tensor]:
        """Return the emissions [n, k] of each nesting level, from `embeddings` [r, input_size]."""
        hidden_states = self.dropout(embeddings)
        if self.projection is not None:
            hidden_states = apply_linear(self.projection, hidden_states)
        layer_outputs = []
        for depth, layer in enumerate(self.layers):
            if str(depth) in self.contexts:
                for context, groups in zip(self.contexts[str(depth)], inputs["row_groups"], strict=True):
                    hidden_states = hidden_states + context(hidden_states, groups)
            hidden_states = layer(hidden_states, inputs["gap_rows"])
            layer_outputs.append(hidden_states)
        return [head(layer_outputs, inputs["gap_rows"]).index_select(0, inputs["token_rows"]) for head in self.heads]
