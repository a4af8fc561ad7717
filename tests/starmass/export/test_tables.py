import re

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import starmass
from starmass import Settings, open_study
from starmass.catalog import mock_survey, read_table, serialize_table
from starmass.export.tables import add_label_columns, prepare_export
from starmass.pipeline.web import open_web
from starmass.result import Result
from starmass.runtime.store import StageResult

pytestmark = pytest.mark.filterwarnings("ignore::astropy.units.UnitsWarning")


SLOPE_COMMAND = ["slope", "--catalog", "demo", "--knots", 0]


def export_text(result, name):
    table, units, provenance = prepare_export(result, name)
    return serialize_table(table, name, units, provenance=provenance).decode("ascii")


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits"])
@pytest.mark.slow
def test_predict_output_round_trips_exactly(run_cli, catalog_path, tmp_path, suffix):
    out = tmp_path / f"masses.{suffix}"
    assert (
        run_cli(
            "predict", "--catalog", catalog_path, "--knots", 0, "--with-columns", "--out", out
        ).code
        == 0
    )
    study = open_study(Settings(catalog=catalog_path, knots=0))
    reloaded, expected = read_table(out), starmass.predict_masses(study).with_columns
    assert reloaded["id"].to_list() == pd.read_parquet(catalog_path)["id"].to_list()
    reloaded["reason"] = reloaded["reason"].astype("str").fillna("")
    pd.testing.assert_frame_equal(reloaded, expected, check_exact=True, check_dtype=False)
    np.testing.assert_array_equal(reloaded["catalog_log_mass"], study.y)


@pytest.mark.parametrize("suffix", ["ecsv", "fits"])
@pytest.mark.slow
def test_export_keeps_units_and_simulated_label(run_cli, tmp_path, suffix):
    run_cli("mass", "--catalog", "demo", "--knots", 0, "--out", tmp_path / f"mass.{suffix}")
    table = Table.read(tmp_path / f"mass.{suffix}")
    units = [str(table[name].unit) for name in ("estimate", "std_error", "level")]
    assert units == ["log(solMass)" if suffix == "fits" else "dex(solMass)", "dex", "None"]
    assert table["simulated"].all()


@pytest.mark.slow
def test_latex_export_has_units_and_simulated_label(run_cli, tmp_path):
    run_cli("slope", "--catalog", "demo", "--scale", "linear", "--out", tmp_path / "slope.tex")
    names, units, *_ = re.findall(r".*&.*", text := (tmp_path / "slope.tex").read_text())
    assert "Standard error" in names
    assert r"\caption{Simulated data" in text
    assert "Mpc" in units


def test_add_label_columns_adds_unit_columns_to_csv():
    table = pd.DataFrame({"id": ["a"], "ra": [1.0], "r": [19.0]})
    assert (
        add_label_columns(table, "a.csv", {"ra": "deg", "r": "deg"}, False)[0]["unit"][0] == "deg"
    )
    mixed = add_label_columns(table, "a.csv", {"ra": "deg"}, False)[0]
    assert mixed.drop(columns=table.columns).to_dict("list") == {"ra_unit": ["deg"]}


@pytest.mark.slow
def test_exported_sample_gives_same_slope(run_cli, tmp_path):
    def compute_slope_table(catalog_path):
        return starmass.estimate_slope(open_study(Settings(catalog=catalog_path, knots=0))).table

    assert run_cli("sample", "--catalog", "demo", "--out", tmp_path / "sample.csv").code == 0
    pd.testing.assert_frame_equal(
        compute_slope_table(tmp_path / "sample.csv"), compute_slope_table("demo")
    )


@pytest.mark.slow
def test_exported_filaments_round_trip(tmp_path):
    web = open_web(StageResult(None, mock_survey()), Settings(distances="traced"))
    table, units = add_label_columns(web.to_table(), "a.csv", {"ra": "deg", "dec": "deg"}, True)
    starmass.write_table(table, tmp_path / "a.csv", units)
    reloaded = open_web(StageResult(None, mock_survey(9)), Settings(distances=tmp_path / "a.csv"))
    assert reloaded.summary()["points"].to_list() == web.summary()["points"].to_list()


@pytest.mark.slow
def test_latex_export_has_readable_headings_and_omits_details(slope_result):
    lines = export_text(slope_result, "a.tex").splitlines()
    assert lines[1].startswith(r"\caption{Simulated data. 2,000 galaxies")
    cells = [line.removesuffix(r" \\").split(" & ") for line in lines if " & " in line]
    columns = {heading: values for heading, *values in zip(*cells, strict=True)}
    row = slope_result.table.iloc[0]
    assert columns["Estimate"][:2] == ["dex/dex", f"${row.estimate:.3f}$"]
    assert columns["Standard error"][:2] == ["dex/dex", f"{row.std_error:#.2g}"]
    assert len(columns) < slope_result.table.shape[1] - 4 and not any(
        "_" in name for name in columns
    )


@pytest.mark.parametrize(
    ("estimate", "error", "expected"),
    [
        (1.23456, 0.0996, "1.23 & 0.10"),
        (123456.7, 2345.6, "123500 & 2300"),
        (-0.00001, 0.02, "0.000 & 0.020"),
        (-2.5e-13, np.nan, r"$-2.5$$\times$10$^{-13}$ & "),
    ],
)
def test_latex_export_rounds_error_to_two_digits(estimate, error, expected):
    result = Result(pd.DataFrame({"estimate": [estimate], "std_error": [error]}))
    assert f"\n{expected} \\\\\n" in export_text(result, "a.tex")


@pytest.mark.slow
def test_export_preserves_dex_per_dex_unit(run_cli, tmp_path):
    for name in ("a.ecsv", "a.vot", "a.fits"):
        assert run_cli(*SLOPE_COMMAND, "--out", tmp_path / name).code == 0
    assert "{name: estimate, unit: dex/dex," in (tmp_path / "a.ecsv").read_text()
    assert Table.read(tmp_path / "a.ecsv")["estimate"].description == "In dex/dex"
    assert re.search('name="estimate"[^>]* unit="dex/dex"', (tmp_path / "a.vot").read_text())
    assert b"= 'dex/dex '" in (tmp_path / "a.fits").read_bytes()
