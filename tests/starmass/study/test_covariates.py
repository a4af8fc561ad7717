import numpy as np
import pytest

from starmass import InputError
from starmass.estimation.queries import build_slope_query
from starmass.study.covariates import adjust_p_values_holm, covariate_slopes
from tests.starmass.study.helpers import replace_columns


def test_adjust_p_values_holm_matches_worked_example():
    assert list(adjust_p_values_holm(np.array([0.01, 0.04, 0.03, 0.005]))) == pytest.approx(
        [0.03, 0.06, 0.06, 0.02]
    )
    assert list(adjust_p_values_holm(np.array([0.6, 0.9]))) == [1, 1]


@pytest.mark.slow
def test_covariate_slopes_corrections_reject_noise_columns(study):
    rng = np.random.default_rng(0)
    noise = {f"noise{k}": rng.normal(size=2000) for k in range(60)}
    table = covariate_slopes(replace_columns(study, **noise), [*noise, "modelMag_r"]).table
    assert (table.p_value < 0.05).sum() > 1
    assert list(table.column[table.p_fdr < 0.05]) == ["modelMag_r"]
    assert (table.p_value <= table.p_fdr).all() and (table.p_fdr <= table.p_holm + 1e-15).all()


def test_covariate_slopes_match_least_squares_without_missing_masses(complete_study):
    values, controls = build_slope_query(complete_study, "modelMag_r")
    expected = np.linalg.lstsq(np.column_stack([values, controls, values**0]), complete_study.y)[0][
        0
    ]
    row = covariate_slopes(complete_study, ["modelMag_r"]).table.iloc[0]
    assert row.estimate == pytest.approx(expected, abs=0.2 * row.std_error)
    assert row.p_holm == row.p_value


def test_covariate_slopes_skip_constant_column_with_note(study):
    result = covariate_slopes(replace_columns(study, flat=1.0), ["flat", "dist_filament"])
    assert list(result.table.column) == ["dist_filament"]
    assert any(note.startswith("No slope for flat") for note in result.about.notes)


@pytest.mark.parametrize(
    ("column", "message"), [("log_mass", "mass itself"), ("nope", "no column nope")]
)
def test_covariate_slopes_reject_invalid_column(study, column, message):
    with pytest.raises(InputError, match=message):
        covariate_slopes(study, [column])
