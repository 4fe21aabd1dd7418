"""Logistic calibration of scores, shared by both models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit


def fit_logistic_calibration(
    features: np.ndarray,
    targets: np.ndarray,
    *,
    prior_weights: ArrayLike,
    l2_penalty: ArrayLike,
    bounds: Sequence[tuple[float | None, float | None]],
) -> list[float]:
    """Fit a bounded logistic regression that is regularized toward `prior_weights`.

    Args:
        features: [examples, features]. Include a column of ones for an intercept.
        targets: [examples], true where the prediction is correct.
        prior_weights: The weights that leave scores unchanged. They are the result when there are no examples.
        l2_penalty: The strength of the penalty on the distance from `prior_weights`: one value, or one per weight.
        bounds: The (minimum, maximum) of each weight; None is unbounded.

    Returns:
        The weights: `features @ weights` is the calibrated logit.
    """
    prior, penalty = np.asarray(prior_weights, float), np.asarray(l2_penalty, float)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = features @ weights, weights - prior
        loss = np.sum(np.logaddexp(0, logits) - targets * logits) + (penalty * deviation) @ deviation / 2
        return loss, (expit(logits) - targets) @ features + penalty * deviation

    return minimize(compute_loss_and_gradient, prior, jac=True, bounds=bounds).x.tolist()
