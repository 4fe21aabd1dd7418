"""The CRF's recursions, compiled for the CPU. `sequence_offsets` [p + 1] splits rows [n, k] into p sequences."""

import numba
import numpy as np

from .runtime.jit import compile_kernel


@numba.njit(inline="always")
def _multiply_row(rows: np.ndarray, t: int, matrix: np.ndarray, out: np.ndarray) -> None:
    """Compute out = rows[t] @ matrix, unrolled by four: k must be a multiple of four."""
    for j in range(len(out)):
        out[j] = 0
    for i in range(0, len(out), 4):
        a, b, c, d = rows[t, i], rows[t, i + 1], rows[t, i + 2], rows[t, i + 3]
        for j in range(len(out)):
            out[j] += a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]


@compile_kernel
def run_forward_backward(
    potentials: np.ndarray, transitions: np.ndarray, transposed: np.ndarray, sequence_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Run the rescaled forward-backward algorithm on exponentiated scores.

    Args:
        potentials: Exponentiated emissions [n, k]. Overwritten with potentials * beta / scale.
        transitions: Exponentiated transitions [k, k].
        transposed: A contiguous copy of `transitions.T`.
        sequence_offsets: The first row of each sequence, then n.

    Returns:
        Alpha [n, k], the marginals [n, k], each row's scale [n], and each tag's maximum of beta / scale [k].
    """
    tag_count, real = potentials.shape[1], potentials.dtype.type
    alpha, marginals = np.empty(potentials.shape, real), np.empty(potentials.shape, real)
    scales = np.empty(len(potentials), real)
    sums, max_odds = np.empty(tag_count, real), np.zeros(tag_count, real)
    for sequence in range(len(sequence_offsets) - 1):
        start, end = sequence_offsets[sequence], sequence_offsets[sequence + 1]
        sums[:] = 1
        for t in range(start, end):
            scale = real(0)
            for j in range(tag_count):
                sums[j] *= potentials[t, j]
                scale += sums[j]
            scales[t], inverse = scale, real(1) / scale
            for j in range(tag_count):
                alpha[t, j] = sums[j] * inverse
            _multiply_row(alpha, t, transitions, sums)
        sums[:] = 1
        for t in range(end - 1, start - 1, -1):
            inverse = real(1) / scales[t]
            for j in range(tag_count):
                marginals[t, j] = alpha[t, j] * sums[j]
                potentials[t, j] *= sums[j] * inverse
                max_odds[j] = max(max_odds[j], sums[j] * inverse)
            _multiply_row(potentials, t, transposed, sums)
    return alpha, marginals, scales, max_odds


@compile_kernel
def run_viterbi(
    scores: np.ndarray, transitions: np.ndarray, max_gains: np.ndarray, sequence_offsets: np.ndarray
) -> np.ndarray:
    """Return the tags [n] of the best paths, with exact pruning. `scores` is overwritten.

    `max_gains[m, i]` is the most that tag i can gain on tag m in one transition. A tag that trails the best tag m
    by more cannot be on the best path.
    """
    tag_count = scores.shape[1]
    path = np.empty(len(scores), np.int64)
    best_incoming, candidates = np.empty(tag_count, np.float32), np.empty(scores.shape, np.int16)
    candidate_counts = np.empty(len(scores), np.int64)
    for sequence in range(len(sequence_offsets) - 1):
        first, last = sequence_offsets[sequence], sequence_offsets[sequence + 1] - 1
        for t in range(first, last + 1):
            best_tag, best_score = 0, scores[t, 0]
            for i in range(tag_count):
                if scores[t, i] > best_score:
                    best_tag, best_score = i, scores[t, i]
            path[t] = best_tag
            if t == last:
                break
            count = 0
            for i in range(tag_count):
                candidates[t, count] = i
                count += scores[t, i] + max_gains[best_tag, i] > best_score
            candidate_counts[t] = count
            for j in range(tag_count):
                best_incoming[j] = transitions[best_tag, j]
            for i in candidates[t, :count]:
                relative_score = scores[t, i] - best_score
                for j in range(tag_count):
                    best_incoming[j] = max(best_incoming[j], relative_score + transitions[i, j])
            for j in range(tag_count):
                scores[t + 1, j] += best_incoming[j]
        # Back pointers are recomputed: without them the loop above vectorizes, and only one per row is needed.
        for t in range(last - 1, first - 1, -1):
            best_score = scores[t, path[t]] + transitions[path[t], path[t + 1]]
            for i in candidates[t, : candidate_counts[t]]:
                if scores[t, i] + transitions[i, path[t + 1]] > best_score:
                    path[t], best_score = i, scores[t, i] + transitions[i, path[t + 1]]
    return path
