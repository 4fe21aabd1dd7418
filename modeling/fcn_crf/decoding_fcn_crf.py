"""The tagger's decoder: emissions in, scored entities out.

Each nesting level has its own CRF. A span's probability is the sum over the levels, since the levels may disagree
on whether it lies inside another entity.

Shapes: m spans, l nesting levels.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..crf import FastCRF
from .entity_prior import EntityPrior, GazetteerMatches
from .processing_fcn_crf import FcnCrfProcessor
from .tags import suppress_overlaps, tags_to_spans
from .tokens import Tokens

MIN_PROBABILITY = 0.001  # a less probable span is never a candidate
LOGIT_EPSILON = 1e-4  # nearer to 0 or 1, a probability is rounding noise


class ScoredSpans(NamedTuple):
    spans: np.ndarray  # [m, 3] start, end and type index, sorted by start
    scores: np.ndarray  # [m]


def concatenate_spans(parts: Iterable[ScoredSpans]) -> ScoredSpans:
    """Join any number of results, none included."""
    spans, scores = zip((np.zeros((0, 3), np.int64), np.zeros(0)), *parts, strict=True)
    return ScoredSpans(np.concatenate(spans), np.concatenate(scores))


def _logit(probabilities: np.ndarray) -> np.ndarray:
    probabilities = probabilities.clip(LOGIT_EPSILON, 1 - LOGIT_EPSILON)
    return np.log(probabilities / (1 - probabilities))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _merge_levels(level_spans: list[np.ndarray]) -> np.ndarray:
    """Return the distinct spans. Of two with one start, the longer comes first."""
    if len(level_spans) == 1:
        return level_spans[0]
    spans = np.concatenate(level_spans)
    spans = spans[np.lexsort((spans[:, 2], -spans[:, 1], spans[:, 0]))]
    return spans[np.diff(spans, axis=0, prepend=-1).any(1)]


class EntityDecoder:
    """Decodes one batch of segments.

    Args:
        processor: The model's processor, for its config and gazetteer.
        crfs: The CRFs of the nesting levels to decode, outermost first.
        tokens: The batch.
        emissions: The network's output for `tokens`.
    """

    def __init__(
        self, processor: FcnCrfProcessor, crfs: Sequence[FastCRF], tokens: Tokens, emissions: Sequence[Tensor]
    ) -> None:
        self.processor, self.tokens = processor, tokens
        self.levels = list(zip(crfs, emissions, strict=False))
        self.posteriors: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for crf, scores in self.levels:
            marginals, weighted_beta = crf.compute_marginals(scores, tokens.segment_offsets)
            potentials = crf.transitions.detach().float().exp()
            self.posteriors.append((marginals.cpu().numpy(), weighted_beta.cpu().numpy(), potentials.cpu().numpy()))

    def find_candidates(self, min_probability: float = 0) -> np.ndarray:
        """Return token spans [m, 3] that include all whose CRF probability reaches `min_probability`."""
        from .span_decoding import find_probable_spans  # numba is slow to import

        level_minimum = max(float(min_probability) / len(self.levels), MIN_PROBABILITY)
        return _merge_levels([find_probable_spans(*posterior, level_minimum) for posterior in self.posteriors])

    def compute_level_probabilities(self, spans: np.ndarray) -> np.ndarray:
        """Return each level's probability of each token span: [l, m]."""
        from .span_decoding import compute_span_probabilities

        return np.stack([compute_span_probabilities(spans, *posterior) for posterior in self.posteriors])

    def compute_score_features(self, spans: np.ndarray, probabilities: np.ndarray, prior: EntityPrior) -> np.ndarray:
        """Return the features [m, 3] that `config.score_weights` weighs."""
        priors = prior.look_up(GazetteerMatches(self.tokens, self.processor), spans)
        return np.column_stack([_logit(probabilities), priors, np.ones(len(spans))])

    def decode(self, threshold: float | None, prior: EntityPrior | None) -> ScoredSpans:
        """Return the entities, with character offsets.

        Args:
            threshold: The minimum score. Within a level, the higher of two overlapping spans is kept. None
                returns each level's Viterbi path.
            prior: The model's entity prior. Without one, a score is the CRF probability.
        """
        if threshold is None:
            paths = [crf.find_best_path(scores, self.tokens.segment_offsets).cpu() for crf, scores in self.levels]
            spans = _merge_levels([tags_to_spans(path.numpy()) for path in paths])
        else:
            spans = self.find_candidates(threshold if prior is None else self._get_min_probability(threshold))
        level_probabilities = self.compute_level_probabilities(spans)
        scores = level_probabilities.sum(0).clip(max=1)
        if prior is not None:
            scores = _sigmoid(self.compute_score_features(spans, scores, prior) @ self.processor.config.score_weights)
        if threshold is not None:
            keep_mask, best_levels = scores >= threshold, level_probabilities.argmax(0)
            for level in range(len(self.levels)):
                indices = np.flatnonzero(keep_mask & (best_levels == level))
                keep_mask[indices] = suppress_overlaps(spans[indices], scores[indices])
            spans, scores = spans[keep_mask], scores[keep_mask]
        spans[:, 0], spans[:, 1] = self.tokens.starts[spans[:, 0]], self.tokens.ends[spans[:, 1] - 1]
        return ScoredSpans(spans, scores)

    def _get_min_probability(self, score: float) -> float:
        """Return the CRF probability that a prior of 1 would raise to `score`."""
        crf_weight, prior_weight, intercept = self.processor.config.score_weights or (1, 0, 0)
        return float(_sigmoid((_logit(np.array(score)) - prior_weight - intercept) / crf_weight))
