"""pytorch-crf's CRF, extended with constraints, marginals, partial labels and packed sequences.

The recursions run as compiled kernels on the CPU, and as batched torch operations on a CUDA device.

Shapes: b padded sequences of t steps, k tags. Packed, `sequence_offsets` [p + 1] splits n rows into p sequences.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .crf_scans import Posterior, get_sequence_ids, scan_forward_backward, scan_viterbi
from .fcn_crf.tags import IGNORE_INDEX, TAGS_PER_TYPE, get_allowed_transitions

try:
    from torchcrf import CRF
except ImportError as error:  # transformers would advise torchcrf, which is another distribution
    raise ImportError("The tagger needs two more packages: pip install pytorch-crf numba") from error

MASK_VALUE = -1e9
SCAN_DEVICE_TYPES = ("cuda",)  # the scans need fp64, so any other accelerator uses the CPU kernels
# Above these odds, a path that underflowed to zero could have changed the result.
MAX_SAFE_ODDS = {torch.float32: 1e24, torch.float64: 1e280}


def _pad_tags(scores: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    """Return copies with masked tags appended, up to a multiple of the SIMD width."""
    padding = -len(transitions) % (8 if len(transitions) < 32 else 32)
    return (
        F.pad(scores, (0, padding), value=MASK_VALUE).contiguous(),
        F.pad(transitions, (0, padding, 0, padding), value=MASK_VALUE).contiguous(),
    )


def _run_compiled_forward_backward(
    scores: Tensor, transitions: Tensor, sequence_offsets: np.ndarray
) -> Posterior | None:
    """Return the posterior over padded tags, or None if the scores exceed the range of the rescaled algorithm."""
    from .crf_kernels import run_forward_backward  # numba is slow to import

    for dtype, max_safe_odds in MAX_SAFE_ODDS.items():
        padded_scores, padded_transitions = _pad_tags(scores.to(dtype), transitions.to(dtype))
        row_maxima, max_transition = padded_scores.amax(1, keepdim=True), padded_transitions.max().item()
        weighted_beta = padded_scores.sub_(row_maxima).numpy()
        np.exp(weighted_beta, out=weighted_beta)  # on AMD, torch.exp takes over twice as long
        potentials = padded_transitions.sub_(max_transition).exp_().numpy()
        alpha, marginals, scales, odds = run_forward_backward(
            weighted_beta, potentials, potentials.T.copy(), sequence_offsets
        )
        if scales.min() > 1 / max_safe_odds and odds.max() < max_safe_odds:
            log_scales = np.log(scales, dtype=np.float64) + row_maxima.numpy()[:, 0] + max_transition
            log_partition = (np.add.reduceat(log_scales, sequence_offsets[:-1]) - max_transition).astype(np.float32)
            return Posterior(*map(torch.from_numpy, (log_partition, marginals, alpha, potentials, weighted_beta)))
    return None


@torch.no_grad()
def _compute_posterior(scores: Tensor, transitions: Tensor, sequence_offsets: np.ndarray) -> Posterior:
    if scores.device.type in SCAN_DEVICE_TYPES:
        return scan_forward_backward(scores, transitions, sequence_offsets)
    posterior = _run_compiled_forward_backward(scores, transitions, sequence_offsets)
    return posterior or scan_forward_backward(scores, transitions, sequence_offsets)


class _LogPartition(torch.autograd.Function):
    """Its gradient is the expected count of each tag and transition, so autograd records no recursion."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, transitions: Tensor, sequence_offsets: np.ndarray) -> Tensor:
        ctx.posterior = _compute_posterior(scores, transitions, sequence_offsets)
        ctx.sequence_offsets, ctx.tag_count = sequence_offsets, len(transitions)
        return ctx.posterior.log_partition.clone()

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        posterior, offsets, k = ctx.posterior, ctx.sequence_offsets, ctx.tag_count
        row_gradient = gradient[get_sequence_ids(offsets), None]
        score_gradient = posterior.marginals[:, :k] * row_gradient
        row_gradient[offsets[:-1]] = 0  # no transition leads into a sequence's first row
        pair_counts = posterior.alpha[:-1].T @ (posterior.weighted_beta * row_gradient)[1:]
        return score_gradient.float(), (pair_counts * posterior.transition_potentials)[:k, :k].float(), None


def _compute_path_scores(scores: Tensor, transitions: Tensor, tags: Tensor, sequence_offsets: np.ndarray) -> Tensor:
    sequence_ids, first_rows = (
        torch.as_tensor(indices, device=scores.device)
        for indices in (get_sequence_ids(sequence_offsets), sequence_offsets[:-1])
    )
    transition_scores = transitions.flatten().index_select(0, tags.roll(1) * len(transitions) + tags)
    row_scores = scores.gather(1, tags[:, None])[:, 0] + transition_scores.index_fill(0, first_rows, 0)
    return scores.new_zeros(len(first_rows)).index_add(0, sequence_ids, row_scores)


class FastCRF(CRF):
    """A drop-in for `torchcrf.CRF` that computes in fp32, and skips masked steps and tags of -100 anywhere.

    Args:
        num_tags: Number of tags.
        batch_first: Whether padded inputs are [b, t] rather than [t, b].
        constrained: Whether the tags are those of tags.py. A malformed sequence then has probability 0.

    Raises:
        ValueError: If `constrained` and `num_tags` is not 1 plus 4 per entity type.
    """

    def __init__(self, num_tags: int, batch_first: bool = False, *, constrained: bool = False) -> None:
        if constrained and num_tags % TAGS_PER_TYPE != 1:
            raise ValueError(f"num_tags must be 1 + 4 * (number of types) if constrained, got {num_tags}.")
        super().__init__(num_tags, batch_first)
        self.constraints = get_allowed_transitions(num_tags // TAGS_PER_TYPE) if constrained else None

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum") -> Tensor:
        """Return the log likelihood of padded `tags`, as `torchcrf.CRF` does."""
        self._validate(emissions, tags=tags)
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise ValueError(f"reduction must be none, sum, mean or token_mean, got {reduction!r}.")
        mask = tags != IGNORE_INDEX if mask is None else mask.bool() & (tags != IGNORE_INDEX)
        offsets, (emissions, tags) = self._pack(mask, emissions, tags)
        likelihood = emissions.new_zeros(len(offsets) - 1, dtype=torch.float32)
        likelihood[np.flatnonzero(np.diff(offsets))] = self.compute_log_likelihood(emissions, tags, np.unique(offsets))
        if reduction == "none":
            return likelihood
        return likelihood.sum() / {"sum": 1, "mean": len(likelihood), "token_mean": max(len(tags), 1)}[reduction]

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Return the best tags of each padded sequence, as `torchcrf.CRF` does."""
        self._validate(emissions)
        mask = torch.ones_like(emissions[..., 0], dtype=torch.bool) if mask is None else mask.bool()
        offsets, (emissions,) = self._pack(mask, emissions)
        path = self.find_best_path(emissions, np.unique(offsets)).tolist() if len(emissions) else []
        return [path[start:end] for start, end in pairwise(offsets.tolist())]

    def compute_log_likelihood(
        self, emissions: Tensor, tags: Tensor, sequence_offsets: np.ndarray, allowed_tags: np.ndarray | None = None
    ) -> Tensor:
        """Return the log likelihood [p] of packed sequences.

        Args:
            emissions: Tag scores [n, k].
            tags: The gold tags [n].
            sequence_offsets: The first row of each sequence, then n. No sequence may be empty.
            allowed_tags: For partial labels, a mask [n, k] that includes `tags`. The likelihood is then that of
                all the paths within the mask (Tsuboi et al. 2008).
        """
        if not len(emissions):
            return emissions.float().sum(1)
        scores, transitions = self._get_scores(emissions, sequence_offsets)
        gold_scores = _compute_path_scores(scores, transitions, tags.to(scores.device), sequence_offsets)
        if allowed_tags is not None:
            lengths = np.diff(sequence_offsets)
            is_partial = np.add.reduceat(np.count_nonzero(allowed_tags, axis=1), sequence_offsets[:-1]) > lengths
            if is_partial.any():
                rows = np.flatnonzero(np.repeat(is_partial, lengths))
                mask = torch.as_tensor(allowed_tags[rows], device=scores.device)
                gold_scores[np.flatnonzero(is_partial)] = _LogPartition.apply(
                    scores[rows].where(mask, MASK_VALUE), transitions, np.append(0, lengths[is_partial].cumsum())
                )
        return (gold_scores - _LogPartition.apply(scores, transitions, sequence_offsets)).to(emissions.device)

    @torch.no_grad()
    def compute_marginals(self, emissions: Tensor, sequence_offsets: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the marginals [n, k] and `weighted_beta` [n, k] of packed sequences.

        P(y[t] = j | y[t - 1] = i) is proportional to exp(transitions[i, j]) * weighted_beta[t, j].
        """
        posterior = _compute_posterior(*self._get_scores(emissions, sequence_offsets), sequence_offsets)
        return posterior.marginals[:, : self.num_tags].float(), posterior.weighted_beta[:, : self.num_tags]

    @torch.no_grad()
    def find_best_path(self, emissions: Tensor, sequence_offsets: np.ndarray) -> Tensor:
        """Return the most probable tags [n] of packed sequences."""
        from .crf_kernels import run_viterbi

        scores, transitions = self._get_scores(emissions, sequence_offsets)
        if scores.device.type in SCAN_DEVICE_TYPES:
            return scan_viterbi(scores, transitions, sequence_offsets)
        scores, transitions = _pad_tags(scores, transitions)
        max_gains = (transitions - transitions[:, None]).amax(2)
        return torch.from_numpy(run_viterbi(scores.numpy(), transitions.numpy(), max_gains.numpy(), sequence_offsets))

    def _pack(self, mask: Tensor, *padded: Tensor) -> tuple[np.ndarray, list[Tensor]]:
        """Return the sequence offsets, those of empty sequences included, and each tensor's unmasked rows."""
        if not self.batch_first:
            mask, padded = mask.T, tuple(tensor.transpose(0, 1) for tensor in padded)
        offsets = np.concatenate([[0], mask.sum(1).cumsum(0).cpu().numpy()])
        rows = mask.flatten().nonzero()[:, 0]
        flat = [tensor.flatten(0, 1) for tensor in padded]
        return offsets, flat if len(rows) == mask.numel() else [tensor.index_select(0, rows) for tensor in flat]

    def _get_scores(self, emissions: Tensor, sequence_offsets: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the emissions with the start and end scores added, and the constrained transitions, in fp32."""
        device = emissions.device if emissions.device.type in SCAN_DEVICE_TYPES else torch.device("cpu")
        weights = [
            weight.to(device, torch.float32)
            for weight in (self.start_transitions, self.transitions, self.end_transitions)
        ]
        if self.constraints is not None:
            masks = (torch.as_tensor(mask, device=device) for mask in self.constraints)
            weights = [weight.where(mask, MASK_VALUE) for weight, mask in zip(weights, masks, strict=True)]
        start, transitions, end = weights
        edge_rows = torch.as_tensor(np.concatenate([sequence_offsets[:-1], sequence_offsets[1:] - 1]), device=device)
        edge_scores = torch.stack([start, end]).repeat_interleave(len(sequence_offsets) - 1, dim=0)
        return emissions.to(device, torch.float32).index_add(0, edge_rows, edge_scores), transitions
