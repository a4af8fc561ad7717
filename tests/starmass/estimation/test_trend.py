"""Trends with any outcome, controls, weights, mass limits and populations."""

import json
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import starmass
from features.controls.matrix import to_log_distance
from starmass import InputError, Settings, open_study
from starmass.catalog import mock_survey
from starmass.pipeline.fit import build_study

RED = {"outcome": "u_r>1.5", "hold": ["environment", "mass"]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Per dex of distance, mass falls by 0.3, and colour by 0.1 at fixed mass. Size is flat."""
    rng, n = np.random.default_rng(0), 3000
    table = pd.DataFrame({"ra": rng.uniform(150, 170, n), "dec": rng.uniform(0, 20, n)})
    table["redshift"], table["dist_filament"] = rng.uniform(0.02, 0.04, n), rng.lognormal(0, 1, n)
    log_distance = to_log_distance(table["dist_filament"])
    table["logmstar"] = mass = 9.8 - 0.3 * log_distance + 0.5 * rng.normal(size=n)
    table["u_r"] = 1.5 + 0.4 * np.tanh(mass - 9.8) - 0.1 * log_distance + 0.15 * rng.normal(size=n)
    table["abs_r"] = -20 - 2 * (mass - 9.8) + 0.5 * rng.normal(size=n)
    table["R50"] = 3 + (mass - 9.8) ** 2 + 0.3 * rng.normal(size=n)
    table["MORPH"] = np.where(rng.random(n) < expit(3 * (mass - 9.8)), "E", "S")
    table["TYPE"] = rng.choice(["a", "b", "c"], n)
    table["gas"] = (
        0.2 * log_distance * (table["MORPH"] == "S") - 0.5 * (mass - 9.8) + rng.normal(0, 0.1, n)
    )
    table["w"], table["kpc"] = rng.integers(1, 4, n), 1000 * table["dist_filament"]
    table["some_gas"] = table["gas"].where(
        rng.random(n) < expit(1 - 2 * log_distance * (mass - 9.8))
    )
    is_hidden = rng.random(n) < expit(-0.9 - 4 * (table["u_r"] - 1.5) + 1.5 * log_distance)
    versions = {
        "full": table,
        "hidden": table.assign(logmstar=table["logmstar"].mask(is_hidden)),
        "dropped": table[~is_hidden],
        "heavy": table[mass >= 9.6],
        "small": table.head(70),
    }
    directory = tmp_path_factory.mktemp("trend")
    for name, rows in versions.items():
        rows.to_csv(directory / f"{name}.csv", index=False)
    return {name: directory / f"{name}.csv" for name in versions}


@pytest.fixture
def open_version(files):
    return lambda name, **fields: open_study(Settings(catalog=files[name], **fields))


@pytest.fixture
def estimate_version_slope(open_version):
    return lambda name, **fields: starmass.estimate_slope(open_version(name, **fields)).first(
        "slope"
    )


def test_trend_removes_nonlinear_control(estimate_version_slope):
    result = estimate_version_slope("full", outcome="R50", hold=["environment", "mass"])
    assert abs(result.estimate) < 3 * result.std_error
    assert result.std_error < 0.02  # the curve is taken out of the noise too


@pytest.mark.parametrize(
    "fields",
    [
        {"outcome": "u_r", "hold": ["environment", "mass"]},
        {"outcome": "u_r", "cuts": [("logmstar", 9.6, inf)]},
        RED,
    ],
)
def test_trend_with_missing_masses_matches_complete_data(estimate_version_slope, fields):
    full, result = (
        estimate_version_slope("full", **fields),
        estimate_version_slope("hidden", **fields),
    )
    assert abs(result.estimate - full.estimate) < 1.5 * result.std_error
    dropped = estimate_version_slope("dropped", **fields)
    assert abs(dropped.estimate - full.estimate) > 2 * dropped.std_error


def test_trend_mass_limit_is_row_cut_with_complete_masses(estimate_version_slope):
    assert estimate_version_slope("full", cuts=[("MASS", 9.6, inf)]).estimate == pytest.approx(
        estimate_version_slope("heavy").estimate
    )


@pytest.mark.parametrize("name", ["full", "hidden"])
@pytest.mark.parametrize("hold", [["environment"], ["environment", "mass"]])
def test_trend_with_missing_outcomes_matches_complete_data(estimate_version_slope, name, hold):
    full, result = (
        estimate_version_slope("full", outcome="gas", hold=hold),
        estimate_version_slope(name, outcome="some_gas", hold=hold),
    )
    assert abs(result.estimate - full.estimate) < 2 * result.std_error


def test_trend_weights_match_repeated_rows(open_version, estimate_version_slope):
    table = open_version("full").table
    copies = table.loc[table.index.repeat(table["w"].astype(int))]
    expected = np.polyfit(copies["dist_filament"], copies["log_mass"], 1)[0]
    fields = {"weights": "w", "hold": "nothing", "scale": "linear"}
    assert estimate_version_slope("full", **fields).estimate == pytest.approx(expected)
    result = estimate_version_slope("hidden", **fields)
    assert abs(result.estimate - expected) < 1.5 * result.std_error


@pytest.fixture(scope="module")
def mock():
    return mock_survey(3000, slope=-0.03, seed=1)


@pytest.mark.parametrize("is_complete", [True, False])
@pytest.mark.parametrize("changes", [{"hold": "noise"}, {"weights": "one"}])
def test_direct_slope_is_stable_under_irrelevant_settings(mock, is_complete, changes):
    noise = np.random.default_rng(0).normal(size=3000)
    table = mock.table.assign(one=1.0, noise=noise)
    if is_complete:
        table["log_mass"] = mock.truth.log_mass

    def estimate(**fields):
        study = build_study(replace(mock, table=table), Settings(knots=0, **fields))
        return starmass.estimate_slope(study).first("slope")

    expected, actual = estimate(kind="direct"), estimate(kind="direct", **changes)
    # With masses missing, weights switch from balancing to AIPW, about one standard error apart.
    tolerance = 2 if "weights" in changes and not is_complete else 0.1
    assert abs(actual.estimate - expected.estimate) < tolerance * expected.std_error
    assert actual.std_error == pytest.approx(expected.std_error, rel=0.3)
    assert abs(estimate(**changes).estimate - actual.estimate) > 20 * expected.std_error  # total


def test_population_slopes_recovers_slopes_and_difference(open_version):
    fields = {"outcome": "gas", "hold": ["environment", "mass"]}
    result = starmass.population_slopes(open_version("hidden", populations="MORPH", **fields))
    assert result.table["population"][:2].to_list() == ["MORPH = E", "MORPH = S"]
    for row, truth in zip(result.table.itertuples(), (0, 0.2, 0.2), strict=True):
        assert abs(row.estimate - truth) < 3 * row.std_error
    assert result.p_equal < 1e-3
    assert "The slopes differ" in result.sentence


def test_population_slopes_counts_missing_masses_in_bins(open_version):
    fields = {"outcome": "u_r", "hold": ["environment", "mass"], "edges": [9.5, 10]}
    full, result = (
        starmass.population_slopes(open_version(n, **fields)) for n in ("full", "hidden")
    )
    assert full.table["n"].sum() == 3000
    np.testing.assert_allclose(result.table["n"], full.table["n"], rtol=0.05)
    assert (abs(result.table["estimate"] + 0.1) < 3 * result.table["std_error"]).all()
    assert result.p_equal > 0.01


@pytest.mark.slow
def test_trend_settings_apply_to_related_analyses(open_version, estimate_version_slope):
    fields = RED | {"cuts": [("mass", 9.3, inf)]}
    limited, expected = open_version("hidden", **fields), estimate_version_slope("hidden", **fields)
    assert expected.unit == "1/dex"
    assert starmass.slope_power(limited).std_error == expected.std_error
    shifted = starmass.slope_sensitivity(limited).table
    np.testing.assert_allclose(shifted["estimate"][shifted["delta"] == 0], expected.estimate)
    curve = starmass.binned_curve(limited)
    assert curve.table["estimate"].between(0, 1).all()
    assert curve.figure().layout.yaxis.title.text.startswith("Share with u_r")
    assert (
        starmass.slope_ladder(limited).table.query("yours")["estimate"].item() == expected.estimate
    )
    scan = starmass.scan_redshifts(limited.settings, width=0.02)
    assert abs(scan.table["estimate"].iloc[-1] - expected.estimate) < expected.std_error
    assert "with stellar mass held fixed, for log M ≥ 9.3" in scan.sentence
    assert "mass-limit-pending" not in [note.code for note in (*scan.notes, *curve.notes)]


def test_estimate_mass_ignores_outcome(open_version):
    plain, other = (
        starmass.estimate_mass(open_version("small", **f)) for f in ({}, {"outcome": "R50"})
    )
    pd.testing.assert_frame_equal(plain.table, other.table)


def test_slope_command_accepts_class_outcome(files, run_cli):
    run = run_cli("slope", "--catalog", files["full"], "--outcome", "MORPH=e", "--json")
    result = json.loads(run.out)
    assert result["outcome"] == "the share with MORPH = E"
    expected = "As measured near these filaments, the share with MORPH = E is higher"
    assert result["summary"].startswith(expected)
    assert "redshift-free" not in result["note_codes"]
    arguments = ("slope", "--catalog", files["full"], "--hold", "R50", "--json")
    assert "redshift-free" not in json.loads(run_cli(*arguments).out)["note_codes"]
    free = run_cli(*arguments, "--hold", "nothing")
    assert "redshift-free" in json.loads(free.out)["note_codes"]


def test_open_sample_cuts_on_group_members(files):
    environment = starmass.galaxy_environment(Settings(catalog=files["full"])).table
    isolated = starmass.open_sample(
        Settings(catalog=files["full"], cuts=[("group_members", -inf, 1)])
    )
    assert 0 < len(isolated.rows) < len(environment)
    assert set(isolated.table["id"]) == set(environment["id"][environment["group_id"] == 0])


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("full", {"hold": "kpc"}, "determined by kpc"),
        ("full", {"hold": "kpc", "kind": "direct"}, "determined by kpc"),
        ("full", {"hold": "dist_filament"}, "it has no slope"),
        ("full", {"hold": "mass"}, "Choose another outcome"),
        ("full", {"hold": "u_r", "outcome": "u_r>1.5"}, "comes from u_r"),
        ("full", {"hold": "clusters"}, "No group .* is rich enough"),
        ("full", {"hold": "R5O"}, "Did you mean R50"),
        ("full", {"outcome": "TYPE"}, "such as TYPE=a"),
        ("full", {"outcome": "u_r>9"}, "0 of 3,000 galaxies"),
        ("full", {"outcome": "u_r>__import__('os')"}, "no function __import__"),
        ("full", {"weights": "gas"}, "missing or negative"),
        ("full", {"cuts": [("mass", 1e10, inf)]}, "write 10 for"),
        ("hidden", {"cuts": [("mass", 12, inf)]}, "Widen the limits"),
        ("small", {"hold": ["environment", "R50", "u_r", "gas", "TYPE", "w"]}, "Too few galaxies"),
        ("small", {"hold": "density"}, "can stand in"),
    ],
)
def test_trend_rejects_invalid_settings(estimate_version_slope, name, fields, message):
    with pytest.raises(InputError, match=message):
        estimate_version_slope(name, **fields)


def test_completeness_limit_matches_flux_limit(tmp_path):
    rng, n = np.random.default_rng(0), 60_000
    z, mass = 0.05 * rng.random(n) ** (1 / 3), 8 + rng.exponential(0.8, n)
    apparent = 17.7 - 2.5 * (mass - 9.5 + 0.15 * rng.normal(size=n)) + 5 * np.log10(z / 0.05)
    is_observed = apparent < 17.7
    table = pd.DataFrame({"redshift": z, "logmstar": mass, "petroMag_r": apparent})
    table[is_observed & (mass < 12)].to_csv(tmp_path / "flux.csv", index=False)
    limit = starmass.completeness_limit(Settings(catalog=tmp_path / "flux.csv")).limit
    assert is_observed[(z > 0.048) & (abs(mass - limit) < 0.05)].mean() > 0.9
    assert is_observed[(z > 0.048) & (abs(mass - limit + 0.25) < 0.05)].mean() < 0.9


def test_covariate_slopes_skips_duplicate_column(open_version):
    result = starmass.covariate_slopes(
        open_version("full"), columns=["dist_filament", "kpc", "u_r"]
    )
    assert set(result.table["column"]) == {"dist_filament", "u_r"}
