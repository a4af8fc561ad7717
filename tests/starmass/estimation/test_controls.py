import json

import numpy as np
import pandas as pd
import pytest

from starmass import Settings, open_study
from starmass.estimation.trend import Trend


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"ra", "dec", "redshift"}),
        ({"hold": "density"}, {"ra", "dec", "redshift"}),
        ({"hold": ("density", "nothing")}, set()),
        ({"tracers": "galaxies"}, {"ra", "dec", "redshift", "dist_knot", "dist_mode"}),
    ],
)
def test_read_control_set_adds_to_default_controls(small_settings, changes, expected):
    controls = Trend(open_study(Settings(**small_settings.changes() | changes))).spec.controls
    assert set(controls.standard_columns) == expected
    assert controls.expressions == ["log_density_5", "log_density_20"] * ("hold" in changes)


@pytest.mark.slow
def test_hold_option_removes_redshift_control_only_with_nothing(run_cli, tmp_path):
    """Mass and distance both grow with redshift, and are independent at fixed redshift."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform([150, 0, 0.02], [170, 20, 0.2], (1500, 3)))
    table.columns = ["ra", "dec", "redshift"]
    table["dist_filament"] = 300 * table.redshift**2 * rng.exponential(size=1500)
    table["logmstar"] = 12 + 2 * np.log10(table.redshift) + 0.3 * rng.normal(size=1500)
    table.to_csv(tmp_path / "deep.csv", index=False)

    def run_slope(*options):
        run = run_cli("slope", "--catalog", tmp_path / "deep.csv", "--knots", 0, "--json", *options)
        return json.loads(run.out)["results"][0]

    assert abs(run_slope("--hold", "density")["estimate"]) < 0.05
    assert run_slope("--hold", "nothing")["lower"] > 0.3
    assert run_slope("--hold", "nothing", "--hold", "density")["lower"] > 0.3
