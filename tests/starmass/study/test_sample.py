import json
from math import inf

import numpy as np
import pandas as pd
import pytest

from starmass import InputError, Settings, estimate_mass, open_sample, open_study
from starmass.pipeline.sample import is_inside_polygon


def test_cuts_select_sample_but_not_galaxy():
    table = open_sample(Settings()).table
    square = ((160, 5), (200, 5), (200, 30), (160, 30))
    expected = table.query(
        "160 < ra < 200 and 5 < dec < 30 and modelMag_r <= 20.5 and redshift <= 0.41"
    )
    outsider = table["id"].drop(expected.index).iloc[0]
    cuts = {"lasso": square, "cuts": (("modelMag_r", 0, 20.5),), "z_range": (0, 0.41)}
    study = open_study(Settings(galaxy=outsider, knots=0, **cuts))
    assert study.table["id"].to_list() == expected["id"].to_list()
    assert estimate_mass(study).first("mass").subject == outsider


def test_is_inside_polygon_wraps_at_ra_zero():
    ra, dec = np.random.default_rng(0).uniform((0, -20), (360, 20), (5000, 2)).T
    diamond = np.array([(-15, 0), (0, 15), (15, 0), (0, -15)])
    expected = np.minimum(ra, 360 - ra) + np.abs(dec) < 15
    for ra_offset in (0, 360):
        polygon = diamond + np.array([ra_offset, 0])
        np.testing.assert_array_equal(is_inside_polygon(ra, dec, polygon), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "message"),
    [("Chabrier_MILES_total_mass", "in log10"), ("Chabrier_ELODIE_total_mass", "bias the answers")],
)
def test_open_sample_rejects_cut_on_linear_mass_or_proxy(paper_cached, column, message):
    with pytest.raises(InputError, match=message):
        open_sample(Settings(catalog="paper", cuts=[(column, 1e10, inf)]))


@pytest.mark.slow
def test_sample_command_applies_lasso_across_ra_zero(run_cli, paper_cached, paper_csv, tmp_path):
    lasso = "--lasso=-20,0 20,0 20,30 -20,30"
    run = run_cli("sample", "--catalog", "paper", lasso, "--out", tmp_path / "cut.csv", "--json")
    expected = pd.read_csv(paper_csv).query("(ra < 20 or ra > 340) and 0 < dec < 30")
    expected = expected.query("0.4 <= redshift <= 0.4005")
    assert json.loads(run.out)["n"] == len(expected) > 50
    assert pd.read_csv(tmp_path / "cut.csv")["ra"].to_list() == pytest.approx(
        expected["ra"].to_list()
    )
