import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from features.web import trace_box
from features.web.knots import _count_clusters


def test_count_clusters_matches_scipy():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.7, (500, 3))
    neighbours = np.array([rng.choice(500, 16, replace=False) for _ in points])
    used = (rng.random((500, 16)) < 0.6) | (np.arange(16) < 2)
    expected = [
        fclusterdata(points[row[mask]], 1, "distance", method="average").max()
        for row, mask in zip(neighbours, used, strict=True)
    ]
    assert _count_clusters(points[neighbours[used]], used.sum(axis=1)).tolist() == expected


def test_find_knots_gives_one_knot_for_three_filaments():
    rng = np.random.default_rng(0)
    arms = rng.uniform(0, 30, (1800, 1)) * np.eye(3)[np.arange(1800) % 3]
    points = np.vstack([40 + arms + rng.normal(0, 0.5, arms.shape), rng.uniform(0, 100, (1000, 3))])
    web = trace_box(*points.T)
    assert len(web.knots) == 1
    assert np.linalg.norm(web.knots - 40) < 5
