import numpy as np
import pytest


@pytest.fixture
def make_regression_data():
    """Make (X, y, scores) with y = 3 + 2·X₀ − X₁ + noise, missing at random."""

    def make(n=300, d=30, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, d))
        X[:, 1:] += 0.5 * X[:, :-1]
        scores = 1 / (1 + np.exp(-1 - X[:, 0]))
        y = 3 + 2 * X[:, 0] - X[:, 1] + rng.normal(size=n)
        return X, np.where(rng.random(n) < scores, y, np.nan), scores

    return make
