import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from starmass import (
    InputError,
    Settings,
    estimate_mass,
    estimate_slope,
    estimate_what_if,
    open_study,
)
from starmass.catalog import mock_survey
from starmass.estimation.queries import build_galaxy_query
from starmass.pipeline.fit import build_study
from starmass.study.whatif import change_galaxy
from starmass.ui.galaxy import build_sky_links, get_card_properties
from tests.starmass.study.helpers import simulate_survey


def get_moved_columns(changes, **fields):
    return change_galaxy(open_study(Settings(what_if=changes, **fields))).moved.set_index("column")


def estimate_difference(changes, **fields):
    return estimate_what_if(open_study(Settings(what_if=changes, **fields))).first("difference")


@pytest.fixture(scope="module")
def foreign_path(tmp_path_factory):
    """A catalogue with no SDSS names, in which mass falls by 0.4 dex for each magnitude."""
    rng, n = np.random.default_rng(0), 600
    magnitude = rng.normal(14, 1, n)
    mass = 10 - 0.4 * (magnitude - 14) + rng.normal(0, 0.1, n)
    columns = {
        "name": [f"G{number:03}" for number in range(n)],
        "logmstar": np.where(rng.random(n) < 0.3, np.nan, mass),
        "Btot": magnitude,
        "Ktot": magnitude - 3 + rng.normal(0, 0.2, n),
        "radius": 10 ** (1 - 0.25 * (magnitude - 14) + rng.normal(0, 0.1, n)),
        "tilt": rng.uniform(0, 90, n),
        "distance": 30 + 3 * (magnitude - 14) + rng.normal(0, 3, n),
    }
    path = tmp_path_factory.mktemp("foreign") / "nearby.csv"
    pd.DataFrame(columns).to_csv(path, index=False)
    return str(path)


def test_estimate_what_if_notes_change_to_unused_column(survey_path):
    thin = Settings(catalog=survey_path, z_range=(0.1, 0.103), what_if={"redshift": 0.001})
    result = estimate_what_if(open_study(thin))
    assert result.first("prediction").subject == "original"
    assert "unknown-difference" in [note.code for note in result.notes]


def test_estimate_what_if_maps_band_change_to_brightness(survey_path):
    def get_moved_columns(changes):
        result = estimate_what_if(open_study(Settings(catalog=survey_path, what_if=changes)))
        return result.moved.set_index("column")

    doubled = get_moved_columns({"brightness": 2.5 * np.log10(2)})
    pd.testing.assert_frame_equal(
        get_moved_columns({"FLUX_R": doubled["original"]["FLUX_R"]}), doubled
    )


@pytest.mark.slow
def test_estimate_what_if_flags_dependence_on_knots(paper_cached):
    result = estimate_what_if(open_study(Settings(catalog="paper", what_if={"r-i": 0.05})))
    assert not result.settled and "not settled" in result.sentence
    assert result.variants["lower"][0] > 0 > result.first("difference").upper
    assert "against-physics" in [note.code for note in result.notes]
    assert len(result.look_alikes) == 200 and result.galaxy not in set(result.look_alikes["id"])
    assert estimate_what_if(open_study(Settings(what_if={"brightness": 0.5}))).settled


@pytest.mark.slow
def test_change_galaxy_brightens_all_photometry(paper_cached):
    table = get_moved_columns({"brightness": 0.5}, catalog="paper")
    shift, ratio = table["changed"] - table["original"], table["changed"] / table["original"]
    for band in "griz":
        assert shift[[band, f"modelMag_{band}", f"cModelMag_{band}"]].to_list() == pytest.approx(
            [-0.5] * 3
        )
        assert ratio[[f"spectroFlux_{band}", f"spectroSynFlux_{band}"]].to_list() == pytest.approx(
            [10**0.2] * 2
        )
        assert ratio[f"err_{band}"] < 0.8 and ratio[f"snMedian_{band}"] > 1.25
    assert ratio["snMedian"] > 1
    assert table.filter(regex="extinction|Sky|Ivar|sn[12]|dist|^ra|^dec|redshift", axis=0).empty


@pytest.mark.parametrize("seed", range(5))
def test_change_galaxy_applies_each_change_independently(seed):
    names = ["brightness", "u-g", "g-r", "r-i", "i-z"]
    amounts = np.random.default_rng(seed).uniform(-0.3, 0.3, 5)
    table = get_moved_columns(dict(zip(names, amounts, strict=True)))
    shift = (table["changed"] - table["original"])[[f"modelMag_{band}" for band in "ugriz"]]
    assert [-shift["modelMag_r"], *-np.diff(shift)] == pytest.approx(amounts)


@pytest.mark.slow
def test_change_galaxy_contrast_covers_planted_relation():
    laws = [
        ({"brightness": 0.5}, 0.5 / 1.7),
        ({"brightness": -0.5}, -0.5 / 1.7),
        ({"g-r": 0.2}, 0.7 * 0.2),
        ({"distance": 20}, -0.002 * 20),
    ]
    covered, ratios = [], []
    for seed in range(10):
        study = build_study(mock_survey(seed=seed), Settings(scale="linear"))
        for changes, truth in laws:
            changed = replace(study, settings=Settings(what_if=changes, scale="linear"))
            pair = change_galaxy(changed)
            interval = study.fit.contrast(pair.galaxy.x - pair.original.x, groups=study.groups)
            covered.append(interval.lower < truth < interval.upper)
            ratios.append(interval.estimate / truth)
    assert sum(covered) >= 34  # of 40; a true 95% falls below this with probability 1/300
    assert np.reshape(ratios, (10, 4)).mean(axis=0) == pytest.approx(1, abs=0.3)


@pytest.mark.slow
def test_estimate_what_if_distance_change_matches_direct_slope():
    changes = {"dist_filament": 10, "dist_knot": 0, "dist_mode": 0}
    study = open_study(Settings(kind="direct", scale="linear", what_if=changes))
    interval, slope = (
        estimate_what_if(study).first("difference"),
        estimate_slope(study).first("slope"),
    )
    assert interval.estimate == pytest.approx(10 * slope.estimate, rel=0.05)


def test_estimate_what_if_gives_exact_zero_without_change():
    study = open_study(Settings(what_if={"brightness": 0}))
    result = estimate_what_if(study)
    means = result.table.query("question == 'mass'")["estimate"]
    assert means.to_list() == [estimate_mass(study).first("mass").estimate] * 2
    zero = result.first("difference")
    assert (zero.estimate, zero.lower, zero.upper, zero.p_value) == (0, 0, 0, 1)
    assert result.sentence in result.notes


@pytest.mark.slow
def test_estimate_what_if_ignores_own_mass(tmp_path):
    raw = mock_survey(500).raw
    row = raw["Chabrier_MILES_total_mass"].first_valid_index()
    tables = []
    for factor in (1, 30):
        raw.loc[row, "Chabrier_MILES_total_mass"] *= factor
        raw.to_parquet(path := tmp_path / f"{factor}.parquet")
        galaxy = str(raw["specObjID"][row])
        settings = Settings(catalog=path, galaxy=galaxy, what_if={"brightness": 0.4})
        tables.append(estimate_what_if(open_study(settings)).table)
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)


def test_estimate_what_if_notes_out_of_range_change():
    for amount, outside in ((0.3, False), (4, True), (1e20, True)):
        result = estimate_what_if(open_study(Settings(what_if={"brightness": amount})))
        assert any("left the range" in note for note in result.notes) == outside


def test_change_galaxy_clips_distance_at_zero():
    changed = change_galaxy(open_study(Settings(what_if={"distance": -500})))
    assert changed.galaxy.row["dist_filament"].item() == 0
    assert (changed.moved["changed"] >= 0).all()
    assert "floor" in [note.code for note in changed.notes]


@pytest.mark.slow
def test_estimate_what_if_omits_difference_for_zero_contrast():
    table = mock_survey().table
    farthest = table["id"][table["dist_filament"].idxmax()]
    changes = {"dist_filament": 5, "dist_knot": 0, "dist_mode": 0}
    result = estimate_what_if(open_study(Settings(galaxy=farthest, what_if=changes)))
    assert "difference" not in set(result.table["question"])
    assert "cannot say" in result.sentence


def test_change_galaxy_moves_correlated_columns(foreign_path):
    table = get_moved_columns({"Btot": -1}, catalog=foreign_path)
    assert set(table.index) == {"Btot", "Ktot", "radius"}
    assert np.diff(table.loc["Ktot"]) == pytest.approx(-1, abs=0.05)
    assert np.diff(np.log10(table.loc["radius"])) == pytest.approx(0.25, abs=0.03)
    interval = estimate_difference({"Btot": -1}, catalog=foreign_path)
    assert interval.lower < 0.4 < interval.upper < interval.lower + 0.3
    assert "radius" not in get_moved_columns({"Btot": -1, "radius": 0}, catalog=foreign_path).index


def test_change_galaxy_rejects_missing_value(foreign_path, tmp_path):
    table = pd.read_csv(foreign_path)
    table.loc[0, "tilt"] = np.nan
    table.to_csv(path := tmp_path / "gap.csv", index=False)
    with pytest.raises(InputError, match="G000 has no tilt"):
        get_moved_columns({"tilt": 1}, catalog=path, galaxy="G000")


@pytest.mark.slow
def test_build_sky_links_and_card_depend_on_catalog(paper_cached, foreign_path):
    real, mock, bare = (
        open_study(Settings(catalog=name)) for name in ("paper", "demo", foreign_path)
    )
    links = build_sky_links(real, build_galaxy_query(real))
    assert "?ra=5.4957" in links["SkyServer"] and "&dec=22.8661" in links["SkyServer"]
    assert "%20%2B22.8661" in links["Aladin"]
    mass = get_card_properties(real, build_galaxy_query(real))["Stellar mass (log₁₀ M☉)"]
    assert mass == pytest.approx(np.log10(1.8845e11), abs=1e-4)
    assert list(build_sky_links(mock, build_galaxy_query(mock))) == ["Aladin"]
    assert build_sky_links(bare, build_galaxy_query(bare)) == {}
    assert "Btot" in get_card_properties(bare, build_galaxy_query(bare))


def test_whatif_command_matches_library(run_cli):
    arguments = [
        "whatif",
        "--catalog",
        "demo",
        "--change",
        "brightness=0.5",
        "--change",
        "g-r=-0.1",
    ]
    printed = json.loads(run_cli(*arguments, "--json").out)
    assert (
        printed["results"][-1]["upper"]
        == estimate_difference({"brightness": 0.5, "g-r": -0.1}).upper
    )
    assert printed["out_of_range"] == []
    assert "modelMag_g" in {row["column"] for row in printed["moved"]}
    assert "heavier" in run_cli(*arguments).out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("brightness", "NAME=AMOUNT"),
        ("brightness=nan", "must be a number"),
        ("log_mass=1", "Choose from"),
    ],
)
def test_whatif_command_rejects_invalid_change(run_cli, change, message):
    run = run_cli("whatif", "--catalog", "demo", "--change", change)
    assert run.code == 2 and message in run.err


@pytest.mark.slow
def test_estimate_what_if_names_estimator_of_each_row_on_tall_design(open_table):
    result = estimate_what_if(open_table(simulate_survey(2500, 0), what_if={"brightness": 0.5}))
    estimators = result.table.set_index("question")["estimator"].dropna().to_dict()
    assert estimators == {"mass": "least-squares", "difference": "balancing"}
    assert result.estimator == "balancing"
