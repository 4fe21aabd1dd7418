"""How often the training set labelled a span's string with each type.

A regularized network forgets terms that it saw once or twice, and is overconfident about the rest. The prior is
the second feature of the calibrated score.
"""

import numpy as np
import torch
from torch import nn

from ...configuration.configuration_fcn_crf import FcnCrfConfig
from .lexicon import LookupTables, compute_phrase_keys
from .processing_fcn_crf import FcnCrfProcessor
from .tokens import Tokens

FREQUENCY_SCALE = 255  # frequencies are saved as uint8


class GazetteerMatches:
    """The known phrases in `tokens`. In Chinese, a phrase does not continue across a space that the model sees."""

    def __init__(self, tokens: Tokens, processor: FcnCrfProcessor) -> None:
        self.tokens = tokens
        sees_spaces = processor.config.chinese and processor.config.chinese_spaces
        self._space_counts = np.cumsum((tokens.shapes == 1) & sees_spaces)  # shape 1 is uncased, after a space
        spans = processor.match_gazetteer(tokens)
        self.spans = spans[self.is_unspaced(spans)]  # [m, 2]

    def is_unspaced(self, spans: np.ndarray) -> np.ndarray:
        """Return a mask of the `spans` that hold no such space."""
        return self._space_counts[spans[:, 0]] == self._space_counts[spans[:, 1] - 1]

    def compute_context_keys(self, spans: np.ndarray) -> np.ndarray:
        """Return the key of each span's string, plus 1 where it lies inside a longer known phrase."""
        starts, ends = spans[:, 0], spans[:, 1]
        max_ends = np.zeros(len(self.tokens.starts) + 1, np.int64)  # of the phrases that start before each token
        np.maximum.at(max_ends, self.spans[:, 0] + 1, self.spans[:, 1])
        np.maximum.accumulate(max_ends, out=max_ends)
        is_nested = (max_ends[starts] >= ends) | (max_ends[starts + 1] > ends)
        return compute_phrase_keys(self.tokens, starts, ends) + is_nested


def add_type_to_keys(context_keys: np.ndarray, type_indices: np.ndarray) -> np.ndarray:
    """Return the keys of `EntityPrior`."""
    return context_keys + 2 * type_indices


class EntityPrior(LookupTables):
    def __init__(self, config: FcnCrfConfig) -> None:
        super().__init__()
        self.keys = nn.Buffer(torch.zeros(config.entity_prior_size, dtype=torch.int64))  # sorted
        self.frequencies = nn.Buffer(torch.zeros(config.entity_prior_size, dtype=torch.uint8))

    def set_frequencies(self, keys: np.ndarray, frequencies: np.ndarray) -> None:
        """Fill the table. `frequencies` are from 0 to 1."""
        order = keys.argsort()
        self.load_arrays({"keys": keys[order], "frequencies": (FREQUENCY_SCALE * frequencies[order]).round()})

    def look_up(self, matches: GazetteerMatches, spans: np.ndarray) -> np.ndarray:
        """Return, for each token span [m, 3], the fraction of its training occurrences that had its type."""
        from .lexicon_kernels import look_up_ids  # numba is slow to import

        ids = look_up_ids(self.arrays["keys"], add_type_to_keys(matches.compute_context_keys(spans), spans[:, 2]))
        is_known = (ids > 0) & matches.is_unspaced(spans)
        priors = np.zeros(len(spans))
        priors[is_known] = self.arrays["frequencies"][ids[is_known] - 1] / FREQUENCY_SCALE
        return priors
