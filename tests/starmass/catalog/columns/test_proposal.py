import numpy as np
import pandas as pd
import pytest

from starmass.catalog import Question, build_catalog
from starmass.catalog.columns.summary import require_redshift
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import (
    LOG_MASS,
    NOISE,
    OTHER,
    REDSHIFT,
    build_from_columns,
)


def build_with_metadata(columns, **metadata):
    table = pd.DataFrame(columns)
    table.attrs = metadata
    return build_catalog(table, "a.fits")


@pytest.mark.parametrize(
    "name",
    [
        "Mstar",
        "logM*",
        "log M★",
        "LOG_MSTAR",
        "Stellar mass (Msun)",
        "lgm_tot_p50",
        "logM",
        "lmass",
    ],
)
@pytest.mark.parametrize("values", [LOG_MASS, 10**LOG_MASS])
def test_propose_roles_finds_mass_among_similar_names(name, values):
    decoys = ["halo_mass", "logMass_err", "M_HI", "lgm_tot_p16", "e_logM", "minLogMass"]
    catalog = build_from_columns(dict.fromkeys(decoys, LOG_MASS + NOISE) | {name: values})
    np.testing.assert_allclose(catalog.table["log_mass"], LOG_MASS)
    assert catalog.covariates == ()


def test_resolve_role_candidates_raises_question_for_two_masses():
    columns = {"mass_a": LOG_MASS, "mass_b": LOG_MASS + NOISE / 10, "R50": NOISE}
    with pytest.raises(InputError, match=r"stellar mass: mass_a, mass_b\?"):
        build_from_columns(columns)
    catalog = build_from_columns(columns, roles=[("mass", "MASS_B")])
    assert catalog.covariates == ("R50",) and catalog.column("mass_b") == "log_mass"


def test_propose_roles_merges_linear_and_log_mass():
    catalog = build_from_columns({"mass": 10**LOG_MASS, "log_mass": LOG_MASS.round(2)})
    np.testing.assert_allclose(catalog.table["log_mass"], LOG_MASS)
    assert catalog.covariates == ()


def test_propose_roles_classifies_z_by_values():
    catalog = build_from_columns({"mass": LOG_MASS, "z": 18 + NOISE, "Z": REDSHIFT})
    assert dict(catalog.roles)["redshift"] == "Z" and catalog.covariates == ("z", "redshift")
    assert "redshift" not in build_from_columns({"mass": LOG_MASS, "z": 18 + NOISE}).table


def test_propose_roles_raises_question_only_for_differing_positions():
    columns = {"mass": LOG_MASS, "ra": 100 + NOISE, "RA": 100 + NOISE + 1e-5}
    assert build_from_columns(columns).covariates == ()
    with pytest.raises(InputError, match="--role ra=ra, or --role ra=RA"):
        build_from_columns(columns | {"RA": 200 + NOISE})


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        *((name, 1) for name in ("Z_SDSS", "zHelio", "z_gama", "best.universe.redshift", "nsa_z")),
        *((name, 299_792.458) for name in ("cz", "Vhel", "HRV", "cz_lg", "velocity", "v_r")),
    ],
)
def test_propose_roles_finds_redshift_among_similar_names(name, factor):
    decoys = ["z_err", "zmax", "extinction_z", "extinction_i", "z_group", "zphot", "kcorr_z"]
    columns = dict.fromkeys(decoys, np.abs(NOISE) / 10) | {"GRPCZ": 9000 + 900 * OTHER}
    catalog = build_from_columns({"logM": LOG_MASS} | columns | {name: REDSHIFT * factor})
    np.testing.assert_allclose(catalog.table["redshift"], REDSHIFT)
    assert not catalog.photometric


def test_propose_roles_distinguishes_metallicity_from_redshift():
    columns = {"logM": LOG_MASS, "Z": 0.02 + NOISE / 300}
    assert dict(build_from_columns(columns | {"z_obs": REDSHIFT}).roles)["redshift"] == "z_obs"
    with pytest.raises(Question, match="redshift: Z, z_2df"):
        build_from_columns(columns | {"z_2df": REDSHIFT})
    assert (
        "redshift"
        not in build_with_metadata(columns, descriptions={"Z": "Stellar metallicity"}).table
    )


def test_propose_roles_uses_ucds_and_descriptions():
    columns = {"a": LOG_MASS, "b": 100 + NOISE, "c": OTHER, "d": REDSHIFT, "e": 5 + OTHER}
    catalog = build_with_metadata(
        columns | {"f": np.abs(NOISE) / 10, "mass": LOG_MASS + 2 + OTHER},
        ucds={"b": "pos.eq.ra;meta.main", "c": "pos.eq.dec", "f": "stat.error;src.redshift"},
        descriptions={
            "a": "Log of the stellar mass from the SED fit",
            "d": "Heliocentric redshift",
            "e": "Distance to the nearest filament",
            "f": "Error in the redshift",
            "mass": "Halo mass",
        },
    )
    assert "".join(column for _, column in catalog.roles) == "abcde"


@pytest.mark.parametrize("template", ["{}", "pos_{}", "{}_kpc"])
def test_propose_roles_finds_box_axes(template):
    coordinates = np.random.default_rng(1).uniform(-2, 5, (3, 200))
    factor = 1000 if "kpc" in template else 1
    axes = {template.format(axis): factor * v for axis, v in zip("xyz", coordinates, strict=True)}
    catalog = build_from_columns({"logM": LOG_MASS, "rmag": 18 + NOISE} | axes)
    np.testing.assert_allclose(catalog.table[["x", "y", "z"]].T, coordinates)
    assert catalog.covariates == ("rmag",) and "redshift" not in catalog.table
    require_redshift(catalog)
    pixels = build_from_columns(
        {"logM": LOG_MASS, "x": 900 * NOISE, "y": 900 * OTHER, "z": REDSHIFT}
    )
    assert dict(pixels.roles) == {"mass": "logM", "redshift": "z"}
