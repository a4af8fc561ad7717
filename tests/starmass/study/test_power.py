import numpy as np
import pytest

from starmass import InputError
from starmass.estimation.queries import build_slope_query
from starmass.study.power import slope_power
from tests.starmass.study.helpers import replace_columns


@pytest.mark.slow
def test_slope_power_matches_simulated_detection_rate(study):
    """Simulate the detectable slope on the same galaxies, with new noise in each run."""
    values, controls = build_slope_query(study)
    rng = np.random.default_rng(0)

    def draw_masses(slope):
        return np.where(np.isnan(study.y), np.nan, slope * values + rng.normal(0, 0.4, 2000))

    sizes = [
        slope_power(replace_columns(study, log_mass=draw_masses(0))).numbers["detectable"]
        for _ in range(8)
    ]
    fits = (study.fit.with_outcome(draw_masses(np.mean(sizes))) for _ in range(200))
    power = np.mean(
        [fit.slope(values, controls, groups=study.groups).p_value < 0.05 for fit in fits]
    )
    assert 0.68 < power < 0.92


def test_slope_power_needs_four_times_the_galaxies_for_half_the_slope(study):
    half = slope_power(study).numbers["detectable"] / 2
    result = slope_power(study, slope=-half)
    assert result.numbers["n_needed"] == pytest.approx(8000, abs=1)
    assert (
        result.table.power[0] == pytest.approx(0.05) and result.table.power.is_monotonic_increasing
    )


@pytest.mark.parametrize(
    ("options", "message"), [({"power": 80}, "power must be"), ({"slope": 0}, "slope of interest")]
)
def test_slope_power_rejects_invalid_options(study, options, message):
    with pytest.raises(InputError, match=message):
        slope_power(study, **options)
