import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15

from starmass import InputError, Settings, estimate_slope, load_catalog, open_sample, open_study
from starmass.catalog.sources.loading import load_matching_catalog
from starmass.estimation.null_distribution import select_shuffled_cuts

MAGNITUDES = {"mag_g": "mag(flux_g, 22.5)", "mag_r": "mag(flux_r, 22.5)"}


def test_defined_columns_get_roles_and_bands(galaxies, write_csv):
    path = write_csv(galaxies.drop(columns="logmstar"), "fluxes")
    definitions = MAGNITUDES | {"logmstar": "0.4 * (4.65 - mag_r + distmod(redshift)) + SFR / 9"}
    catalog = load_catalog(path, definitions=definitions.items())
    absolute = 22.5 - 2.5 * np.log10(galaxies["flux_r"])
    absolute -= Planck15.distmod(galaxies["cz"].to_numpy() / 299792.458).value
    expected = 0.4 * (4.65 - absolute) + galaxies["SFR"] / 9
    np.testing.assert_allclose(catalog.table["log_mass"], expected, atol=1e-4)
    assert catalog.schema.magnitude_column == "mag_r"


def test_definition_named_as_a_role_takes_it(galaxies, write_csv):
    catalog = load_catalog(write_csv(galaxies, "survey"), definitions=[("redshift", "cz/3e5+0.01")])
    np.testing.assert_allclose(catalog.table["redshift"], galaxies["cz"] / 3e5 + 0.01)


@pytest.mark.parametrize("mass", ["mass", "logmstar"])
def test_column_derived_from_mass_is_never_a_covariate(galaxies, write_csv, mass):
    masked = galaxies.assign(logmstar=galaxies["logmstar"].mask(galaxies.index % 3 == 0))
    definitions = {"ssfr": f"SFR - {mass}", "mag_i": "where(missing(ssfr), 17, 28 + ssfr)"}
    settings = Settings(write_csv(masked, "survey"), definitions=definitions)
    catalog = open_sample(settings).catalog
    for name in definitions:
        assert catalog.tells_mass(name) and name not in catalog.covariates
    with pytest.raises(InputError, match="would drop every galaxy without a mass"):
        open_sample(Settings(settings.catalog, cuts=[f"SFR-{mass}<-11"]))


@pytest.mark.parametrize(
    "options",
    [
        ["--cut", "SFR-mass<-11"],
        ["--cut", "SFR-mass::-11"],
        ["--cut", "10^SFR / 10^logmstar < 1e-11 and ra > 0"],
        ["--define", "ssfr=SFR-mass", "--cut", "ssfr::-11"],
        ["--define", "quenched=SFR-mass<-11", "--cut", "quenched=1"],
    ],
)
def test_cut_takes_expressions(galaxies, write_csv, run_cli, tmp_path, options):
    path, output = write_csv(galaxies, "survey"), tmp_path / "out.csv"
    run_cli("sample", "--catalog", path, *options, "--out", output)
    expected = galaxies.query("SFR - logmstar < -11")["objid"]
    assert pd.read_csv(output, comment="#")["id"].to_list() == expected.to_list()


def test_every_trend_option_takes_expressions(galaxies, write_csv):
    path = write_csv(galaxies, "survey")
    expected = estimate_slope(open_study(Settings(path, hold=["SFR"]))).first("slope")
    options = {"outcome": "2*mass", "hold": ["SFR/3+1"], "weights": "1+0*ra"}
    slope = estimate_slope(open_study(Settings(path, **options))).first("slope")
    assert slope.estimate == pytest.approx(2 * expected.estimate)
    study = open_study(Settings(path, covariates=["mag(flux_r, 22.5)", "redshift"]))
    assert "mag(flux_r, 22.5)" in study.features.sources


def test_expression_keeps_unit_of_file_column(galaxies, write_csv):
    path = write_csv(galaxies.assign(Mstar=10 ** galaxies.pop("logmstar")), "survey")
    counts = [
        len(open_sample(Settings(path, cuts=[cut])).rows) for cut in ("2*Mstar>2e10", "mass>10")
    ]
    assert counts[0] == counts[1] and 100 < counts[0] < 200


def test_definition_of_traced_distance_is_recomputed_on_shuffled_skies(small_settings):
    settings = Settings(
        small_settings.catalog, definitions={"near": "dist_filament < 3"}, cuts=["near=1"]
    )
    sample = open_sample(settings)
    assert sample.table["dist_filament"].max() < 3 < sample.catalog.table["dist_filament"].max()
    assert select_shuffled_cuts(sample.catalog, settings) == [("near=1", 1, 1)]


def test_new_galaxies_get_the_definitions(galaxies, write_csv):
    catalog = load_catalog(write_csv(galaxies, "survey"), definitions=MAGNITUDES.items())
    other = load_matching_catalog(write_csv(galaxies.drop(columns="logmstar")[:40], "new"), catalog)
    np.testing.assert_allclose(other.table["mag_r"], catalog.table["mag_r"][:40])


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ([("SFR", "ra")], "has a column SFR already"),
        ([("a", "b"), ("b", "ra")], "not defined before it"),
        ([("a", "ra"), ("a", "dec")], "defined twice"),
        ([("a b", "ra")], "needs a name"),
        ([("a", "flux_x * 2")], "no column flux_x. Did you mean"),
        ([("a", "log10(-ra)")], "gives no galaxy a value"),
        ([(f"a{k}", "ra") for k in range(101)], "At most 100"),
    ],
)
def test_invalid_definition_names_its_cause(galaxies, write_csv, definitions, message):
    with pytest.raises(InputError, match=message):
        load_catalog(write_csv(galaxies, "survey"), definitions=definitions)
