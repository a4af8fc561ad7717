import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from starmass.catalog import (
    get_cache_directory,
    get_default_source,
    load_catalog,
    load_matching_catalog,
)
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import LOG_MASS, NOISE, REDSHIFT, build_from_columns


@pytest.mark.slow
def test_load_catalog_applies_roles_to_demo():
    changed = load_catalog("demo", roles=[("dist_knot", "")])
    assert changed.simulated and changed.truth is None and "dist_knot" not in changed.table
    with pytest.raises(InputError, match="no column nothing"):
        load_catalog("demo", roles=[("mass", "nothing")])


@pytest.mark.slow
def test_load_catalog_caches_paper_and_makes_it_default(paper_cached):
    assert get_default_source() == "paper"
    paper = load_catalog("paper")  # the server has stopped by now
    table = paper.table.set_index("id")
    assert paper.is_paper and not paper.simulated
    assert (len(table), table["log_mass"].isna().sum()) == (2235, 653)
    assert 10 ** table.loc["7748547172480864256", "log_mass"] == pytest.approx(1.8845e11, rel=1e-4)
    assert sum(int(galaxy) >= 2**63 for galaxy in table.index) == 68
    assert table["redshift"].between(0.4, 0.4005).sum() == 1185
    assert dict(paper.roles)["dist_filament"] == "dist_DirFila_angdiam"
    assert not [c for c in paper.covariates if c.startswith(("Chabrier", "dist", "dens", "Z"))]
    assert {"z", "modelMag_r", "sn2_i"} <= set(paper.covariates)


@pytest.mark.slow
def test_get_default_source_ignores_corrupt_cache(paper_cached):
    (file,) = get_cache_directory().iterdir()
    file.write_bytes(file.read_bytes().replace(b"276,51909", b"277,51909"))
    assert get_default_source() == "demo"


@pytest.mark.slow
def test_load_catalog_recognises_paper_by_content(paper_csv):
    assert load_catalog(paper_csv).is_paper


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cause"), [("other.csv", "wrong SHA-256"), ("absent.csv", "404")])
def test_load_catalog_reports_failed_download_and_caches_nothing(
    tmp_path, monkeypatch, name, cause
):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("STARMASS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("STARMASS_PAPER_URL", f"http://127.0.0.1:{server.server_port}/{name}")
        with pytest.raises(InputError, match=cause):
            load_catalog("paper")
        server.shutdown()
    with pytest.raises(InputError, match="connection failed"):
        load_catalog("paper")
    assert not list(get_cache_directory().glob("*"))
    assert get_default_source() == "demo"


@pytest.mark.slow
def test_load_catalog_downloads_eco_and_converts_velocity(shared_data, tmp_path, monkeypatch):
    file = shared_data / "surveys" / "ECO_DR1_withradec.csv"
    handler = partial(SimpleHTTPRequestHandler, directory=file.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("STARMASS_CACHE", str(tmp_path))
        monkeypatch.setenv("STARMASS_ECO_URL", f"http://127.0.0.1:{server.server_port}/{file.name}")
        eco = load_catalog("eco")
        server.shutdown()
    assert eco.digest == load_catalog("eco").digest == load_catalog(file).digest
    assert "Moffett" in eco.published.credit and not eco.is_paper
    assert len(eco.table) == 12_681 and dict(eco.roles)["redshift"] == "CZ"
    assert eco.table["redshift"][1] == pytest.approx(4338.9 / 299_792.458)
    assert eco.covariates == ("MODELU_RCORR", "R90", "redshift")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "missing", "mass", "first", "derived"),
    [
        ("edge_califa_ecsv.csv", 671, 1, "caMstars", "1", "caeMstars"),
        ("s4gbars_table.dat", 1322, 0, "logmstar", "ESO013-016", "logfgas"),
        ("lvdb_dwarf_all.csv", 911, 5, "mass_stellar", "antlia_2", "distance_modulus"),
    ],
)
def test_load_catalog_finds_masses_in_real_tables(
    shared_data, name, rows, missing, mass, first, derived
):
    catalog = load_catalog(shared_data / "catalogs" / name)
    table = catalog.table
    assert (len(table), table["log_mass"].isna().sum(), table["id"][0]) == (rows, missing, first)
    assert (dict(catalog.roles)["mass"], catalog.mass_scale) == (mass, "log10")
    assert derived in catalog.left_out and derived not in catalog.covariates
    assert not table[list(catalog.covariates)].isin([-99, -999.999]).any(axis=None)


def test_load_catalog_requires_mass_in_casjobs_export(shared_data):
    path = shared_data / "catalogs" / "casjobs_sdss_nomass.csv"
    with pytest.raises(InputError, match="no stellar-mass column"):
        load_catalog(path)
    table = load_catalog(path, require_mass=False).table
    assert (table["id"][0], table["redshift"][0]) == ("1237648675603808635", 0.04958897)
    assert table["petroMag_u"].min() > 0


def test_load_matching_catalog_inherits_roles(tmp_path):
    model = build_from_columns(
        {"M": LOG_MASS, "zz": REDSHIFT, "z": NOISE}, roles=[("mass", "M"), ("redshift", "zz")]
    )
    (tmp_path / "new.csv").write_text("name,ZZ,z\nx,0.15,0.7\n")
    row = load_matching_catalog(tmp_path / "new.csv", model).table.iloc[0]
    assert (row["id"], row["redshift"], row["z"]) == ("x", 0.15, 0.7) and np.isnan(row["log_mass"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "redshift", "used", "unused"),
    [
        ("surveys/RESOLVEdata_G3catalog_luminosity.csv", "cz", "2kmag", "logmbary"),
        ("surveys/resolve_ugriz.csv", "redshift", "zmag", None),
        ("catalogs/edge_califa_ecsv.csv", "cazgas", "caSr", "caSFR"),
        ("catalogs/s4gbars_table.dat", None, "B_tc", "logfgas"),
        ("catalogs/lvdb_dwarf_all.csv", None, "rhalf", "M_V"),
    ],
)
def test_load_catalog_selects_covariates_in_real_tables(shared_data, name, redshift, used, unused):
    catalog = load_catalog(shared_data / name)
    assert dict(catalog.roles).get("redshift") == redshift
    assert used in catalog.covariates and unused in (*catalog.left_out, None)
