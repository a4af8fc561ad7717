import numpy as np
import pytest

from starmass.study.paper import reproduce
from tests.starmass.study.helpers import BOUND_COLUMNS


@pytest.mark.slow
def test_reproduce_matches_published_values(paper_csv):
    result = reproduce(str(paper_csv), ["lr"], ["min-cv", "1se"])
    rows = result.table.set_index(["recipe", "question", "rule"]).loc["paper"]
    assert result.counts == {"n": 1185, "n_missing": 346, "d": 1409}
    assert result.sigma == pytest.approx(8.232, rel=0.01)
    assert rows.estimate["slope", "min-cv"] == pytest.approx(-0.0344, rel=0.01)
    assert rows.std_error["slope", "min-cv"] == pytest.approx(0.0166, rel=0.01)
    assert rows.estimate["mass", "min-cv"] == pytest.approx(30.79, rel=0.01)
    assert rows.estimate["mass", "1se"] == pytest.approx(28.06, rel=0.01)

    other = reproduce(str(paper_csv), ["lr"], ["min-cv"], unit=1e10).table
    assert other.estimate[0] == pytest.approx(-0.0005, abs=2e-4)
    np.testing.assert_allclose(
        other[BOUND_COLUMNS][-2:], result.table[BOUND_COLUMNS][-2:], atol=1e-7
    )
