import numpy as np
import pytest

from starmass import Settings, estimate_mass, open_sample, open_study
from starmass.estimation.queries import PAPER_GALAXY_ID
from starmass.pipeline import fit
from tests.starmass.study.helpers import BOUND_COLUMNS, simulate_survey


@pytest.mark.slow
def test_estimate_mass_defaults_to_paper_sample_and_galaxy(paper_cached, paper_csv):
    result = estimate_mass(open_study(Settings(catalog="paper")))
    mean = result.first("mass")
    assert (result.n, result.n_missing, mean.subject) == (1185, 346, PAPER_GALAXY_ID)
    assert mean.upper - mean.lower < 0.9
    assert not any("outside the sample's range" in note for note in result.notes)
    assert len(open_sample(Settings(catalog=paper_csv)).rows) == 2235


@pytest.mark.slow
def test_estimate_mass_ignores_own_mass(galaxies, open_table):
    row = galaxies["log_mass"].first_valid_index()
    fields = {"galaxy": galaxies["id"][row], "comparators": ("refit", "dl-jav", "r-proj")}
    before = open_table(galaxies, **fields)
    galaxies.loc[row, "log_mass"] -= 2
    after = open_table(galaxies, **fields)
    assert after.y[row] == pytest.approx(before.y[row] - 2)
    tables = [estimate_mass(study).table[BOUND_COLUMNS] for study in (before, after)]
    assert len(tables[0]) == 5
    np.testing.assert_allclose(*tables, atol=1e-8)


def test_study_does_not_retain_large_design(survey_path, monkeypatch):
    monkeypatch.setattr(fit, "MAX_FLOAT64_CELLS", 0)
    study = open_study(Settings(catalog=survey_path, seed=77))
    assert study._model.value.X is None
    np.testing.assert_array_equal(study.X, open_study(Settings(catalog=survey_path)).X)


@pytest.mark.parametrize(
    ("galaxy_count", "expected"), [(400, "balancing"), (2500, "least-squares")]
)
def test_estimate_mass_names_estimator_of_standard_mean(open_table, galaxy_count, expected):
    result = estimate_mass(open_table(simulate_survey(galaxy_count, 0), comparators=["refit"]))
    rows = result.table.set_index(["recipe", "question"])["estimator"]
    assert len(rows) == 3 and rows.dropna().to_dict() == {("standard", "mass"): expected}
    assert result.estimator == expected
    assert ("estimator" in [note.code for note in result.notes]) == (expected == "least-squares")
