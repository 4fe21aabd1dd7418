"""TransICD (Biswas, Pham and Zhang 2021): two transformer layers on word vectors, label attention, LDAM loss.

Attention weights have no dropout here: with it a CPU leaves the fast attention kernel.
Shapes: b notes of t words, d word size, L codes.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from .label_attention import LabelAttention

_MARGIN_SCALE = 3


def compute_position_embeddings(length: int, size: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, size, 2) / size)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class TransIcd(nn.Module):
    word_size = 128
    max_words = 2500
    margins: Tensor
    positions: Tensor

    def __init__(self, training_counts: dict[str, int]) -> None:
        super().__init__()
        size, counts = self.word_size, torch.tensor(list(training_counts.values()))
        self.register_buffer("margins", _MARGIN_SCALE / counts.clamp(min=1) ** 0.25)
        self.register_buffer("positions", compute_position_embeddings(self.max_words, size))
        self.dropout = nn.Dropout(0.1)
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(size, 8, 4 * size, batch_first=True) for _ in range(2))
        for module in self.layers.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
        self.codes = LabelAttention(size, 2 * size, len(counts))

    def forward(self, words: Tensor, mask: Tensor, labels: Tensor | None) -> tuple[Tensor | None, Tensor]:
        states = self.dropout(words * self.word_size**0.5 + self.positions[: mask.shape[1]])  # [b, t, d]
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=~mask)
        logits = self.codes(states, mask)  # [b, L]
        if labels is None:
            return None, logits
        # A rarer code must win by a wider margin.
        return binary_cross_entropy_with_logits(logits - labels * self.margins, labels), logits
