"""Analyses of a catalogue that has no stellar-mass column."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import starmass
from starmass.analysis import load_analysis
from starmass.catalog import Question
from starmass.errors import MissingMassError
from starmass.export.report import render_report_html
from starmass.settings.model import Settings

TRUE_SLOPE = -0.05


@pytest.fixture(scope="module")
def galaxies():
    """Simulated colours that fall with distance. `sparse_colour` is often missing when faint."""
    rng, n = np.random.default_rng(3), 900
    distance, magnitude = rng.uniform(0.5, 10, n), rng.normal(17, 1, n)
    colour = 2 + TRUE_SLOPE * distance - 0.2 * (magnitude - 17) + rng.normal(0, 0.1, n)
    columns = {"redshift": rng.uniform(0.05, 0.052, n), "dist_filament": distance}
    sparse = np.where(rng.random(n) < 0.1 + 0.4 * (magnitude > 17), np.nan, colour)
    table = pd.DataFrame(columns | {"mag_r": magnitude, "colour": colour, "sparse_colour": sparse})
    return table.assign(barred=rng.integers(0, 2, n))


@pytest.fixture(scope="module")
def settings(galaxies, tmp_path_factory):
    galaxies.to_csv(path := tmp_path_factory.mktemp("no_mass") / "galaxies.csv", index=False)
    return Settings(catalog=path, covariates=("mag_r",), knots=0, scale="linear")


def run_analysis(name, settings, **options):
    analysis = load_analysis(name)
    is_study = analysis.input_kind == "study"
    return analysis(starmass.open_study(settings) if is_study else settings, **options)


def test_slope_equals_least_squares(galaxies, settings):
    result = run_analysis("slope", replace(settings, outcome="colour", hold=("nothing",)))
    expected = np.polyfit(galaxies.dist_filament, galaxies.colour, 1)[0]
    assert result.first("slope").estimate == pytest.approx(expected)
    assert "mass" not in result.sentence + result.sample_description
    assert result.figure().layout.xaxis.title.text == "Slope of colour (1/Mpc)"


@pytest.mark.parametrize(("weights", "estimator"), [(None, "balancing"), ("mag_r", "aipw")])
def test_slope_of_incomplete_outcome_covers_truth(settings, weights, estimator):
    changes = {"outcome": "sparse_colour", "hold": ("mag_r",), "weights": weights}
    result = run_analysis("slope", replace(settings, **changes))
    slope = result.first("slope")
    assert result.estimator == estimator
    assert slope.estimate == pytest.approx(TRUE_SLOPE, abs=3 * slope.std_error)
    assert slope.std_error < 0.003


@pytest.mark.parametrize("name", ["curve", "ladder", "populations", "covariates", "scan", "power"])
def test_trend_analyses_need_no_mass(settings, name):
    result = run_analysis(name, replace(settings, outcome="sparse_colour", populations="barred"))
    assert "sparse_colour" in result.sentence and "mass" not in result.sentence


def test_imbalance_names_features_and_controls(settings):
    changes = {"outcome": "sparse_colour", "hold": ("barred", "mag_r")}
    names = set(
        run_analysis("diagnose", replace(settings, **changes), table="imbalance").table.feature
    )
    expected = {"held barred = 1.0", "held mag_r: spline 1", "held barred = 1.0 × held mag_r"}
    assert expected | {"dist_filament"} <= names


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in ("slope", "scan", "mass", "predict", "whatif", "groups")),
        *((name, {}) for name in ("holdout", "overlap", "completeness")),
        ("mass", {"galaxy": "1"}),
        ("sample", {"cuts": (("mass", 9, 12),)}),
        ("slope", {"outcome": "colour", "hold": ("mass",)}),
        ("populations", {"outcome": "colour", "populations": "mass"}),
    ],
)
def test_analyses_of_mass_raise_mass_error(settings, name, changes):
    with pytest.raises(MissingMassError, match=r"no stellar-mass column.*--outcome"):
        run_analysis(name, replace(settings, **changes))


def test_report_omits_sections_about_mass(settings):
    html = render_report_html(starmass.open_study(replace(settings, outcome="colour")))
    assert '<section id="slope">' in html and '<section id="mass">' not in html
    assert "There is no answer" not in html


def test_sample_asks_until_the_mass_is_declined(galaxies, run_cli, tmp_path):
    galaxies.assign(quantity=galaxies.colour + 8).to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(Question, match="mass=quantity"):
        starmass.sample_summary(Settings(catalog=path))
    run = run_cli("sample", "--catalog", path, "--role", "mass=", "--json")
    assert json.loads(run.out)["summary"].endswith("the catalogue has no stellar masses.")


def test_empty_mass_column_counts_as_none(galaxies, tmp_path):
    galaxies.assign(log_mass=np.nan).to_csv(path := tmp_path / "a.csv", index=False)
    assert run_analysis("power", Settings(catalog=path, outcome="colour")).detectable > 0
    with pytest.raises(MissingMassError):
        run_analysis("power", Settings(catalog=path))


def test_ladder_holds_a_magnitude_on_every_rung(settings):
    settings = replace(settings, outcome="colour", hold=("mag_r",))
    first_rung = run_analysis("ladder", settings).table.iloc[0]
    assert first_rung.yours and first_rung.rung == 1
    assert first_rung.estimate == run_analysis("slope", settings).first("slope").estimate
