import numpy as np
import pytest
from scipy.special import expit

from medlabel.training.calibration import fit_logistic_calibration

SETTINGS = {"prior_weights": [1, 0], "l2_penalty": [1, 2], "bounds": [(0.1, None), (None, None)]}


@pytest.mark.parametrize(("slope", "expected_slope"), [(0.5, 0.5), (-1, 0.1)])
def test_fit_recovers_the_true_weights_within_bounds(slope, expected_slope):
    generator = np.random.default_rng(0)
    features = np.column_stack([generator.normal(0, 2, 20_000), np.ones(20_000)])
    targets = generator.random(20_000) < expit(features @ [slope, 0])
    assert fit_logistic_calibration(features, targets, **SETTINGS) == pytest.approx([expected_slope, 0], abs=0.05)


def test_no_examples_give_the_prior():
    assert fit_logistic_calibration(np.zeros((0, 2)), np.zeros(0, bool), **SETTINGS) == [1, 0]
