"""Scores the candidates of a code table. A code's logit is a soft maximum over its mentions.

Shapes: m mentions, f features, p pairs of a note and a code.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .table_features import FEATURES

SHARPNESS = 2.0
HIDDEN_SIZE = 48


class TableScores(NamedTuple):
    logits: Tensor  # [p]
    principal_logits: Tensor  # [p]
    attributions: Tensor  # [m] each mention's fraction of its pair's soft maximum


class TableHead(nn.Module):
    """All weights but `code_bias` are shared by every code, so a description is enough to score a code."""

    def __init__(self, node_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(len(FEATURES), 2)
        self.interactions = nn.Sequential(nn.Linear(len(FEATURES), HIDDEN_SIZE), nn.GELU(), nn.Linear(HIDDEN_SIZE, 1))
        self.code_bias = nn.Parameter(torch.zeros(node_count))

    def forward(self, features: Tensor, pair_indices: Tensor, pair_nodes: Tensor) -> TableScores:
        """`pair_indices` [m] gives each mention's pair, and `pair_nodes` [p] each pair's leaf, or -1."""
        features = features.to(self.code_bias.dtype)
        values = SHARPNESS * (self.linear(features) + pad(self.interactions(features), (0, 1))).float()  # [m, 2]
        rows = pair_indices[:, None].expand(-1, 2)
        maxima = values.new_zeros(pair_nodes.shape[0], 2).scatter_reduce(
            0, rows, values.detach(), "amax", include_self=False
        )
        weights = (values - maxima[pair_indices]).exp()
        totals = torch.zeros_like(maxima).index_add(0, pair_indices, weights)
        logits = (maxima + totals.log()) / SHARPNESS
        return TableScores(
            logits[:, 0] + self.code_bias[pair_nodes] * (pair_nodes >= 0),
            logits[:, 1],
            weights[:, 0] / totals[pair_indices, 0],
        )
