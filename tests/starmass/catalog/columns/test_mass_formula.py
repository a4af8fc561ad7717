import numpy as np

from starmass.catalog import build_catalog
from tests.starmass.catalog.sample_tables import draw_survey


def test_build_catalog_excludes_one_term_of_mass_formula():
    rng = np.random.default_rng(0)
    table, mass = draw_survey(rng)
    gas = rng.normal(9, 1, 400)
    catalog = build_catalog(table.assign(a=10**gas, b=(gas - mass).round(3)), "a.csv")
    assert list(catalog.left_out) in (["a"], ["b"])
