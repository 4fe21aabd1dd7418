"""Longformer's attention as dense products over blocks of queries.

The weights and the result at every real token are those of transformers' `LongformerModel`, for the one
case that the coder needs: the first token is global, and no other.

Shapes: b batch, t tokens, h heads, d head size, e hidden size, q queries of a block, k keys that they see.
"""

import math
from typing import Self

import torch
from torch import Tensor, nn
from transformers import LongformerConfig
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.models.longformer.modeling_longformer import LongformerModel, LongformerSelfAttention

from .dropout import dropout, use_fast_dropout

BLOCK_SIZE = 128  # a block's scores stay in the processor's cache, and few of them fall outside the window


class WindowSelfAttention(LongformerSelfAttention):
    def forward(self, hidden_states: Tensor, is_index_masked: Tensor, **_: object) -> tuple[Tensor]:
        first = self._attend_globally(hidden_states, is_index_masked)  # [b, 1, h, d]
        blocks = self._attend_locally(hidden_states, is_index_masked)  # each [b, q, h, d]
        return (torch.cat([first, blocks[0][:, 1:], *blocks[1:]], dim=1).flatten(2),)

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.num_heads, self.head_dim)).transpose(1, 2)  # [b, h, t, d]

    def _compute_weights(self, scores: Tensor, is_masked: Tensor) -> Tensor:
        """Softmax over the unmasked keys, then dropout."""
        bias = scores.new_zeros(is_masked.shape).masked_fill_(is_masked, torch.finfo(scores.dtype).min / 2)
        weights = scores.add_(bias).softmax(-1)
        return dropout(weights, self.dropout) if self.training else weights

    def _attend_locally(self, states: Tensor, is_padding: Tensor) -> list[Tensor]:
        window = self.one_sided_attn_window_size
        block_radius = math.ceil(window / BLOCK_SIZE)
        positions = torch.arange(states.shape[1], device=states.device)
        queries = self._split_heads(self.query(states) * self.head_dim**-0.5).split(BLOCK_SIZE, dim=2)
        # Split once, then concatenated: the gradient of each slice would be as large as the whole tensor.
        keys, values = (
            self._split_heads(project(states)).split(BLOCK_SIZE, dim=2) for project in (self.key, self.value)
        )
        blocks = []
        for index, query in enumerate(queries):
            neighbors = slice(max(index - block_radius, 0), index + block_radius + 1)
            tokens = slice(neighbors.start * BLOCK_SIZE, neighbors.stop * BLOCK_SIZE)
            distances = positions[index * BLOCK_SIZE : (index + 1) * BLOCK_SIZE, None] - positions[tokens]
            is_masked = (distances.abs() > window) | is_padding[:, None, None, tokens]  # [b, 1, q, k]
            # Every query sees the global token once: in a column of its own, and not in the window.
            is_masked = nn.functional.pad(is_masked | (positions[tokens] == 0), (1, 0), value=False)
            key, value = (torch.cat([parts[0][:, :, :1], *parts[neighbors]], dim=2) for parts in (keys, values))
            blocks.append((self._compute_weights(query @ key.mT, is_masked) @ value).transpose(1, 2))
        return blocks

    def _attend_globally(self, states: Tensor, is_padding: Tensor) -> Tensor:
        """With one query, it is cheaper to project it and its result than every key and value."""
        head_shape = (self.num_heads, self.head_dim)
        query = self.query_global(states[:, 0]).unflatten(-1, head_shape) * self.head_dim**-0.5  # [b, h, d]
        projected_query = torch.einsum("bhd,hde->bhe", query, self.key_global.weight.unflatten(0, head_shape))
        offsets = (query * self.key_global.bias.view(head_shape)).sum(-1, keepdim=True)
        weights = self._compute_weights((projected_query @ states.mT).add_(offsets), is_padding[:, None])  # [b, h, t]
        result = torch.einsum("bhe,hde->bhd", weights @ states, self.value_global.weight.unflatten(0, head_shape))
        bias = weights.sum(-1, keepdim=True) * self.value_global.bias.view(head_shape)  # dropout moves the sum
        return (result + bias).to(result.dtype)[:, None]


class WindowLongformer(LongformerModel):
    """Accepts any length without padding to the window, and builds no token-by-token mask."""

    def __init__(self, config: LongformerConfig) -> None:
        super().__init__(config)
        for index, layer in enumerate(self.encoder.layer):
            layer.attention.self = WindowSelfAttention(config, index)
        use_fast_dropout(self)

    @classmethod
    def from_stock(cls, stock: LongformerModel) -> Self:
        """Return an encoder with a copy of the weights of `stock`."""
        encoder = cls(stock.config)
        encoder.load_state_dict(stock.state_dict())
        return encoder.train(stock.training)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> BaseModelOutputWithPooling:
        states = self.embeddings(input_ids)
        for layer in self.encoder.layer:
            states = layer(states, is_index_masked=attention_mask == 0)[0]
        pooled = None if self.pooler is None else self.pooler(states)
        return BaseModelOutputWithPooling(last_hidden_state=states, pooler_output=pooled)
