import io
import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

from starmass import InputError, Settings, load_catalog, open_sample, read_settings
from starmass.catalog import Question
from starmass.catalog.sources.matching import match_positions
from starmass.settings.bundle import build_archive
from starmass.settings.saved import from_link, to_link
from tests.conftest import skip_or_fail


@pytest.fixture
def photometry(galaxies, write_csv):
    return write_csv(galaxies.drop(columns="logmstar"), "photometry")


@pytest.fixture
def masses(galaxies):
    """Two thirds of the galaxies, in another order."""
    return galaxies[["objid", "ra", "dec", "logmstar"]][:200].sample(frac=1, random_state=0)


def get_join_note(catalog):
    return next(note for note in catalog.notes if note.code == "join")


def assert_masses_joined(catalog, galaxies):
    expected = galaxies["logmstar"].where(galaxies.index < 200)
    np.testing.assert_allclose(catalog.table["log_mass"], expected)
    assert catalog.table["id"].to_list() == galaxies["objid"].astype(str).to_list()


@pytest.mark.parametrize("key", ["objid", "OBJID", "ObjID"])
def test_join_by_id_keeps_every_galaxy(galaxies, photometry, masses, write_csv, key):
    table = masses[["objid", "logmstar"]].rename(columns={"objid": key})
    catalog = load_catalog(photometry, joins=[write_csv(table, "masses")])
    assert_masses_joined(catalog, galaxies)
    assert "200 of 300 galaxies matched" in get_join_note(catalog)


def test_join_on_sky_reports_separation_and_chance(galaxies, photometry, masses, write_csv):
    table = masses.drop(columns="objid").assign(dec=masses["dec"] + 0.5 / 3600)
    path = write_csv(table.rename(columns={"ra": "RAJ2000", "dec": "DEJ2000"}), "masses")
    catalog = load_catalog(photometry, joins=[path])
    assert_masses_joined(catalog, galaxies)
    assert "0.50″ apart" in get_join_note(catalog) and "0 match by chance" in get_join_note(catalog)
    assert (
        get_join_note(load_catalog(photometry, joins=[path], join_radius=900)).severity == "warning"
    )
    with pytest.raises(InputError, match=r"within 0\.3″"):
        load_catalog(photometry, joins=[path], join_radius=0.3)


def test_join_ignores_ids_that_number_other_galaxies(galaxies, masses, write_csv):
    ours = galaxies.drop(columns=["objid", "logmstar"]).assign(id=range(300))
    theirs = masses.drop(columns="objid").assign(id=range(200))
    catalog = load_catalog(write_csv(ours, "ours"), joins=[write_csv(theirs, "theirs")])
    np.testing.assert_allclose(catalog.table["log_mass"][:200], galaxies["logmstar"][:200])
    assert "on the sky" in get_join_note(catalog) and dict(catalog.roles)["id"] == "id"


def test_join_asks_about_ids_with_different_names(galaxies, photometry, masses, write_csv):
    path = write_csv(masses[["objid", "logmstar"]].rename(columns={"objid": "name"}), "masses")
    with pytest.raises(Question) as asked:
        load_catalog(photometry, joins=[path])
    (choice,) = asked.value.choices
    assert_masses_joined(load_catalog(photometry, joins=[path], join_on=choice), galaxies)


@pytest.mark.parametrize("on", ["auto", "sky"])
def test_join_asks_about_duplicates(galaxies, photometry, masses, write_csv, on):
    path = write_csv(pd.concat([masses, masses[:5].assign(logmstar=8.0)]), "masses")
    with pytest.raises(Question, match="several rows for 5 galaxies"):
        load_catalog(photometry, joins=[path], join_on=on)
    options = {"joins": [path], "join_on": on}
    assert_masses_joined(load_catalog(photometry, join_duplicates="first", **options), galaxies)
    dropped = load_catalog(photometry, join_duplicates="missing", **options)
    assert dropped.table["log_mass"].count() == 195


def test_join_asks_about_clashing_names_only_if_values_differ(galaxies, write_csv):
    ours = write_csv(galaxies, "ours")
    theirs = write_csv(galaxies[["objid", "cz", "SFR"]].assign(SFR=-galaxies["SFR"]), "theirs")
    with pytest.raises(Question, match="both have SFR, with"):
        load_catalog(ours, joins=[theirs])
    for choice, column, sign in (("keep", "SFR", 1), ("replace", "SFR", -1), ("both", "SFR_2", -1)):
        table = load_catalog(ours, joins=[theirs], join_names=choice).table
        np.testing.assert_allclose(table[column], sign * galaxies["SFR"])


def test_join_reads_positions_that_would_need_a_question(galaxies, masses, write_csv):
    ours = write_csv(galaxies.drop(columns="logmstar").assign(ra=galaxies["ra"] - 145), "ours")
    theirs = masses.drop(columns="objid").assign(ra=masses["ra"] - 145)
    catalog = load_catalog(ours, units=[("ra", "deg")], joins=[write_csv(theirs, "theirs")])
    assert_masses_joined(catalog, galaxies)


def test_join_on_applies_only_to_tables_with_that_column(galaxies, photometry, masses, write_csv):
    renamed = write_csv(masses[["objid", "logmstar"]].rename(columns={"objid": "name"}), "masses")
    sizes = write_csv(galaxies[["objid"]].assign(R50=2.0), "sizes")
    catalog = load_catalog(photometry, joins=[renamed, sizes], join_on="objid=name")
    assert_masses_joined(catalog, galaxies)
    assert catalog.table["R50"].count() == 300


def test_join_refuses_table_with_nothing_in_common(photometry, masses, write_csv):
    with pytest.raises(InputError, match=r"shares no id .* has no RA and Dec"):
        load_catalog(photometry, joins=[write_csv(masses[["logmstar"]], "masses")])


def test_joined_files_are_saved_hashed_and_hidden(photometry, masses, write_csv, tmp_path):
    path = write_csv(masses, "masses")
    settings = Settings(photometry, joins=[path], definitions={"half": "mass/2"})
    expected = open_sample(settings).table
    zipfile.ZipFile(io.BytesIO(build_archive(settings, bool))).extractall(tmp_path / "saved")
    saved = read_settings(tmp_path / "saved/settings.json")
    pd.testing.assert_frame_equal(open_sample(saved).table, expected)
    link = to_link(settings, Settings())
    assert "masses" not in str(link)
    assert from_link(link, Settings(), [tmp_path / "photometry.csv", path]) == settings
    with pytest.raises(InputError, match="uploaded file"):
        from_link({"version": "3", "catalog": "demo", "joins": f'["{path}"]'}, Settings())
    write_csv(masses[:100], "masses")
    assert open_sample(settings).y.count() == 100


@pytest.mark.slow
def test_sky_match_agrees_with_stilts(write_csv, tmp_path):
    stilts, rng = (
        shutil.which("stilts") or skip_or_fail("stilts is not on PATH"),
        np.random.default_rng(0),
    )
    ours, theirs = (
        pd.DataFrame({"ra": rng.uniform(-2, 2, 3000) % 360, "dec": rng.uniform(88, 90, 3000)})
        for _ in range(2)
    )
    command = [stilts, "tmatch2", f"in1={write_csv(ours, 'a')}", "matcher=sky", "params=3"]
    command += [
        f"in2={write_csv(theirs.assign(number=theirs.index), 'b')}",
        "find=best1",
        "join=all1",
    ]
    command += ["values1=ra dec", "values2=ra dec", f"out={tmp_path / 'out.csv'}"]
    subprocess.run(command, check=True, capture_output=True)
    expected = pd.read_csv(tmp_path / "out.csv").sort_values("ra_1")["number"].fillna(-1)
    match, _ = match_positions(ours.sort_values("ra").T.to_numpy(), theirs.T.to_numpy(), 3)
    assert 200 < np.sum(match.rows >= 0) < 2500 and match.is_ambiguous.mean() < 0.01
    np.testing.assert_array_equal(match.rows[~match.is_ambiguous], expected[~match.is_ambiguous])
