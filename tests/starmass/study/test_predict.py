import numpy as np
import pandas as pd
import pytest

from starmass import InputError, Settings, estimate_mass, open_study
from starmass.catalog import mock_survey
from starmass.estimation.mass_model import get_mass_model
from starmass.study.predict import predict_masses
from tests.starmass.study.helpers import BANDS, simulate_survey


@pytest.mark.slow
def test_predict_masses_covers_hidden_masses(open_table):
    mock = mock_survey(400, seed=1)
    table = predict_masses(open_table(mock.table)).table
    assert table["id"].to_list() == mock.table["id"].to_list()
    truth = pd.Series(mock.truth.log_mass)
    assert 0.9 < truth.between(table.prediction_lower, table.prediction_upper).mean() < 0.99


@pytest.mark.slow
def test_predict_masses_uses_shared_covariates(galaxies, open_table, tmp_path):
    new_galaxies = mock_survey(40, seed=2).table[["id", *BANDS]]
    new_galaxies.to_csv(tmp_path / "new.csv", index=False)
    file = str(tmp_path / "new.csv")
    result = predict_masses(open_table(galaxies), file)
    expected = predict_masses(open_table(galaxies, covariates=BANDS), file)
    pd.testing.assert_frame_equal(result.table, expected.table)
    assert any("only the covariates" in note for note in result.notes)


@pytest.mark.slow
def test_predict_masses_matches_estimate_mass(survey_path):
    table = predict_masses(open_study(Settings(catalog=survey_path)), completed=2).table.set_index(
        "id"
    )
    for galaxy in ("S0-0", "S0-1"):
        result = estimate_mass(open_study(Settings(catalog=survey_path, galaxy=galaxy)))
        row = table.loc[galaxy]
        mean, prediction = result.first("mass"), result.first("prediction")
        values = [
            mean.estimate,
            mean.lower,
            mean.upper,
            prediction.lower,
            prediction.upper,
            prediction.estimate,
        ]
        np.testing.assert_allclose([*values, result.p16, result.p84], [*row.iloc[:8]], atol=1e-9)
        assert result.table[["p_value", "p_less", "p_greater"]].isna().all(axis=None)
        assert "On the scale of logmstar" in result.sentence
    curve = result.distribution
    assert np.trapezoid(curve["density"], curve["log_mass"]) == pytest.approx(1, abs=0.02)
    truth, measured = simulate_survey(400, 0)["logmstar"].to_numpy(), np.arange(400) % 4 > 0
    errors = table[["log_mass_1", "log_mass_2"]].to_numpy() - truth[:, None]
    assert np.abs(errors[measured]).max() < 1e-9 and 0.11 < errors[~measured].std() < 0.2


def test_predict_masses_covers_or_omits_out_of_range_galaxies(survey_path, tmp_path):
    parts = [
        simulate_survey(100, 1),
        simulate_survey(20, 2, (0.3, 0.4)),
        simulate_survey(100, 3),
        simulate_survey(60, 4),
    ]
    parts[2][["FLUX_G", "FLUX_R", "FLUX_W1"]] = np.nan
    parts[3][["FLUX_G", "FLUX_R", "FLUX_W1"]] *= 100
    parts[3]["logmstar"] += 2
    (new_galaxies := pd.concat(parts, ignore_index=True)).to_csv(
        path := tmp_path / "new.csv", index=False
    )
    table = predict_masses(open_study(Settings(catalog=survey_path)), str(path)).table
    groups = table.assign(
        is_covered=new_galaxies["logmstar"].between(
            table["prediction_lower"], table["prediction_upper"]
        )
    )
    typical, far, blank, bright = (rows for _, rows in groups.groupby(new_galaxies["id"].str[:2]))
    assert (far["reason"] == "beyond-redshifts").all() and far.iloc[:, 1:9].isna().all(axis=None)
    assert (blank["reason"] == "no-photometry").all() and blank["log_mass"].isna().all()
    assert (bright["reason"] == "beyond-brightness").mean() > 0.8
    assert min(part["is_covered"].mean() for part in (typical, blank, bright)) > 0.88
    assert (typical["prediction_upper"] - typical["prediction_lower"]).mean() < 0.5
    assert (new_galaxies["logmstar"][bright.index] < bright["upper"] + 0.2).mean() > 0.9
    with pytest.raises(InputError, match="beyond the sample's redshifts"):
        far_id = simulate_survey(400, 0).sort_values("redshift")["id"].iloc[-1]
        estimate_mass(
            open_study(Settings(catalog=survey_path, z_range=(0.1, 0.106), galaxy=far_id))
        )


@pytest.mark.slow
def test_predict_distribution_is_calibrated_on_paper_galaxies(paper_cached):
    study = open_study(Settings(catalog="paper"))
    new_galaxies = study.catalog.table.drop(study.table.index).dropna(subset="log_mass")
    result, y = (
        get_mass_model(study).predict_distribution(new_galaxies, np.full(743, -1)),
        new_galaxies["log_mass"],
    )
    lower, low, high, upper = result.quantile([0.025, 0.16, 0.84, 0.975]).T
    assert np.mean(upper - lower + 40 * abs(y - y.clip(lower, upper))) < 2.05
    assert 0.012 < np.mean(y < lower) < 0.04 and 0.012 < np.mean(y > upper) < 0.04
    assert 0.64 < y.between(low, high).mean() < 0.72
