"""Column roles and units, through the command, the Data page and the report."""

import json

import numpy as np
import pytest

from starmass.estimation.queries import estimate_total_slope
from starmass.export.report import render_report_html
from starmass.pipeline.fit import open_study
from starmass.settings.model import Settings
from tests.starmass.catalog.sample_tables import FILLERS, draw_mass_derived_column, draw_survey


def save_csv(table, path):
    table.to_csv(path, index=False)
    return str(path)


def estimate_slope(path, **fields):
    return estimate_total_slope(open_study(Settings(catalog=path, **fields)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_slope_is_invariant_to_column_names_and_units(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, mass = draw_survey(rng)
    clean = estimate_slope(save_csv(table, tmp_path / "clean.csv"))
    table = table.assign(
        q=draw_mass_derived_column(table, mass, rng.choice([*FILLERS]), rng),
        **{"Mstar [1e10 Msun]": 10 ** (table.pop("logMass") - 10)},
        Vhel=table.pop("z") * 299_792.458,
        dskel_kpc=table.pop("d_fil") * 1000,
    ).rename(columns={"gmag": "MAG_G", "rmag": "MAG_R"})
    result = estimate_slope(save_csv(table[rng.permutation(table.columns)], tmp_path / "other.csv"))
    assert (result.estimate, result.std_error) == pytest.approx((clean.estimate, clean.std_error))


@pytest.mark.slow
def test_slope_command_accepts_its_suggested_redshift_option(run_cli, tmp_path):
    table = draw_survey(np.random.default_rng(0))[0]
    expected = estimate_slope(save_csv(table, tmp_path / "clean.csv")).estimate
    arguments = [
        "slope",
        "--json",
        "--catalog",
        save_csv(table.rename(columns={"z": "zz"}), tmp_path / "a.csv"),
    ]
    first_run = run_cli(*arguments)
    assert first_run.code and "--role redshift=zz" in first_run.err
    output = json.loads(run_cli(*arguments, "--role", "redshift=zz").out)
    assert output["results"][0]["estimate"] == pytest.approx(expected)
    assert not run_cli(*arguments, "--role", "redshift=").code


@pytest.mark.slow
def test_slope_controls_for_spectrograph(tmp_path):
    rng = np.random.default_rng(0)
    table = draw_survey(rng, 1500)[0]
    is_legacy = rng.random(1500) < table["d_fil"].rank(pct=True)
    masses = {"Chabrier_MILES_total_mass": 10 ** (table.pop("logMass") + 0.5 * is_legacy)}
    path = save_csv(
        table.assign(**masses, plate=np.where(is_legacy, 500, 5000)), tmp_path / "a.csv"
    )
    controlled, uncontrolled = estimate_slope(path), estimate_slope(path, roles=[("plate", "")])
    assert controlled.lower < 0 < controlled.upper and uncontrolled.lower > 0.3


@pytest.mark.slow
def test_data_page_answers_reach_settings_and_report(open_page):
    table = draw_survey(np.random.default_rng(0))[0]
    table = table.assign(ra=table["ra"] / 15, logMhalo=table["logMass"].fillna(-2) + 2)
    app = open_page("data")
    text = table.drop(columns="z").to_csv(index=False).encode()
    app.file_uploader(key="catalog_upload").set_value(("mine.csv", text, "text/csv")).run()
    app.button(key="answer_units_ra_h").click().run()
    app.button(key="answer_roles_redshift_").click().run()
    settings = app.session_state.settings
    assert (settings.units, settings.roles) == ((("ra", "h"),), (("redshift", ""),))
    assert not app.warning and any("Columns read" in text.value for text in app.markdown)
    assert "ra = ra (h)" in render_report_html(open_study(settings))

    app.switch_page("pages/features.py").run()
    app.multiselect(key="setting_covariates").select("logMhalo").run()
    assert "logMhalo is left out by default" in app.warning[0].value.replace("\\", "")
