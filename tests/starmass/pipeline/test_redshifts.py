import numpy as np
import pytest

from starmass.catalog import Question, build_catalog, mock_survey, read_table
from starmass.errors import InputError
from starmass.pipeline.redshifts import find_rough_redshifts
from tests.starmass.pipeline.rough_survey import IS_FAINT, MAGNITUDE, ROW_COUNT, simulate_table

ERRORS = np.where(IS_FAINT, 0.01, 1e-4)


def run_rule(table, rule="auto", resolution=lambda: 0.002, **options):
    catalog = build_catalog(table, "survey", require_mass=False, **options)
    return find_rough_redshifts(catalog, rule, resolution)


def get_question(table):
    with pytest.raises(Question) as raised:
        run_rule(table)
    assert raised.value.setting == "rough_redshifts"
    return raised.value


@pytest.mark.parametrize(
    ("redshift_name", "name", "scale"),
    [
        *(("z", name, 1) for name in ("z_err", "zErr", "e_z", "Z_ERROR", "sigma_z", "dz")),
        *(("redshift", name, 1) for name in ("redshift_err", "z_err")),
        *(("cz", name, 3e5) for name in ("e_cz", "czerr", "vel_err", "z_err")),
        ("cz", "z_err", 1),
        ("z", "z_err [km/s]", 3e5),
        ("zspec", "zspec_err", 1),
        ("Z_NOQSO", "Z_ERR_NOQSO", 1),
    ],
)
def test_find_rough_redshifts_reads_error_column(redshift_name, name, scale):
    mask, (note,) = run_rule(simulate_table(IS_FAINT, redshift_name, **{name: ERRORS * scale}))
    np.testing.assert_array_equal(mask, IS_FAINT)
    assert note.code == "rough-redshifts"
    assert f"{IS_FAINT.sum():,} with {name} >" in note


@pytest.mark.parametrize(
    "metadata",
    [{"ucds": {"s": "stat.error;src.redshift"}}, {"descriptions": {"s": "Error on the redshift"}}],
)
def test_find_rough_redshifts_reads_error_metadata(metadata):
    table = simulate_table(s=ERRORS)
    table.attrs = metadata
    np.testing.assert_array_equal(run_rule(table)[0], IS_FAINT)


def test_find_rough_redshifts_prefers_redshift_error_to_band_error():
    table = simulate_table(z=MAGNITUDE, err_z=MAGNITUDE / 200, err_r=0.1, Z_ERR=ERRORS)
    np.testing.assert_array_equal(run_rule(table)[0], IS_FAINT)


@pytest.mark.parametrize(
    ("redshift_name", "columns"),
    [
        ("z", {"err_z": ERRORS, "err_r": ERRORS}),
        ("redshift", {"z": MAGNITUDE, "e_z": ERRORS + 0.01}),
        ("z", {"modelMagErr_z": ERRORS}),
        ("zspec", {"zphot_err": ERRORS}),
        ("zspec", {"z": MAGNITUDE / 100, "z_err": ERRORS}),
        ("cz", {"sigma_v": ERRORS * 3e5}),
        ("z", {"dz": (MAGNITUDE - 19) / 100}),
        ("z", {"z_err": np.resize([0, -1, np.nan], ROW_COUNT)}),
        ("z", {"q": MAGNITUDE / 20, "z_quality": np.where(IS_FAINT, 3, 1)}),
        ("z", {"has_photoz": IS_FAINT}),
    ],
)
def test_find_rough_redshifts_ignores_unrelated_columns(redshift_name, columns):
    table = simulate_table(False, redshift_name, **columns)
    mask, notes = run_rule(table, resolution=pytest.fail, roles=[("redshift", redshift_name)])
    assert not mask.any()
    assert not notes


@pytest.mark.parametrize(
    ("name", "rough", "precise"),
    [
        ("ZWARNING", 4, 0),
        ("NQ", 2, 4),
        ("is_photoz", True, False),
        ("has_specz", "no", "yes"),
        ("z_source", "Photo-z", "SDSS"),
    ],
)
def test_find_rough_redshifts_reads_known_flag(name, rough, precise):
    table = simulate_table(**{name: np.where(IS_FAINT, rough, precise)})
    np.testing.assert_array_equal(run_rule(table)[0], IS_FAINT)


@pytest.mark.parametrize(("name", "expected"), [("Z_NOQSO", IS_FAINT), ("Z", ~IS_FAINT)])
def test_find_rough_redshifts_matches_warning_to_redshift_fit(name, expected):
    table = simulate_table(False, name, ZWARNING=4 * ~IS_FAINT, ZWARNING_NOQSO=4 * IS_FAINT)
    np.testing.assert_array_equal(run_rule(table)[0], expected)


def test_find_rough_redshifts_resolves_unknown_flag_by_close_pairs():
    flags = np.where(IS_FAINT, *np.resize([[7, 0], [2, 1]], (ROW_COUNT, 2)).T)
    np.testing.assert_array_equal(run_rule(simulate_table(IS_FAINT, z_flag=flags))[0], IS_FAINT)


@pytest.mark.parametrize(
    ("columns", "prefix"),
    [
        ({"r": MAGNITUDE}, "r>19."),
        ({"flux_r": 10 ** (9 - 0.4 * MAGNITUDE)}, "flux_r<"),
        ({"survey": np.where(IS_FAINT, "B", "A")}, "survey=B"),
        ({"logmstar": np.where(IS_FAINT, np.nan, MAGNITUDE / 2)}, "has_mass=0"),
        ({}, "mag_from_mass>19."),
    ],
)
def test_find_rough_redshifts_offers_condition_that_excludes_rough_rows(columns, prefix):
    table = simulate_table(IS_FAINT, **columns)
    rule, fallback = get_question(table).choices
    assert rule.startswith(prefix)
    assert fallback == "none"
    mask, _ = run_rule(table, rule)
    assert mask[IS_FAINT].mean() > 0.99
    assert mask[~IS_FAINT].mean() < 0.05
    assert not run_rule(table, "none")[0].any()


@pytest.mark.parametrize("columns", [{}, {"z_err": 0.01}])
def test_find_rough_redshifts_asks_if_all_rows_are_rough(columns):
    assert list(get_question(simulate_table(True, **columns)).choices) == ["none"]


def test_find_rough_redshifts_adds_condition_to_stated_errors():
    mask, _ = run_rule(simulate_table(True, r=MAGNITUDE, z_err=ERRORS), "r<18")
    np.testing.assert_array_equal(mask, IS_FAINT | (MAGNITUDE < 18))


@pytest.mark.parametrize("rule", ["r", "faint", "q>1", "r>x", ""])
def test_find_rough_redshifts_rejects_invalid_rule(rule):
    with pytest.raises(InputError, match="takes auto, none or a condition"):
        run_rule(simulate_table(r=MAGNITUDE), rule)


def test_find_rough_redshifts_skips_photometric_catalog_and_missing_positions():
    assert not run_rule(simulate_table(True, "zphot", zphot_err=0.01))[0].any()
    assert not run_rule(simulate_table(z_err=ERRORS).drop(columns=["ra", "dec"]))[0].any()


@pytest.mark.slow
def test_find_rough_redshifts_accepts_mock():
    assert not find_rough_redshifts(mock_survey(), "auto", pytest.fail)[0].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        "surveys/ECO_DR1_withradec.csv",
        "surveys/RESOLVEdata_G3catalog_luminosity.csv",
        "surveys/gkgz-extra.fits.gz",
        "sdss/SDSS_gal_redshift04.csv",
        "filaments/SDSS_gal_z046_rs.survey_ascii",
        "nbody/5004_1.csv.gz",
    ],
)
def test_find_rough_redshifts_accepts_spectroscopic_survey(shared_data, path):
    assert not run_rule(read_table(shared_data / path), resolution=pytest.fail)[0].any()


@pytest.mark.slow
def test_find_rough_redshifts_locates_faint_limit_in_gama(shared_data):
    table = read_table(shared_data / "surveys" / "gkgz-sample.fits.gz")
    noise = np.random.default_rng(0).normal(0, 0.01, len(table)) * (table["R_PETRO"] > 19.4)
    table["Z_TONRY"] += noise * (1 + table["Z_TONRY"])
    mask, _ = run_rule(table, next(iter(get_question(table).choices)))
    assert mask[(noise != 0) & (table["Z_TONRY"] > 0)].all()
    assert mask[noise == 0].mean() < 0.02
