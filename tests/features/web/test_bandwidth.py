import numpy as np
import pytest

from features.geometry.sphere import normalize_vectors
from features.web.bandwidth import compute_rule_of_thumb_bandwidth


@pytest.mark.parametrize("spread", [0.1, 0.5, 3])
def test_rule_of_thumb_matches_published_formula(spread):
    points = normalize_vectors(np.random.default_rng(0).normal([1, 0, 0], spread, (500, 3)))
    r = np.linalg.norm(points.mean(axis=0))
    k = r * (3 - r**2) / (1 - r**2)
    h6 = (
        8 * np.sinh(k) ** 2 / (500 * k * ((1 + 4 * k**2) * np.sinh(2 * k) - 2 * k * np.cosh(2 * k)))
    )
    assert compute_rule_of_thumb_bandwidth(points) == pytest.approx(h6 ** (1 / 6) / 4)


def test_rule_of_thumb_has_flat_sky_limit():
    points = normalize_vectors(np.random.default_rng(0).normal([1, 0, 0], 1e-5, (5000, 3)))
    assert compute_rule_of_thumb_bandwidth(points) == pytest.approx(
        1e-5 * 5000 ** (-1 / 6) / 4, rel=0.03
    )
