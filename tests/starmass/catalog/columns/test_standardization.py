import pickle

import numpy as np
import pytest
from astropy.cosmology import Planck15
from astropy.table import Table

from starmass.catalog import Question, load_catalog
from tests.starmass.catalog.sample_tables import DISTANCE, LOG_MASS, RA, build_from_columns


def test_load_catalog_converts_stated_units(tmp_path):
    units = {"ra": "hourangle", "dec": "rad", "mstar": "1e10 solMass", "d_fil": "kpc"}
    Table([[1.0], [0.5], [2.0], [1500.0]], names=list(units), units=units).write(
        tmp_path / "a.ecsv"
    )
    row = load_catalog(tmp_path / "a.ecsv").table.iloc[0, 1:]
    assert row.tolist() == pytest.approx([np.log10(2e10), 15, np.degrees(0.5), 1.5])


@pytest.mark.parametrize(
    ("name", "values", "answer", "column", "expected"),
    [
        ("logM", LOG_MASS * np.log(10), "ln(Msun)", "log_mass", LOG_MASS),
        ("logM", LOG_MASS - 10, "log(1e10 Msun)", "log_mass", LOG_MASS),
        ("mass", 10 ** (LOG_MASS - 11), "1e11 Msun", "log_mass", LOG_MASS),
        ("Mstar", 10 ** (LOG_MASS - 10), "1e10 Msun", "log_mass", LOG_MASS),
        ("Mstar", 10 ** (LOG_MASS / 4 - 1.7), "1e10 Msun", "log_mass", LOG_MASS / 4 + 8.3),
        ("Mstar", 10**LOG_MASS * 1.98841e30, "kg", "log_mass", LOG_MASS),
        ("ra", RA / 15, "h", "ra", RA),
        ("RAJ2000", np.radians(RA), "rad", "ra", RA),
        ("dskel", 1000 * DISTANCE, "kpc", "dist_filament", DISTANCE),
    ],
)
def test_ambiguous_unit_raises_question_with_correct_choice(name, values, answer, column, expected):
    columns = {name: values} if column == "log_mass" else {"logM": LOG_MASS, name: values}
    with pytest.raises(Question, match="--unit") as error_info:
        build_from_columns(columns)
    question = pickle.loads(pickle.dumps(error_info.value))
    assert question.setting == "units" and answer in question.choices
    table = build_from_columns(columns, units=[(question.role, answer)]).table
    np.testing.assert_allclose(table[column], expected, rtol=1e-6)


def test_standardize_values_converts_distance_to_redshift():
    redshift = DISTANCE / 2000
    columns = {"logM": LOG_MASS, "dist": Planck15.luminosity_distance(redshift).value}
    with pytest.raises(Question, match="--unit redshift=Mpc"):
        build_from_columns(columns, roles=[("redshift", "dist")])
    table = build_from_columns(
        columns, roles=[("redshift", "dist")], units=[("redshift", "Mpc")]
    ).table
    np.testing.assert_allclose(table["redshift"], redshift, rtol=1e-5)


@pytest.mark.parametrize("fraction", [0.005, 0.3, 0.7])
@pytest.mark.parametrize(
    ("name", "values", "code", "column"),
    [
        *(("mstar", 10**LOG_MASS, code, "log_mass") for code in (1, 0.1, 1e20, -1)),
        *(("logM", LOG_MASS, code, "log_mass") for code in (1, 0, 99, -1)),
        *(("d_fil", DISTANCE, code, "dist_filament") for code in (1000, 1e6, -1)),
        *(("z", DISTANCE / 100, code, "redshift") for code in (0, -1, 9.99)),
    ],
)
def test_build_catalog_masks_placeholders(name, values, code, column, fraction):
    is_missing = np.arange(200) < 200 * fraction
    columns = {} if column == "log_mass" else {"logM": LOG_MASS}
    result = build_from_columns(columns | {name: np.where(is_missing, code, values)}).table[column]
    clean = build_from_columns(columns | {name: values}).table[column]
    np.testing.assert_array_equal(result, clean.mask(is_missing))
