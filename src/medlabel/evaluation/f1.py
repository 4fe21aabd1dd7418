"""The one definition of F1."""

from typing import overload

import numpy as np


@overload
def compute_f1(true_positives: float, predicted_count: float, gold_count: float) -> float: ...
@overload
def compute_f1(
    true_positives: np.ndarray, predicted_count: np.ndarray | float, gold_count: np.ndarray | float
) -> np.ndarray: ...
def compute_f1(
    true_positives: np.ndarray | float, predicted_count: np.ndarray | float, gold_count: np.ndarray | float
) -> np.ndarray | float:
    """Return F1 from counts, elementwise for arrays. It is 0 where nothing is predicted and nothing is gold."""
    f1 = 2 * np.asarray(true_positives) / np.maximum(np.add(predicted_count, gold_count), 1)
    return f1 if f1.ndim else float(f1)
