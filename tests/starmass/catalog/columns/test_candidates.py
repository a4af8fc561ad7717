import numpy as np
import pandas as pd
import pytest

from starmass.catalog import Question, build_catalog
from starmass.catalog.columns.summary import require_redshift
from tests.starmass.catalog.sample_tables import (
    DISTANCE,
    LOG_MASS,
    NOISE,
    OTHER,
    RA,
    REDSHIFT,
    build_from_columns,
)

TOTAL_MASS = LOG_MASS + 1.5 + NOISE / 5
MAGNITUDE = 17 - 2.5 * (LOG_MASS - 10.5) + 5 * np.log10(REDSHIFT / 0.15) + OTHER / 5
METALLICITY = 0.02 * 10 ** (0.3 * (LOG_MASS - 10.5) + NOISE / 20)


def get_choices(columns, **options):
    with pytest.raises(Question) as error_info:
        require_redshift(build_from_columns(columns, **options))
    return list(error_info.value.choices)


def build_with_descriptions(columns, **descriptions):
    table = pd.DataFrame(columns)
    table.attrs = {"descriptions": descriptions}
    return build_catalog(table, "a.ecsv")


@pytest.mark.parametrize(("generic", "unit"), [("Mass", 1), ("Mass", 1e10), ("logmass", 1)])
@pytest.mark.parametrize(
    "stellar",
    ["MassType_Star", "mstar_surviving", "Mstel_30kpc", "StellarMassInRad", "mstar_nodust"],
)
def test_find_candidates_offers_stellar_mass_before_generic_mass(generic, stellar, unit):
    columns = {generic: 10**TOTAL_MASS / unit, stellar: 10**LOG_MASS / unit}
    assert get_choices(columns) == [stellar, generic]


@pytest.mark.parametrize(
    "other",
    [
        "Mass",
        "total_mass",
        "mstar_formed",
        "logmstar_fiber",
        "dellogmstar",
        "mstar_p84",
        "SubhaloMass",
    ],
)
def test_find_candidates_prefers_stellar_mass_without_question(other):
    catalog = build_from_columns({other: TOTAL_MASS, "logmstar": LOG_MASS})
    assert dict(catalog.roles)["mass"] == "logmstar"


@pytest.mark.parametrize("name", ["SubhaloMassStellar", "subhalo_stellar_mass", "Subhalo_Mstar"])
def test_find_candidates_accepts_stellar_mass_of_subhalo(name):
    columns = {"count": np.full(200, 200), "SubhaloMass": 10 ** (TOTAL_MASS - 10)}
    columns[name] = 10 ** (LOG_MASS - 10)
    assert "1e10 Msun" in get_choices(columns)
    catalog = build_from_columns(columns, units=[("mass", "1e10 Msun")])
    np.testing.assert_allclose(catalog.table["log_mass"], LOG_MASS)


@pytest.mark.parametrize("values", [LOG_MASS, 10 ** (LOG_MASS - 10)])
@pytest.mark.parametrize("name", ["host_mstar", "mstar_fluxscaled", "halo_stellar_mass"])
def test_rank_mass_choices_ranks_by_words_and_removes_by_values(name, values):
    rng = np.random.default_rng(0)
    columns = {"votes": rng.poisson(9, 200), "version": np.full(200, 10.5), "c1": TOTAL_MASS}
    columns |= {"serial": 10**7 + np.arange(200), "log_mhalo": TOTAL_MASS, name: values}
    assert get_choices(columns) == [name, "c1", "log_mhalo", ""]


@pytest.mark.parametrize(
    "name", ["d_fil_dtfe", "DFIL3SIG", "disperse_dskel", "FilamentDistance3D", "dist_from_spine"]
)
def test_find_candidates_finds_distance_with_qualifier(name):
    decoys = dict.fromkeys(["d_fil_err", "r_profile", "dist_filter", "n_fil"], np.abs(NOISE))
    catalog = build_from_columns({"logM": LOG_MASS, "log_dfil": NOISE} | decoys | {name: DISTANCE})
    assert dict(catalog.roles)["dist_filament"] == name


def test_find_candidates_asks_for_differing_or_doubtful_distance():
    columns = {"logM": LOG_MASS, "d_fil": DISTANCE, "d_fil_5sigma": DISTANCE + np.abs(NOISE)}
    assert get_choices(columns) == ["d_fil", "d_fil_5sigma"]
    assert not build_from_columns(columns, roles=[("dist_filament", "d_fil")]).covariates
    assert get_choices({"logM": LOG_MASS, "d_fil_norm": DISTANCE}) == ["d_fil_norm", ""]


@pytest.mark.parametrize("distance", ["D_Mpc", "DL", "lum_dist", "Distance"])
@pytest.mark.parametrize(("name", "factor"), [("Z", 1), ("Z", 50), ("Z_gas", 1)])
def test_find_candidates_offers_distance_before_metallicity(distance, name, factor):
    columns = {"logM": LOG_MASS, distance: 4400 * REDSHIFT}
    assert get_choices(columns | {name: factor * METALLICITY}) == [distance, name, ""]
    assert dict(build_from_columns(columns | {name: REDSHIFT}).roles)["redshift"] == name


def test_find_candidates_doubts_redshift_that_rises_with_brightness():
    columns = {"logM": LOG_MASS, "rmag": MAGNITUDE, "Z": 50 * METALLICITY}
    assert get_choices(columns) == ["Z", ""]
    assert dict(build_from_columns(columns | {"z_2df": REDSHIFT}).roles)["redshift"] == "z_2df"


@pytest.mark.parametrize("name", ["dist_cluster", "dist_5nn", "dist_edge", "R_proj_Mpc"])
def test_find_candidates_ignores_separations_for_redshift(name):
    catalog = build_from_columns({"logM": LOG_MASS, "z": REDSHIFT, name: 5 * DISTANCE})
    assert dict(catalog.roles)["redshift"] == "z"


@pytest.mark.parametrize(
    "description", ["Uniform pipeline redshift", "High-quality redshift", "Solar-frame redshift"]
)
def test_find_candidates_keeps_role_despite_incidental_word(description):
    columns = {"logM": LOG_MASS, "redshift": REDSHIFT, "ra": RA}
    catalog = build_with_descriptions(columns, redshift=description, ra="RA of the host galaxy")
    assert dict(catalog.roles) == {"mass": "logM", "ra": "ra", "redshift": "redshift"}


def test_rank_redshift_choices_offers_conflicting_column():
    columns = {"logM": LOG_MASS, "ellip": np.abs(NOISE) / 5, "redshift": REDSHIFT}
    with pytest.raises(Question) as error_info:
        require_redshift(build_with_descriptions(columns, redshift="Redshift of the host group"))
    assert list(error_info.value.choices) == ["redshift", "ellip", ""]
