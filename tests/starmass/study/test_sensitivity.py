import numpy as np
import pytest

from starmass import InputError, Settings, open_study
from starmass.catalog import mock_survey
from starmass.estimation.queries import build_slope_query
from starmass.pipeline.fit import build_study
from starmass.study.sensitivity import slope_sensitivity


def test_slope_sensitivity_matches_estimator_at_each_shift(study):
    table = slope_sensitivity(study).table.set_index(["pattern", "delta"])
    values, controls = build_slope_query(study)
    near = 0.5 ** (study.table.dist_filament / study.table.dist_filament.median())
    for pattern, shift_profile in (("overall", values**0), ("near", near)):
        for delta in (-0.7, 0.0, 0.3):
            direct = study.fit.slope(
                values, controls, groups=study.groups, shift=-delta * shift_profile
            )
            row = table.loc[pattern, delta]
            assert (row.estimate, row.std_error) == pytest.approx(
                (direct.estimate, direct.std_error), rel=1e-9
            )


@pytest.mark.parametrize("slope", [-0.01, 0.0])
def test_tipping_point_is_where_p_value_crosses_level(slope):
    study = open_study(Settings(demo_slope=slope))
    points = slope_sensitivity(study).numbers["tipping_points"]
    overall = [point for point in points if point["pattern"] == "overall"]
    expected = (
        ["no slope detected"] if slope else ["heavier near filaments", "lighter near filaments"]
    )
    assert [point["becomes"] for point in overall] == expected
    for point in overall:
        interval = study.fit.slope(
            *build_slope_query(study), groups=study.groups, shift=-point["delta"]
        )
        assert interval.p_value == pytest.approx(0.05, abs=0.002)


@pytest.mark.slow
def test_slope_sensitivity_covers_true_slope_at_true_shift():
    catalog = mock_survey(8000, missing_shift=0.5, seed=3)
    table = slope_sensitivity(build_study(catalog, Settings())).table
    overall = table[table.pattern == "overall"]
    inside = overall.delta[
        (overall.lower < catalog.truth.slopes["log"])
        & (catalog.truth.slopes["log"] < overall.upper)
    ]
    assert 0.5 in set(inside) and np.ptp(inside) < 0.25


def test_slope_sensitivity_is_constant_without_missing_masses(complete_study):
    result = slope_sensitivity(complete_study)
    assert np.ptp(result.table.estimate) == 0 and not result.numbers["tipping_points"]


def test_slope_sensitivity_makes_no_claim_if_slope_needs_no_missing_value(study):
    result = slope_sensitivity(study.replace_settings(outcome="modelMag_g-modelMag_r"))
    assert result.sentence.startswith("There is nothing to test") and "even" not in result.sentence


def test_slope_sensitivity_rejects_nan_delta(study):
    with pytest.raises(InputError, match="largest δ"):
        slope_sensitivity(study, float("nan"))
