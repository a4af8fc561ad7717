import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from starmass.catalog import read_table


@pytest.fixture
def positions(shared_data):
    return shared_data / "filaments" / "SDSS_gal_z046_rs.survey_ascii"


@pytest.mark.slow
def test_filaments_seed_grid_matches_published_points(run_cli, positions, tmp_path):
    out, modes = tmp_path / "ridges.csv", tmp_path / "modes.fits"
    grid = ("--seed-grid", 100, 270, -5, 70)
    result = run_cli("filaments", positions, "--out", out, "--modes", modes, *grid, "--json")
    (summary,) = json.loads(result.out)["results"]
    assert summary["bandwidth_deg"] == pytest.approx(np.degrees(0.0220547), abs=1e-5)
    published = pd.read_csv(positions.with_name("dirscms_filaments_z046.csv"))
    distances = KDTree(published).query(pd.read_csv(out)[["ra", "dec"]])[0]
    assert np.mean(distances < 0.01) >= 0.99
    assert len(read_table(modes)) == summary["modes"]


@pytest.mark.slow
def test_filaments_traces_demo_by_slice_and_labels_it(run_cli, tmp_path):
    result = run_cli("filaments", "demo", "--z-range", 0.4, 0.41, "--out", tmp_path / "web.csv")
    assert "simulated" in result.err
    assert pd.read_csv(tmp_path / "web.csv")["z_low"].unique().tolist() == [0.4, 0.405]


@pytest.mark.slow
def test_filaments_writes_nothing_on_bad_input(run_cli, paper_csv, tmp_path):
    input_path, out = tmp_path / "mine.csv", tmp_path / "out.csv"
    input_path.write_text("x,y\n1,2\n")
    for arguments, message in (
        ((paper_csv, "--out", out), "too sparse"),
        ((input_path, "--out", out), "has no ra or dec"),
        ((input_path, "--out", input_path), "is an input"),
        (("demo", "--out", out, "--modes", out), "another output"),
        (("demo", "--out", out, "--z-range", 1, 2), "No redshift"),
        (("demo", "--out", out, "--bandwidth", 0.01), "too sparse for a bandwidth"),
    ):
        result = run_cli("filaments", *arguments)
        assert (result.code, out.exists()) == (2, False)
        assert message in result.err
    assert input_path.read_text() == "x,y\n1,2\n"
