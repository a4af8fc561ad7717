from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from debias import LEARNERS
from starmass import Settings, estimate_what_if, measure_overlap, predict_masses
from starmass.catalog import build_catalog, mock_survey
from starmass.estimation.queries import estimate_total_slope
from starmass.estimation.trend import Trend
from starmass.pipeline.fit import build_study

KINDS = {
    "faint": lambda table: table["abs_r"] > table["abs_r"].quantile(0.5),
    "bright": lambda table: table["abs_r"] < table["abs_r"].quantile(0.2),
    "blue": lambda table: table["u_r"] < table["u_r"].quantile(0.4),
}


@pytest.fixture(scope="module")
def survey(shared_data):
    """A quarter of an N-body survey, with its distances to the real-space skeleton."""
    table = pd.read_csv(shared_data / "nbody/5002_1.csv.gz")
    distance = pd.read_csv(shared_data / "nbody/5002_1.truth.csv.gz").filter(like="dist")
    return table.assign(dist_filament=distance.iloc[:, 0])[::4].reset_index(drop=True)


def open_survey(table, kind=None, **options):
    masses = table["logmstar"].mask(KINDS[kind](table)) if kind else table["logmstar"]
    return build_study(build_catalog(table.assign(logmstar=masses), "survey"), Settings(**options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [{"outcome": "u_r", "hold": ["environment", "mass"]}, {"cuts": [("mass", 9.5, np.inf)]}, {}],
)
def test_slope_holds_full_data_slope_when_whole_kind_is_hidden(survey, kind, options):
    full = estimate_total_slope(open_survey(survey, **options))
    slope = estimate_total_slope(open_survey(survey, kind, **options))
    assert abs(slope.estimate - full.estimate) < slope.std_error < 3 * full.std_error


def test_predict_covers_hidden_kind_and_gives_reason(survey):
    is_hidden = KINDS["faint"](survey)
    study = open_survey(survey, "faint")
    table = predict_masses(study, completed=2).table
    rows, truth = table[is_hidden], survey["logmstar"][is_hidden]
    assert truth.between(rows["prediction_lower"], rows["prediction_upper"]).mean() > 0.9
    assert (rows["prediction_upper"] - rows["prediction_lower"]).median() < 0.8
    assert (rows["reason"] == "extrapolated").mean() > 0.95
    assert (table["reason"][~is_hidden] == "").all()
    assert rows["lower"].mean() < truth.mean() < rows["upper"].mean()
    assert abs(rows["log_mass_1"].mean() - truth.mean()) < 0.25


def test_what_if_follows_line_for_unmeasured_kind(survey):
    galaxy = str(survey["id"][survey["abs_r"].idxmax()])
    options = {"galaxy": galaxy, "what_if": [("abs_r", -0.5)]}
    result = estimate_what_if(open_survey(survey, "faint", **options))
    difference = result.first("difference")
    design = np.column_stack([survey["abs_r"], survey["u_r"], np.ones(len(survey))])
    expected = -0.5 * np.linalg.lstsq(design, survey["logmstar"])[0][0]
    assert difference.lower < expected < difference.upper < difference.lower + 0.25
    assert "extrapolated-difference" in {note.code for note in result.notes}


def test_overlap_reports_extrapolated_fraction(survey):
    result = measure_overlap(open_survey(survey, "blue"))
    fractions = result.table.set_index("answer")
    assert fractions.loc["mean mass", "extrapolated"] == pytest.approx(0.4, abs=0.01)
    assert 0.3 < fractions.loc["slope of mass", "extrapolated"] < 0.6
    np.testing.assert_allclose(fractions.sum(axis=1), 1)
    assert (result.x_label, result.y_label) == ("u_r", "abs_r (mag)")
    assert len(result.figure().data) == 6
    assert "Every galaxy" in measure_overlap(open_survey(survey)).sentence


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
def test_slope_is_stable_under_weights_and_cuts_that_change_nothing(learner):
    catalog = mock_survey(400, seed=LEARNERS.index(learner))
    jitter = np.random.default_rng(0).uniform(0.99, 1.01, 400)
    catalog = replace(catalog, table=catalog.table.assign(one=1.0, nearly_one=jitter))

    def build_trend(**options):
        return Trend(build_study(catalog, Settings(learners=[learner], knots=0, **options)))

    expected = build_trend().estimate_slope()
    for options in ({"weights": "one"}, {"cuts": [("mass", 1, np.inf)]}):
        change = build_trend(**options).estimate_slope().estimate - expected.estimate
        assert abs(change) < 0.5 * expected.std_error
    # These weights are inverted with the learner's calibrated propensities.
    weighted = build_trend(weights="nearly_one")
    slope = weighted.estimate_slope()
    assert weighted.estimator == "aipw" and slope.std_error < 1.5 * expected.std_error
    assert abs(slope.estimate - expected.estimate) < 1.5 * expected.std_error


@pytest.mark.parametrize("name", ["5001_0", "5003_0"])
def test_hidden_kind_keeps_its_covariates(shared_data, name):
    table = pd.read_csv(shared_data / f"nbody/{name}.csv.gz")
    for find_kind in KINDS.values():
        masked = table.assign(logmstar=table["logmstar"].mask(find_kind(table)))
        assert build_catalog(masked, "survey").covariates == ("abs_r", "u_r", "redshift")
