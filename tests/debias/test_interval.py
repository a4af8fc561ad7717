import numpy as np
import pytest
from scipy import stats

from debias import Interval, Note


def test_interval_repr_and_to_frame():
    note = Note("Take care.", "care", "warning")
    interval = Interval.from_error([2.01234, 100], [0.0617, 3], notes=(note,))
    assert str(interval[0]) == "2.012 ± 0.062 (95% interval 1.891 to 2.133)\nTake care."
    assert "100.000" in repr(interval)
    assert interval.to_frame().std_error.tolist() == [0.0617, 3]
    assert interval[1].to_frame().shape == (1, 4)
    assert repr(Interval.from_error(5e4, 1234)).startswith("50000 ± 1234 ")


def test_interval_matches_scipy():
    interval = Interval.from_error(-1.0, 0.4, level=0.9, df=7)
    assert (interval.lower, interval.upper) == pytest.approx(stats.t.interval(0.9, 7, -1, 0.4))
    assert interval.p_less == pytest.approx(stats.t.cdf(-2.5, 7))
    assert interval.p_value == pytest.approx(2 * (1 - interval.p_greater))
    assert Interval.from_error(0, 1).detectable() == pytest.approx(2.8016, abs=1e-4)
    assert interval.power(interval.detectable(0.9)) == pytest.approx(0.9, abs=2e-3)
    correlated = Interval.from_error([0, 0], [1, 1], covariance=np.ones((2, 2)))
    independent = Interval.from_error([0, 0], [1, 1], covariance=np.eye(2))
    assert correlated.simultaneous().upper == pytest.approx(1.96, abs=0.02)
    assert independent.simultaneous().upper == pytest.approx(
        stats.norm.ppf((1 + 0.95**0.5) / 2), abs=0.02
    )
