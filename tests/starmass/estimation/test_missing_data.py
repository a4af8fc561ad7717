import numpy as np
import pytest

from starmass.catalog import build_catalog
from starmass.estimation.queries import estimate_total_slope
from starmass.pipeline.fit import build_study
from starmass.settings.model import Settings
from tests.starmass.catalog.sample_tables import draw_survey


def test_total_slope_is_not_attenuated_by_rows_without_photometry():
    rng = np.random.default_rng(0)
    table = draw_survey(rng, n=600, missing_fraction=0)[0]
    trend = -np.log10(table["d_fil"])  # all of it shows in the magnitudes
    table["logMass"] += trend
    table[["gmag", "rmag"]] = table[["gmag", "rmag"]].sub(2.5 * trend, axis=0)
    table.loc[rng.random(600) < 0.4, ["logMass", "gmag", "rmag"]] = np.nan
    study = build_study(build_catalog(table, "a.csv"), Settings())
    assert {"gmag", "rmag"} < set(study.features.spec.covariates)
    complete_cases = build_study(build_catalog(table.dropna(), "a.csv"), Settings())
    expected = estimate_total_slope(complete_cases).estimate  # by least squares
    assert estimate_total_slope(study).estimate == pytest.approx(expected, abs=0.06)
