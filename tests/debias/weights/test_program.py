import numpy as np

from debias.solvers import homotopy
from debias.weights.program import ValidationCurve


def test_select_gamma_applies_each_rule():
    means = np.array([0, -2, -3, -2.9, -2.4, -1, 4.0])
    losses = means[:, None] + 0.4 * np.array([-1, 1, -1, 1, 0])  # a standard error of 0.18
    curve = ValidationCurve(np.arange(9.0, 0, -1), losses, homotopy.UNBOUNDED)
    assert [curve.select_gamma(rule) for rule in ("min-cv", "1se", "min-feasible")] == [7, 5, 3]
    assert curve.select_gamma("1se", imbalance_variance=5.5**2 / 3) == 6
