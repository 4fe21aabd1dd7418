"""The CRF's recursions in plain torch operations, which keep a GPU's work on the device.

Rows are reordered as in a `PackedSequence`: step by step, longest sequence first. A step is then one contiguous
slice without padding, and costs a few kernel launches for the whole batch.

Shapes: n rows in p sequences, k tags.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# Added to each sum of probabilities, so that its logarithm is finite. The results are exact unless a forbidden
# transition would gain more than about 690 nats.
MIN_PROBABILITY = 1e-300


class Posterior(NamedTuple):
    """P(y[t - 1] = i, y[t] = j) = alpha[t - 1, i] * transition_potentials[i, j] * weighted_beta[t, j]."""

    log_partition: Tensor  # [p]
    marginals: Tensor  # [n, k]
    alpha: Tensor  # [n, k]
    transition_potentials: Tensor  # [k, k]
    weighted_beta: Tensor  # [n, k]


def get_sequence_ids(sequence_offsets: np.ndarray) -> np.ndarray:
    """Return the index of each row's sequence: [n]."""
    return np.repeat(np.arange(len(sequence_offsets) - 1), np.diff(sequence_offsets))


def _order_by_step(sequence_offsets: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Return the rows in step order, left to right and right to left [2, n], and each step's row count."""
    lengths, sequence_ids = np.diff(sequence_offsets), get_sequence_ids(sequence_offsets)
    steps = np.arange(len(sequence_ids)) - sequence_offsets[sequence_ids]
    forward_rows = np.lexsort((-lengths[sequence_ids], steps))
    backward_rows = (sequence_offsets[sequence_ids + 1] - 1 - steps)[forward_rows]
    return np.stack([forward_rows, backward_rows]), np.bincount(steps).tolist()


def scan_forward_backward(scores: Tensor, transitions: Tensor, sequence_offsets: np.ndarray) -> Posterior:
    """Run the forward-backward algorithm in fp64, with both directions in one batch."""
    order, step_sizes = _order_by_step(sequence_offsets)
    rows = torch.as_tensor(order, device=scores.device)
    scores, max_transition = scores.double(), transitions.max().double()
    potentials = (transitions.double() - max_transition).exp()
    directed_potentials, floor = torch.stack([potentials, potentials.T]), scores.new_full((1,), MIN_PROBABILITY)

    ordered_messages = scores[rows]  # [2, n, k] becomes each row's score plus its incoming message
    steps = ordered_messages.split(step_sizes, dim=1)
    for previous, current in pairwise(steps):
        current += torch.baddbmm(floor, previous[:, : current.shape[1]].softmax(2), directed_potentials).log_()
    log_alpha, log_beta = torch.empty_like(ordered_messages).scatter_(
        1, rows[:, :, None].expand_as(ordered_messages), ordered_messages
    )

    sequence_ids = torch.as_tensor(get_sequence_ids(sequence_offsets), device=scores.device)
    log_scales = log_alpha.logsumexp(1) + max_transition
    log_partition = scores.new_zeros(len(sequence_offsets) - 1).index_add_(0, sequence_ids, log_scales)
    log_marginals = log_alpha + (log_beta - scores)  # both messages include the row's score
    weighted_beta = (log_beta - log_marginals.logsumexp(1, keepdim=True)).exp()
    return Posterior(
        (log_partition - max_transition).float(),
        log_marginals.softmax(1),
        log_alpha.softmax(1),
        potentials,
        weighted_beta,
    )


def scan_viterbi(scores: Tensor, transitions: Tensor, sequence_offsets: np.ndarray) -> Tensor:
    """Return the tags [n] of the best paths."""
    order, step_sizes = _order_by_step(sequence_offsets)
    rows = torch.as_tensor(order[0], device=scores.device)
    path_scores = scores[rows].double()
    steps, back_pointers = path_scores.split(step_sizes), []
    for previous, current in pairwise(steps):
        best_scores, best_tags = (previous[: len(current), :, None] + transitions).max(1)
        current += best_scores
        back_pointers.append(best_tags)

    ordered_tags = path_scores.argmax(1, keepdim=True)  # final only in each sequence's last row
    tag_steps = ordered_tags.split(step_sizes)
    for step, pointers in reversed(list(enumerate(back_pointers))):
        torch.gather(pointers, 1, tag_steps[step + 1], out=tag_steps[step][: len(pointers)])
    return torch.empty_like(rows).index_copy_(0, rows, ordered_tags[:, 0])
