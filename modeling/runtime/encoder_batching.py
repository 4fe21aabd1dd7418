"""Runs a pretrained encoder over many token sequences, in batches of equal width.

`batch_sequences` belongs to a model's processor and `run_encoder` to its network.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

# oneDNN compiles and keeps a kernel for each shape, so widths are rounded up to a multiple of this.
WIDTH_STEP = 8
CPU_TOKENS_PER_BATCH = 2048  # the activations stay in the processor's cache
GPU_TOKENS_PER_BATCH = 32_768


class EncoderBatches(TypedDict):
    input_ids: list[Tensor]  # each [sequences, width]
    attention_mask: list[Tensor]
    token_indices: Tensor  # of each returned token, in all the batches flattened and concatenated


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenation of every `range(start, start + size)`, and each element's range index."""
    range_indices = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(range_indices)) + (starts - (sizes.cumsum() - sizes))[range_indices], range_indices


def batch_sequences(
    sequences: Sequence[Sequence[int] | np.ndarray],
    *,
    pad_token_id: int,
    max_width: int,
    device_type: str = "cpu",
    output_ranges: np.ndarray | None = None,
) -> EncoderBatches:
    """Pad token sequences and group them into batches.

    On a CPU a sequence's padding depends on its own length alone, so its states do not depend on its batch.

    Args:
        sequences: Token ids, special tokens included. At least one; none is longer than `max_width`.
        pad_token_id: The id to pad with.
        max_width: The longest input that the encoder accepts.
        device_type: The encoder's device type. An accelerator gets fewer, larger batches.
        output_ranges: `[sequences, 2]`, the half-open range of tokens to return from each. Default: all.

    Returns:
        The input of `run_encoder`, on the CPU.
    """
    lengths = np.array([len(sequence) for sequence in sequences])
    is_cpu = device_type == "cpu"
    width_step = WIDTH_STEP if is_cpu else 8 * WIDTH_STEP
    widths = np.minimum(lengths + -lengths % width_step, max_width).clip(1)
    # Attention takes another kernel when nothing is masked, so unpadded sequences are batched apart.
    shape_keys = 2 * widths + (is_cpu & (lengths < widths))
    batches: EncoderBatches = {"input_ids": [], "attention_mask": [], "token_indices": torch.empty(0)}
    row_offsets, offset = np.zeros_like(lengths), 0
    for shape_key in np.unique(shape_keys).tolist():
        rows, width = np.flatnonzero(shape_keys == shape_key), shape_key // 2
        mask = np.arange(width) < lengths[rows, None]
        input_ids = np.full(mask.shape, pad_token_id, dtype=np.int64)
        input_ids[mask] = np.concatenate([sequences[row] for row in rows.tolist()])
        rows_per_batch = max((CPU_TOKENS_PER_BATCH if is_cpu else GPU_TOKENS_PER_BATCH) // width, 1)
        batches["input_ids"] += torch.from_numpy(input_ids).split(rows_per_batch)
        batches["attention_mask"] += torch.from_numpy(mask).long().split(rows_per_batch)
        row_offsets[rows] = offset + width * np.arange(len(rows))
        offset += mask.size
    starts, ends = (0, lengths) if output_ranges is None else output_ranges.T
    batches["token_indices"] = torch.from_numpy(concatenate_ranges(row_offsets + starts, ends - starts)[0])
    return batches


def run_encoder(encoder: nn.Module, batches: EncoderBatches) -> Tensor:
    """Return `[tokens, hidden_size]`: the states of the sequences' tokens, concatenated in their original order.

    Args:
        encoder: A transformers encoder.
        batches: The result of `batch_sequences`, on the encoder's device.
    """
    hidden_states = [
        encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state.flatten(0, 1)
        for input_ids, attention_mask in zip(batches["input_ids"], batches["attention_mask"], strict=True)
    ]
    return torch.cat(hidden_states).index_select(0, batches["token_indices"])
