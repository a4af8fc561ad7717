"""Every check has the filament test's slope, and names it."""

import re

import numpy as np
import pytest

import starmass
from starmass import Settings, open_study
from starmass.catalog import mock_survey
from starmass.study import diagnostics, methods, variations

pytestmark = pytest.mark.slow

COLOUR = "modelMag_g-modelMag_r"
CASES = {  # the settings, and the phrase that must name them
    "outcome": ({"outcome": COLOUR}, "modelMag_g − modelMag_r"),
    "incomplete outcome": ({"outcome": "size"}, "size"),
    "weights": ({"weights": "err_r"}, "weighted by err_r"),
    "control": ({"hold": "err_r"}, "with err_r held fixed"),
    "mass held": ({"outcome": COLOUR, "hold": "mass"}, "with stellar mass held fixed"),
    "limit": ({"cuts": [("mass", 11.0, np.inf)]}, "for log M ≥ 11"),
}


@pytest.fixture(scope="module")
def catalog_paths(tmp_path_factory):
    """One simulated slice with missing masses, and the same with all of them."""
    catalog, directory = mock_survey(400, z_range=(0.4, 0.405)), tmp_path_factory.mktemp("checks")
    table = catalog.table.assign(size=np.random.default_rng(0).normal(size=400))
    table.loc[table.index[::4], "size"] = np.nan
    table.to_parquet(directory / "incomplete.parquet")
    table.assign(log_mass=catalog.truth.log_mass).to_parquet(directory / "complete.parquet")
    return directory / "incomplete.parquet", directory / "complete.parquet"


def get_axis_titles(result):
    layout = result.figure().layout
    return f"{layout.xaxis.title.text} {layout.yaxis.title.text}".replace("<br>", " ")


def assert_same_slope(row, expected):
    assert (row.estimate, row.upper) == pytest.approx((expected.estimate, expected.upper), rel=1e-5)


@pytest.mark.parametrize(("fields", "phrase"), CASES.values(), ids=CASES)
def test_checks_match_and_name_filament_test(catalog_paths, monkeypatch, fields, phrase):
    monkeypatch.setattr(diagnostics, "SEED_COUNT", 1)
    monkeypatch.setattr(methods, "NAMED_LEARNERS", ["lr"])
    monkeypatch.setattr(variations, "_generate_variants", lambda study: [])
    study, complete = (open_study(Settings(path, knots=0, **fields)) for path in catalog_paths)
    expected = starmass.estimate_slope(study).first("slope")
    checks = [  # each result, and the query that selects its base slope
        (starmass.slope_sensitivity(study), "delta == 0"),
        (starmass.slope_variations(study), "choice == 'reference'"),
        (starmass.slope_ladder(study), "yours"),
        (starmass.compare_methods(study), "rule == '1se'"),
        (starmass.covariate_slopes(study, ["dist_filament"]), "column == 'dist_filament'"),
        (starmass.scan_redshifts(study.settings), "part == 'pooled'"),
    ]
    seeds, power = starmass.diagnose(study, "seeds"), starmass.slope_power(study)
    for result, query in [*checks, (seeds, "seed == 0")]:
        assert_same_slope(result.table.query(query).iloc[0], expected)
    assert power.std_error == pytest.approx(expected.std_error)
    holdout = starmass.hold_out(complete)
    assert_same_slope(holdout.first("slope"), starmass.estimate_slope(complete).first("slope"))
    assert phrase in seeds.sentence and phrase in holdout.sentence

    for result in [*(result for result, _ in checks), power, starmass.binned_curve(study)]:
        is_ladder = result.call.analysis.name == "ladder"
        for text in (result.sentence, get_axis_titles(result)):
            assert phrase in text or (is_ladder and "hold" in fields)  # its rungs name the controls
            if "outcome" in fields and "hold" not in fields:
                assert not re.search("mass|heavier|lighter", text)


def test_diagnose_subtracts_shuffled_skies():
    study = open_study(Settings(distances="traced", shuffles=3, knots=0, z_range=(0.4, 0.405)))
    path = starmass.diagnose(study, "gamma").table
    row = path[path.gamma == diagnostics.compute_diagnosis(study, "total").gamma].iloc[0]
    assert_same_slope(row, starmass.estimate_slope(study).first("slope"))
