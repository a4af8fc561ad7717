import json

import pandas as pd
import pytest

from starmass import diagnose, open_study
from starmass.catalog import load_catalog, mock_survey
from starmass.settings.model import Settings
from starmass.study import variations
from starmass.study.covariates import covariate_slopes
from starmass.study.curve import binned_curve
from starmass.study.groups import compare_groups
from starmass.study.power import slope_power
from starmass.study.scan import scan_redshifts
from starmass.study.sensitivity import slope_sensitivity

FIELDS = {"question", "recipe", "learner", "rule", "estimate", "std_error", "lower", "upper"}

CALLS = {
    "curve": binned_curve,
    "curve --bins 4": lambda study: binned_curve(study, 4),
    "sensitivity": slope_sensitivity,
    "variations": variations.slope_variations,
    "covariates --column err_r --column ra": lambda study: covariate_slopes(study, ["err_r", "ra"]),
    "power": slope_power,
    "power --power 0.9 --slope -0.002": lambda study: slope_power(study, 0.9, -0.002),
    "groups": compare_groups,
    "groups --by err_r --threshold 0.02 --hold nothing --hold sn2_i": lambda study: compare_groups(
        study, "err_r", 0.02, ["nothing", "sn2_i"]
    ),
    "diagnose missing --column err_r": lambda study: diagnose(study, "missing", column="err_r"),
    "scan --width 0.01": lambda study: scan_redshifts(study.settings, 0.01),
}


@pytest.fixture
def catalog(tmp_path):
    mock_survey(200).table.to_csv(tmp_path / "galaxies.csv", index=False)
    return tmp_path / "galaxies.csv"


@pytest.mark.slow
def test_json_output_has_documented_fields(run_cli):
    run = run_cli("mass", "--json", "--learner", "lr", "--learner", "nb", "--rule", "min-cv")
    payload = json.loads(run.out)
    assert payload.keys() >= {"n", "n_missing", "d", "notes", "summary", "results"}
    assert any("simulated" in note for note in payload["notes"])
    assert all({*FIELDS, "p_value"} <= row.keys() for row in payload["results"])
    assert [(row["question"], row["recipe"], row["learner"]) for row in payload["results"]] == [
        ("mass", "standard", "lr"),
        ("prediction", "standard", "lr"),
        ("mass", "standard", "nb"),
        ("prediction", "standard", "nb"),
        ("mass", "refit", None),
    ]


@pytest.mark.slow
def test_predict_writes_every_galaxy_and_preserves_input(run_cli, catalog, tmp_path):
    arguments = ["predict", "--catalog", catalog, "--knots", 0, "--z-range", 0.4, 0.415, "--out"]
    before = catalog.read_bytes()
    assert run_cli(*arguments, catalog).code == 2
    assert catalog.read_bytes() == before

    assert run_cli(*arguments, tmp_path / "out.csv").code == 0
    table = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert " ".join(table).startswith("id log_mass lower upper prediction_lower prediction_upper")
    assert table["id"].to_list() == mock_survey(200).table["id"].to_list()
    assert table.eval("lower < log_mass < upper").all()


@pytest.mark.slow
def test_predict_output_is_not_reloaded_as_measured_mass(run_cli, catalog, tmp_path):
    run_cli(
        "predict",
        "--catalog",
        catalog,
        "--knots",
        0,
        "--with-columns",
        "--completed=2",
        "--out",
        tmp_path / "a.fits",
    )
    before, after = load_catalog(catalog), load_catalog(tmp_path / "a.fits")
    pd.testing.assert_series_equal(after.table["log_mass"], before.table["log_mass"])
    assert after.covariates == before.covariates
    run_cli("sample", "--catalog", tmp_path / "a.fits", "--out", tmp_path / "b.csv")
    assert load_catalog(tmp_path / "b.csv").table["log_mass"].equals(before.table["log_mass"])


@pytest.mark.slow
def test_predict_flags_galaxies_outside_sample_range(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mock_survey(60).table[["log_mass", "modelMag_r"]].to_csv("all.csv", index=False)
    (tmp_path / "new.csv").write_text("id,modelMag_r\na,19.5\nb,14\n")
    run = run_cli(
        "predict", "--catalog", "all.csv", "--for", "new.csv", "--with-columns", "--out=a.csv"
    )
    assert "most often in modelMag_r" in run.err
    assert pd.read_csv("a.csv")["out_of_range"].to_list() == [False, True]


def test_slope_rejects_catalog_as_filament_file(run_cli, catalog):
    assert "--positions" in run_cli("slope", "--catalog", catalog, "--distances", catalog).err


@pytest.mark.parametrize("form", ["csv", "fits"])
@pytest.mark.slow
def test_sample_preserves_simulated_label_across_files(run_cli, tmp_path, form):
    first_path, second_path = tmp_path / f"a.{form}", tmp_path / "b.csv"
    run_cli("sample", "--catalog", "demo", "--cut", "modelMag_r::19", "--out", first_path)
    assert (
        "These galaxies are simulated."
        in run_cli("sample", "--catalog", first_path, "--out", second_path).err
    )
    assert pd.read_csv(second_path).filter(like="simulated").all().to_dict() == {"simulated": True}


@pytest.mark.slow
def test_predict_excludes_own_mass_of_galaxy_without_id(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = mock_survey(60).table[["log_mass", "modelMag_g", "modelMag_r"]]
    table.to_csv("all.csv", index=False)
    table.tail(20).drop(columns="log_mass").to_csv("some.csv", index=False)
    run_cli("predict", "--catalog", "all.csv", "--knots", 0, "--out", "a.csv")
    run_cli("predict", "--catalog", "all.csv", "--knots", 0, "--for", "some.csv", "--out", "b.csv")
    expected = pd.read_csv("a.csv")["log_mass"].tail(20).to_list()
    assert pd.read_csv("b.csv")["log_mass"].to_list() == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_predict_on_cluster_matches_local_result(run_cli, catalog, tmp_path):
    distributed = pytest.importorskip("distributed")
    arguments = ["predict", "--catalog", catalog, "--knots", 0, "--out"]
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp", **options) as dask:
        assert (
            run_cli(
                *arguments, tmp_path / "cluster.csv", "--scheduler", dask.scheduler_address
            ).code
            == 0
        )
    run_cli(*arguments, tmp_path / "local.csv")
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / f) for f in ("cluster.csv", "local.csv"))
    )


@pytest.mark.parametrize("command", CALLS)
@pytest.mark.slow
def test_command_output_matches_library_result(run_cli, command, tmp_path, monkeypatch):
    monkeypatch.setattr(variations, "NAMED_LEARNERS", ())
    result = CALLS[command](open_study(Settings(shuffles=3)))
    arguments = [*command.split(), "--catalog", "demo", "--shuffles", "3"]
    payload = json.loads(run_cli(*arguments, "--json", "--out", tmp_path / "table.csv").out)
    assert (payload["n"], payload["summary"]) == (2000, result.sentence)
    assert (
        set(result.numbers) < set(payload) and "These galaxies are simulated." in payload["notes"]
    )
    numbers = result.table.select_dtypes("float")
    for table in (pd.DataFrame(payload["results"]), pd.read_csv(tmp_path / "table.csv")):
        pd.testing.assert_frame_equal(table[numbers.columns].astype(float), numbers)
    assert run_cli(*arguments).out.rstrip().endswith(result.sentence)


@pytest.mark.parametrize("command", ["curve", "sensitivity", "variations", "power", "groups"])
@pytest.mark.slow
def test_command_rejects_catalog_without_distances(run_cli, command, shared_data):
    run = run_cli(command, "--catalog", shared_data / "catalogs" / "edge_califa_ecsv.csv")
    assert run.code == 2 and "distance to a filament" in run.err and not run.out


@pytest.mark.slow
def test_estimator_note_is_printed_under_rows(run_cli, eco_cached):
    arguments = ["slope", "--catalog", "eco", "--shuffles", 0, "--knots", 0, "--learner", "nb"]
    payload = json.loads(run_cli(*arguments, "--json").out)
    note = payload["notes"][payload["note_codes"].index("estimator")]
    run = run_cli(*arguments)
    # The rows follow the sample's description, a blank line and the header.
    assert run.out.splitlines()[3 + len(payload["results"])] == f"Note: {note}"
    assert note not in run.err
