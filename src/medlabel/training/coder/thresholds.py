"""Fits, on validation data, the calibration of scores and the thresholds for each precision."""

import numpy as np

from ..calibration import fit_logistic_calibration

_PRECISION_LEVELS = [*np.arange(50, 100) / 100, 0.995, 0.999]
_Z_SCORE = 1.282  # 90% confidence, one-sided
_MIN_SCORE = 0.05
_MIN_LOGIT = -3.0  # nearly all (note, code) pairs are below it, and none of them is ever returned
_L2_PENALTY = 10.0  # toward the identity, so that a few notes cannot change the scores much
_IDENTITY = [1.0, 0.0, 0.0]


def fit_calibration(logits: np.ndarray, gold: np.ndarray, code_counts: np.ndarray) -> list[float]:
    """Return `config.calibration`: the weights of the logit, of the log of the code's training count, and of 1."""
    notes, codes = np.nonzero(logits > _MIN_LOGIT)
    features = np.column_stack([logits[notes, codes], np.log(code_counts.clip(1))[codes], np.ones(len(codes))])
    bounds = [(0.2, 5), (-1, 1), (-5, 5)]
    return fit_logistic_calibration(
        features, gold[notes, codes], prior_weights=_IDENTITY, l2_penalty=_L2_PENALTY, bounds=bounds
    )


def fit_regression_mixture(head_logits: np.ndarray, regression_logits: np.ndarray, gold: np.ndarray) -> list[float]:
    """Return `config.regression_mixture`: the weights of the calibrated head, of the regression, and of 1."""
    is_candidate = np.maximum(head_logits, regression_logits) > _MIN_LOGIT
    features = np.stack([head_logits, regression_logits, np.ones_like(head_logits)], -1)[is_candidate]
    bounds = [(0.3, 2), (0, 2), (-5, 5)]  # the head keeps enough weight to suppress an ignored mention
    return fit_logistic_calibration(
        features, gold[is_candidate], prior_weights=_IDENTITY, l2_penalty=_L2_PENALTY, bounds=bounds
    )


def fit_precision_thresholds(scores: np.ndarray, gold: np.ndarray) -> list[list[float]]:
    """Return [precision, threshold] for each level that the lower Wilson bound of the precision reaches."""
    is_candidate = scores >= _MIN_SCORE
    order = np.argsort(-scores[is_candidate], kind="stable")
    thresholds = scores[is_candidate][order]
    accepted_counts = np.arange(1, len(thresholds) + 1)
    precision = gold[is_candidate][order].cumsum() / accepted_counts
    margin = _Z_SCORE * np.sqrt(precision * (1 - precision) / accepted_counts + (_Z_SCORE / accepted_counts) ** 2 / 4)
    bound = (precision + _Z_SCORE**2 / (2 * accepted_counts) - margin) / (1 + _Z_SCORE**2 / accepted_counts)
    bound[:-1][thresholds[:-1] == thresholds[1:]] = 0  # a threshold cannot split a tie
    levels = [level for level in _PRECISION_LEVELS if (bound >= level).any()]
    return [[float(level), float(thresholds[bound >= level][-1])] for level in levels]
