import numpy as np
import pytest

from starmass.errors import InputError
from starmass.simulation import (
    Design,
    Method,
    Planted,
    simulate,
    summarize,
)


@pytest.mark.slow
def test_planted_keeps_design_and_residual_sizes():
    sample, (outcome,) = Design(200, 15).draw(0, 0)
    y = np.where(sample.observed, 10 + outcome.y, np.nan)
    planted = Planted(sample.X, y, {"a": sample.X[0]})
    (first, (one,)), (second, (two,)) = planted.draw(0, 0), planted.draw(0, 1)
    assert first is second and not np.allclose(one.y, two.y)
    np.testing.assert_allclose(
        abs(one.y - planted.mean)[first.observed], abs(y - planted.mean)[first.observed]
    )
    assert one.truth[0] == pytest.approx(10 + 5**0.5 * sample.X[0, :5].sum(), abs=0.7)
    assert 0.85 <= summarize(simulate(planted, runs=100, workers=1)).coverage[0] <= 1
    with pytest.raises(InputError, match="true propensities are unknown"):
        simulate(planted, [Method(learner="true")], 1)
