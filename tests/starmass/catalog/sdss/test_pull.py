import json

import numpy as np
import pandas as pd
import pytest

from starmass.catalog import load_catalog, read_table
from starmass.catalog.sdss import MASS_CATALOGS, Query, count_galaxies, fetch, pull
from starmass.errors import InputError
from starmass.export.citations import collect_citations
from starmass.pipeline.fit import open_study
from starmass.settings.model import Settings
from tests.skyserver import ERROR_PAGE, MASS_OFFSETS, SkyServer, build_skyserver_tables
from tests.starmass.catalog.sdss.helpers import (
    FULL_QUERY,
    NARROW_QUERY,
    assert_same_galaxies,
    build_row_fault,
    fetch_catalog,
    select_expected,
)

TIMEOUTS = [
    (200, ERROR_PAGE.format("Execution Timeout Expired. The timeout period elapsed.")),
    (500, '{"ErrorCode": 500, "ErrorMessage": "Timeout expired."}'),
    (504, ""),
]


def list_row_queries(skyserver):
    return [sql for sql in skyserver.queries if "PhotoObj" in sql and "COUNT" not in sql]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.fits", "a.ecsv", "a.parquet", "a.b.tsv.gz"])
def test_fetch_returns_exact_galaxies_and_full_position_slice(skyserver, survey, tmp_path, name):
    catalog = fetch_catalog(NARROW_QUERY, tmp_path / name)
    assert_same_galaxies(catalog, select_expected(survey, NARROW_QUERY))
    assert catalog.table["log_mass"].isna().mean() > 0.2
    assert max(map(int, catalog.table["id"])) > 2**63
    assert set(catalog.covariates) == {*survey.covariates, "instrument"}
    assert catalog.table["instrument"].tolist() == (catalog.raw["instrument"] == "BOSS").tolist()
    in_slice = survey.positions[survey.positions["redshift"] <= 0.405]
    assert sorted(catalog.positions["ra"]) == sorted(in_slice["ra"])
    assert skyserver.releases == {16}


@pytest.mark.slow
@pytest.mark.parametrize("name", MASS_CATALOGS)
def test_fetch_reads_each_mass_catalog(skyserver, survey, tmp_path, name):
    query = Query(NARROW_QUERY.z_range, release=18, masses=name)
    catalog = fetch_catalog(query, tmp_path / "a.parquet")
    table, is_boss = catalog.table.set_index("id"), catalog.raw["instrument"] == "BOSS"
    assert 0.5 < is_boss.mean() < 0.9
    offset = MASS_OFFSETS.get(MASS_CATALOGS[name].table, -np.log10(2) if "elodie" in name else 0)
    expected = select_expected(survey, NARROW_QUERY)["log_mass"] + offset
    if name == "mpa-jhu":
        expected[table.index[is_boss]] = np.nan
    np.testing.assert_allclose(table["log_mass"][expected.index], expected)
    assert skyserver.releases == {18}


@pytest.mark.slow
def test_fetch_wraps_ra_and_pads_positions(skyserver, survey, tmp_path):
    query = Query(
        FULL_QUERY.z_range, ra_range=(200, 160), dec_range=(10, 20), secure_redshifts=True
    )
    catalog = fetch_catalog(query, tmp_path / "a.csv")
    expected = select_expected(survey).loc[survey.table["id"][survey.raw["fiberID"] > 1]]
    expected = expected.query("(ra >= 200 or ra <= 160) and 10 <= dec <= 20")
    assert_same_galaxies(catalog, expected)
    assert catalog.positions["dec"].agg(["min", "max"]).tolist() == pytest.approx([5, 25], abs=0.1)
    assert not catalog.positions["ra"].between(167, 193).any()


@pytest.mark.slow
def test_fetch_deduplicates_repeated_fits(skyserver, survey, tmp_path, monkeypatch):
    tables = build_skyserver_tables(survey)
    fits = tables["sdssEbossFirefly"]
    tables["sdssEbossFirefly"] = pd.concat([fits.assign(Chabrier_MILES_total_mass=-9999), fits])
    server = SkyServer(tables)
    monkeypatch.setenv("STARMASS_SKYSERVER_URL", server.url)
    assert_same_galaxies(
        fetch_catalog(NARROW_QUERY, tmp_path / "a.csv"), select_expected(survey, NARROW_QUERY)
    )
    server.close()


@pytest.mark.slow
def test_fetch_resumes_and_then_works_offline(skyserver, survey, tmp_path, monkeypatch):
    monkeypatch.setattr(pull, "CHUNK_ROWS", 900)
    sent = []

    def fail_after_two_chunks(sql, body):
        if "COUNT" not in sql:
            if len(sent) == 2:
                return 503, ""
            sent.append(sql)
        return None

    skyserver.fault_hook = fail_after_two_chunks
    with pytest.raises(InputError, match="503"):
        fetch(FULL_QUERY, tmp_path / "a.csv")
    assert not list(tmp_path.glob("*.csv"))

    skyserver.reset()
    steps = []
    fetch(FULL_QUERY, tmp_path / "a.csv", lambda *step: steps.append(step))
    assert skyserver.queries and not set(sent) & set(skyserver.queries)
    assert steps[-1] == (2400 + len(survey.positions),) * 2
    assert 0 < np.diff([done for done, _ in steps]).max() <= 900

    skyserver.reset()
    assert_same_galaxies(fetch_catalog(FULL_QUERY, tmp_path / "b.csv"), select_expected(survey))
    assert not skyserver.queries
    assert count_galaxies(FULL_QUERY, refresh=True) == 2400
    assert len(skyserver.queries) == 1


@pytest.mark.slow
def test_fetch_splits_chunks_under_row_cap(skyserver, survey, tmp_path):
    skyserver.max_rows = 2000
    assert_same_galaxies(fetch_catalog(FULL_QUERY, tmp_path / "a.csv"), select_expected(survey))
    skyserver.reset()
    fetch(FULL_QUERY, tmp_path / "b.csv")
    assert not skyserver.queries


@pytest.mark.slow
@pytest.mark.parametrize("response", TIMEOUTS)
def test_fetch_splits_timed_out_query_without_repeating(skyserver, survey, tmp_path, response):
    skyserver.fault_hook = lambda sql, body: (
        response if "PhotoObj" in sql and body.count("\n") > 150 else None
    )
    assert_same_galaxies(
        fetch_catalog(NARROW_QUERY, tmp_path / "a.csv"), select_expected(survey, NARROW_QUERY)
    )
    assert len(set(skyserver.queries)) == len(skyserver.queries)


@pytest.mark.slow
def test_fetch_stops_after_consecutive_timeouts(skyserver, tmp_path):
    skyserver.fault_hook = build_row_fault(lambda body: TIMEOUTS[0])
    with pytest.raises(InputError, match="timed out"):
        fetch(FULL_QUERY, tmp_path / "a.csv")
    assert 1 < len(list_row_queries(skyserver)) <= pull.MAX_CONSECUTIVE_TIMEOUTS


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.fits", "a.ecsv", "a.vot", "a.parquet"])
def test_fetch_writes_provenance(skyserver, tmp_path, name):
    query = Query((0.401, 0.4012), 17, "portsmouth", dec_range=(5, 30))
    galaxies, _ = fetch(query, tmp_path / name)
    table = read_table(tmp_path / name)
    assert table.attrs["provenance"] == query.provenance and list(table) == list(galaxies)
    assert query.provenance["catalog"] == (
        "SDSS DR17, z 0.401 to 0.4012, Dec 5 to 30 (Portsmouth, passive; Kroupa IMF)"
    )
    assert load_catalog(tmp_path / name).name == query.provenance["catalog"]
    assert query.provenance["query"].split() == list_row_queries(skyserver)[0].split()


@pytest.mark.slow
def test_fetch_discards_wrong_cached_count(skyserver, survey, tmp_path):
    skyserver.fault_hook = lambda sql, body: (
        (200, "n\n400\n") if len(skyserver.queries) == 1 else None
    )
    with pytest.raises(InputError, match="counted 400"):
        fetch(NARROW_QUERY, tmp_path / "a.csv")
    assert_same_galaxies(
        fetch_catalog(NARROW_QUERY, tmp_path / "a.csv"), select_expected(survey, NARROW_QUERY)
    )


@pytest.mark.slow
def test_fetch_reports_empty_result_without_caching(skyserver, tmp_path):
    with pytest.raises(InputError, match="no galaxies in this redshift range"):
        fetch(Query((0.6, 0.7)), tmp_path / "a.csv")
    with pytest.raises(InputError, match="no galaxies"):
        count_galaxies(Query((0.6, 0.7)))
    assert len(skyserver.queries) == 2 and not (tmp_path / "a.csv").exists()


@pytest.mark.slow
def test_fetch_checks_size_limit_after_count(skyserver, tmp_path):
    skyserver.fault_hook = lambda sql, body: (200, "#Table1\nn\n9000000\n")
    with pytest.raises(InputError, match="limit of 3,000,000 rows"):
        fetch(FULL_QUERY, tmp_path / "a.csv")
    assert len(skyserver.queries) == 1


@pytest.mark.slow
def test_fetch_evicts_old_cache_files(skyserver, tmp_path, monkeypatch):
    monkeypatch.setattr(pull, "MAX_CACHE_BYTES", 1)
    fetch(NARROW_QUERY, tmp_path / "a.csv")
    fetch(Query((0.407, 0.408)), tmp_path / "a.csv")
    assert len(list((tmp_path / "cache" / "sdss").iterdir())) == 2


@pytest.mark.slow
def test_fetch_replaces_corrupt_cache(skyserver, survey, tmp_path):
    fetch(NARROW_QUERY, tmp_path / "a.csv")
    for file in (tmp_path / "cache" / "sdss").iterdir():
        file.write_bytes(file.read_bytes()[:5000])
    assert_same_galaxies(
        fetch_catalog(NARROW_QUERY, tmp_path / "b.csv"), select_expected(survey, NARROW_QUERY)
    )


@pytest.mark.slow
def test_fetch_command_output_gives_true_slope(skyserver, run_cli, tmp_path):
    path = tmp_path / "slice.csv"
    counted = run_cli("fetch", "--z-range", 0.4, 0.41, "--count")
    assert "2,400" in counted.out and "LEFT JOIN sdssEbossFirefly" in counted.err
    assert "Wrote 2,400 galaxies" in run_cli("fetch", "--z-range", 0.4, 0.41, "--out", path).out
    output = json.loads(run_cli("slope", "--catalog", path, "--scale", "linear", "--json").out)
    assert output["n"] == 2400
    cited = {work.arxiv for work in collect_citations(open_study(Settings(catalog=str(path))))}
    assert {"1912.02905", "1711.06575"} <= cited
    assert -0.02 < output["results"][0]["lower"] < output["results"][0]["upper"] < 0


@pytest.mark.slow
def test_fetch_command_rejects_unknown_format_before_querying(skyserver, run_cli, tmp_path):
    result = run_cli("fetch", "--z-range", 0.4, 0.41, "--out", tmp_path / "a.doc")
    assert (result.code, skyserver.queries) == (2, [])
    assert ".csv" in result.err
