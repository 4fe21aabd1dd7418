"""Splits notes of any length into chunks that the encoder accepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...configuration.configuration_dlac import DlacConfig
from ..runtime.encoder_batching import WIDTH_STEP, EncoderBatches, batch_sequences


@dataclass(frozen=True)
class ChunkPlan:
    """Chunks of one size. Where two overlap, each token is taken from the one in which it is more central."""

    size: int
    starts: list[int]
    boundaries: list[int]  # chunk i gives the tokens from boundaries[i] to boundaries[i + 1]


def plan_chunks(token_count: int, config: DlacConfig) -> ChunkPlan:
    """Return the fewest equal chunks that cover `token_count` tokens with at least `config.chunk_overlap`."""
    capacity, overlap = config.chunk_length - config.special_token_count, config.chunk_overlap
    if token_count <= capacity:
        return ChunkPlan(token_count, [0], [0, token_count])
    chunk_count = -((overlap - token_count) // (capacity - overlap))
    size = -(-(token_count + (chunk_count - 1) * overlap) // chunk_count)
    # More overlap fills the batch's width, which would otherwise be padding.
    size = min(size + -(size + config.special_token_count) % WIDTH_STEP, capacity)
    starts = [(token_count - size) * index // (chunk_count - 1) for index in range(chunk_count)]
    midpoints = [(left + size + right) // 2 for left, right in pairwise(starts)]
    return ChunkPlan(size, starts, [0, *midpoints, token_count])


def batch_chunks(notes: Sequence[np.ndarray], config: DlacConfig, device_type: str) -> EncoderBatches:
    """Return the encoder input that gives one hidden state for each token of `notes`, in order.

    Args:
        notes: Token ids, without special tokens.
        config: Holds the chunk length, the overlap and the special tokens.
        device_type: The encoder's device type.
    """
    chunks, output_ranges = [], []
    for note in notes:
        plan, token_ids = plan_chunks(len(note), config), note.tolist()
        for start, (first, end) in zip(plan.starts, pairwise(plan.boundaries), strict=True):
            chunks.append(config.prefix_ids + token_ids[start : start + plan.size] + config.suffix_ids)
            output_ranges.append((first - start, end - start))
    return batch_sequences(
        chunks,
        pad_token_id=config.encoder_config.pad_token_id or 0,
        max_width=config.chunk_length,
        device_type=device_type,
        output_ranges=np.array(output_ranges) + len(config.prefix_ids),
    )
