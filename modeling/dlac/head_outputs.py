"""What every scorer of the network returns. Shapes: b notes, L scored codes, k evidence spans."""

from typing import NamedTuple

from torch import Tensor

_MAX_CELLS_PER_BLOCK = 1 << 23


class HeadOutput(NamedTuple):
    logits: Tensor  # [b, L]
    evidence_spans: Tensor  # [b, L, k, 2] character offsets
    attributions: Tensor  # [b, L, k] the support of each span
    pooling_logits: Tensor  # [b, L, ...] what the head needs to merge the segments of a long note
    auxiliary_logits: Tensor | None = None  # [b, L] of a part of the head that has a loss of its own


def compute_block_size(token_count: int) -> int:
    """Return how many codes to score at a time, so that their code-by-token matrix stays small."""
    return max(_MAX_CELLS_PER_BLOCK // token_count, 1)


def select_top_evidence(values: Tensor, spans: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the `count` largest of each code's `[segments, L, k]` values over all segments, with their spans."""
    top_values, indices = values.transpose(0, 1).flatten(1).topk(count)
    return top_values[None], spans.transpose(0, 1).flatten(1, 2).take_along_dim(indices[..., None], 1)[None]
