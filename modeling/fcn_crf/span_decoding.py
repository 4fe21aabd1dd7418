"""Compiled kernels that compute the probabilities of whole spans from the CRF's marginals.

`marginals` and `weighted_beta` are those of `FastCRF.compute_marginals`. `potentials` is exp(transitions).
"""

import numba
import numpy as np

from ..runtime.jit import compile_kernel
from .tags import BEGIN, END, MIDDLE, OUTSIDE, SINGLE, TAGS_PER_TYPE


@numba.njit(inline="always")
def _compute_end_probability(
    weighted_beta: np.ndarray, potentials: np.ndarray, t: int, previous_tag: int, type_offset: int
) -> float:
    """Return P(y[t] is E | y[t - 1] = previous_tag), for a B or M tag. The only alternative is M."""
    end_weight = np.float64(potentials[previous_tag, type_offset + END]) * weighted_beta[t, type_offset + END]
    middle_weight = np.float64(potentials[previous_tag, type_offset + MIDDLE]) * weighted_beta[t, type_offset + MIDDLE]
    return end_weight / (end_weight + middle_weight + 1e-300)


@compile_kernel
def find_probable_spans(
    marginals: np.ndarray, weighted_beta: np.ndarray, potentials: np.ndarray, min_probability: float
) -> np.ndarray:
    """Return every span [m, 3] whose probability reaches `min_probability`, sorted by start. Spans may overlap."""
    fields: list[int] = []
    for start in range(len(marginals)):
        if marginals[start, OUTSIDE] > 1 - min_probability:
            continue
        for type_index in range(marginals.shape[1] // TAGS_PER_TYPE):
            type_offset = TAGS_PER_TYPE * type_index
            if marginals[start, type_offset + SINGLE] >= min_probability:
                fields.extend((start, start + 1, type_index))
            tag = type_offset + BEGIN
            open_probability = np.float64(marginals[start, tag])
            for t in range(start + 1, len(marginals)):  # no span stays open past a sequence's last row
                if open_probability < min_probability:
                    break
                probability = open_probability * _compute_end_probability(
                    weighted_beta, potentials, t, tag, type_offset
                )
                if probability >= min_probability:
                    fields.extend((start, t + 1, type_index))
                open_probability, tag = open_probability - probability, type_offset + MIDDLE
    return np.array(fields, np.int64).reshape(-1, 3)


@compile_kernel
def compute_span_probabilities(
    spans: np.ndarray, marginals: np.ndarray, weighted_beta: np.ndarray, potentials: np.ndarray
) -> np.ndarray:
    """Return the probability [m] that each of `spans` [m, 3] is exactly one entity of its type."""
    probabilities = np.empty(len(spans))
    for index in range(len(spans)):
        start, end, type_offset = spans[index, 0], spans[index, 1], TAGS_PER_TYPE * spans[index, 2]
        tag = type_offset + (SINGLE if end - start == 1 else BEGIN)
        probability = np.float64(marginals[start, tag])
        for t in range(start + 1, end):
            end_probability = _compute_end_probability(weighted_beta, potentials, t, tag, type_offset)
            probability *= end_probability if t == end - 1 else 1 - end_probability
            tag = type_offset + MIDDLE
        probabilities[index] = probability
    return probabilities
