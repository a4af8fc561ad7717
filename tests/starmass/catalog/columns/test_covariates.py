import numpy as np
import pandas as pd
import pytest

from starmass.catalog import build_catalog
from starmass.catalog.columns.summary import build_covariate_notes
from starmass.catalog.schema import REASON_LABEL
from tests.starmass.catalog.sample_tables import FILLERS, draw_mass_derived_column, draw_survey


@pytest.mark.parametrize("filler", FILLERS)
def test_build_catalog_excludes_mass_derived_column_for_any_filler(filler):
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng)
    catalog = build_catalog(
        table.assign(q=draw_mass_derived_column(table, mass, filler, rng)), "a.csv"
    )
    assert catalog.covariates == ("gmag", "rmag", "redshift")
    assert [note.severity for note in build_covariate_notes(catalog, ["rmag", "q"])] == ["warning"]


@pytest.mark.parametrize("names", [{"gmag": "c6"}, {"rmag": "c7"}, {"gmag": "c6", "rmag": "c7"}])
def test_build_catalog_excludes_filled_columns_with_unrecognised_magnitudes(names):
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng)
    fillers = [filler for filler in FILLERS if filler != "shuffled" or "rmag" not in names]
    added = {
        f"q{k}": draw_mass_derived_column(table, mass, filler, rng)
        for k, filler in enumerate(fillers)
    }
    catalog = build_catalog(table.assign(**added).rename(columns=names), "a.csv")
    assert catalog.left_out.keys() == added.keys()


@pytest.mark.parametrize("seed", range(8))
def test_build_catalog_keeps_independent_columns_that_predict_missingness(seed):
    rng = np.random.default_rng(seed)
    table, mass = draw_survey(rng, missing_fraction=0)
    table["delta"], table["kind"] = rng.normal(size=400), rng.integers(0, 3, 400)
    table["proxy"] = mass + rng.normal(0, 0.2, 400)
    risk = table["delta"] - 2 * (table["proxy"] - 10.8) + table["kind"] - 2
    table.loc[rng.random(400) < 1 / (1 + np.exp(-risk)), "logMass"] = np.nan
    assert not build_catalog(table, "a.csv").left_out


def test_build_catalog_keeps_only_observables_without_missing_masses():
    rng = np.random.default_rng(0)
    observables = ["petroR50_r", "u_r", "FLUX_W1", "snMedian", "EW_Halpha", "vdisp", "tmass_k"]
    unrecognised = ["lage", "Av", "chi2", "lsfr", "logmgas", "grp_absmag", "logmbary", "ML_r"]
    columns = {name: rng.normal(15, 1, 400) for name in unrecognised + observables}
    catalog = build_catalog(draw_survey(rng, missing_fraction=0)[0].assign(**columns), "a.csv")
    assert list(catalog.left_out) == unrecognised and set(observables) < set(catalog.covariates)


@pytest.mark.slow
def test_build_catalog_keeps_photometry_over_column_limit():
    rng = np.random.default_rng(0)
    table = draw_survey(rng)[0]
    noise = pd.DataFrame(rng.normal(size=(400, 230))).add_prefix("x")
    catalog = build_catalog(pd.concat([noise, table], axis=1), "a.csv")
    assert {"gmag", "rmag"} < set(catalog.covariates) and len(catalog.covariates) == 203


@pytest.mark.parametrize("missing_fraction", [0.3, 0.03])
@pytest.mark.parametrize("unmatched", [["gmag", "rmag", "R50"], ["gmag", "rmag", "R50", "snr"]])
def test_build_catalog_keeps_observables_of_matched_rows(missing_fraction, unmatched):
    rng = np.random.default_rng(0)
    table = draw_survey(rng, missing_fraction=missing_fraction)[0]
    table = table.assign(R50=rng.gamma(4, 1, 400), snr=rng.gamma(4, 3, 400))
    table.loc[table["logMass"].isna(), unmatched] = -9999
    assert build_catalog(table, "a.csv").covariates == ("gmag", "rmag", "R50", "snr", "redshift")


def test_build_covariate_notes_warns_if_every_column_is_excluded():
    rng = np.random.default_rng(0)
    table = draw_survey(rng, missing_fraction=0)[0].rename(columns={"gmag": "c1", "rmag": "c2"})
    assert [n.code for n in build_covariate_notes(build_catalog(table, "a.csv"), [])] == [
        "no-covariates"
    ]


@pytest.mark.parametrize("filler", FILLERS)
@pytest.mark.parametrize("names", [["Re_kpc"], ["vdisp"], ["petroR50", "petroR90"], ["u_r"]])
def test_build_catalog_excludes_filled_observable(filler, names):
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng)
    values = 3 + mass - 10.8 + rng.normal(0, 0.1, 400)
    values = np.where(table["logMass"].isna(), FILLERS[filler](values, rng), values)
    table = table.assign(**{name: values * (1 + k) for k, name in enumerate(names)})
    assert build_catalog(table, "a.csv").covariates == ("gmag", "rmag", "redshift")


@pytest.mark.parametrize("column", ["rmag", "R50", "z"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_build_catalog_keeps_observable_whose_tail_lacks_masses(column, sign):
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng, missing_fraction=0)
    table["R50"] = 3 * 10 ** (0.4 * (mass - 10.8) + rng.normal(0, 0.05, 400))
    table.loc[(sign * table[column]).rank(pct=True) > 0.8, "logMass"] = np.nan
    assert not build_catalog(table, "a.csv").left_out


def test_build_catalog_excludes_other_masses_with_observable_names():
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng, missing_fraction=0)
    names = [
        "lmgas_re",
        "logMHI_R50",
        "Mmol_r90",
        "atomic_reff",
        "sfr_re",
        "OH_Re",
        "cold_petroR50",
    ]
    derived = {name: mass - 1 + rng.normal(0, 0.1, 400) for name in names}
    derived["ism_Re"] = 10 ** (mass + rng.normal(0, 0.1, 400))
    table = table.assign(**derived, log_lum_r=mass + rng.normal(0, 0.2, 400))
    assert list(build_catalog(table, "a.csv").left_out) == list(derived)


def test_build_catalog_recognises_concatenated_names_without_mass():
    rng = np.random.default_rng(0)
    observables = ["R90KPC", "EWHA", "HAEW", "REFFARCSEC", "GALRE_r", "EWOII3727", "logd25", "SNRG"]
    others = ["REGION", "shape_round_frac", "NEWS", "REST", "magphys_ldust"]
    table = pd.DataFrame({name: rng.gamma(3, 1, 400) for name in observables + others})
    assert list(build_catalog(table, "a.csv", require_mass=False).covariates) == observables


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("UVX", 10**18, 10**18 + 3000), ("HALOID", 1, 60), ("FLUXID", 1, 9000), ("mag_key", 1, 99)],
)
def test_build_catalog_excludes_second_id(name, low, high):
    rng = np.random.default_rng(0)
    values = rng.integers(low, high, 400) + (name == "UVX") * rng.integers(0, 90, 400) * 10**16
    catalog = build_catalog(draw_survey(rng)[0].assign(**{name: values}), "a.csv")
    assert catalog.left_out == {name: REASON_LABEL}
