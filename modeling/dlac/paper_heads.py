"""The heads of Feucht et al. 2021: description-based label attention, and its baseline, LRC.

Shapes: b notes, n tokens of all of them, t padded tokens of one, d hidden size, L codes, k evidence spans.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...configuration.configuration_dlac import DlacConfig
from .head_outputs import HeadOutput, compute_block_size, select_top_evidence
from .label_index import LabelTensors
from .network_inputs import NetworkInputs

_EVIDENCE_COUNT = 8
_MASK_VALUE = -1e30


class LrcHead(nn.Module):
    """A linear layer on the mean of the tokens: label attention that is uniform."""

    def __init__(self, config: DlacConfig) -> None:
        super().__init__()
        self.config = config
        self.output = nn.Linear(config.encoder_width, config.head_label_count)

    def compute_attention_scores(self, states: Tensor, block_size: int) -> Iterable[Tensor]:
        """Return `[b, codes or 1, t]` for each block of codes, from `[b, t, d]` states."""
        return [states.new_zeros(len(states), 1, states.shape[1]) for _ in self.output.bias.split(block_size)]

    def forward(self, hidden_states: Tensor, inputs: NetworkInputs, labels: LabelTensors) -> HeadOutput:
        positions = inputs["padded_positions"]
        states = pad(hidden_states.to(self.output.weight.dtype), (0, 0, 0, 1))[positions]  # [b, t, d]
        is_padding = (positions == len(hidden_states))[:, None]
        block_size = compute_block_size(positions.numel())
        blocks = []
        scores_by_block = self.compute_attention_scores(states, block_size)
        for scores, weights in zip(scores_by_block, self.output.weight.split(block_size), strict=True):
            attention, log_mass = self._normalize(scores.float().masked_fill(is_padding, _MASK_VALUE), inputs)
            contributions = attention * (weights @ states.mT)  # [b, L, t]
            attributions, indices = contributions.detach().topk(_EVIDENCE_COUNT)
            blocks.append((contributions.sum(2), attributions, indices, log_mass.expand(-1, len(weights))))
        logits, attributions, indices, log_mass = (torch.cat(parts, 1) for parts in zip(*blocks, strict=True))
        spans = inputs["token_spans"][positions[:, None].take_along_dim(indices, 2)]
        return HeadOutput(logits + self.output.bias, spans, attributions, log_mass)

    def _normalize(self, scores: Tensor, inputs: NetworkInputs) -> tuple[Tensor, Tensor]:
        """Return the attention, and the log of the note's weight beside other segments of the same text."""
        if not self.config.average_chunks:
            return scores.softmax(2), scores.detach().logsumexp(2)
        chunks = inputs["chunk_indices"][:, None].expand_as(scores)
        maxima = torch.full_like(scores, _MASK_VALUE).scatter_reduce(2, chunks, scores.detach(), "amax")
        weights = (scores - maxima.gather(2, chunks)).exp()
        sums = torch.zeros_like(weights).scatter_add(2, chunks, weights).gather(2, chunks)
        chunk_counts = chunks[..., -1:] + 1
        return weights / sums / chunk_counts, chunk_counts[..., 0].log()

    def merge_segments(self, segments: HeadOutput) -> HeadOutput:
        """Return the output of one note from those of its segments, which are the rows of `segments`."""
        weights = segments.pooling_logits.softmax(0)
        attributions = weights[..., None] * segments.attributions
        attributions, spans = select_top_evidence(attributions, segments.evidence_spans, _EVIDENCE_COUNT)
        log_mass = segments.pooling_logits.logsumexp(0, keepdim=True)
        return HeadOutput((weights * segments.logits).sum(0, keepdim=True), spans, attributions, log_mass)


class PaperHead(LrcHead):
    """A = softmax over tokens (E U Dᵀ / √600). D starts from word2vec vectors of the descriptions."""

    def __init__(self, config: DlacConfig) -> None:
        super().__init__(config)
        self.dropout = nn.Dropout(config.dropout)
        self.projection = nn.Linear(config.encoder_width, config.description_size)
        self.descriptions = nn.Embedding(config.head_label_count, config.description_size)

    def compute_attention_scores(self, states: Tensor, block_size: int) -> Iterable[Tensor]:
        keys = self.dropout(self.projection(states)).mT / self.config.description_size**0.5
        return (queries @ keys for queries in self.descriptions.weight.split(block_size))
