import numpy as np
import pytest

from benchmarks.null_skies import move_haloes
from features.geometry.volume import to_comoving_positions
from features.web import trace_3d
from features.web.shuffling import SkyShuffler
from features.web.significance import measure_significance


def list_filaments(table):
    columns = table.ra, table.dec, table.redshift
    web = trace_3d(*columns, tracers="groups")
    significance = measure_significance(SkyShuffler(web, to_comoving_positions(*columns)), 6)
    return web, web.filaments(0).assign(significance=significance)


@pytest.mark.slow
def test_measure_significance_separates_real_from_scattered_sky(nbody_survey):
    real_web, real = list_filaments(nbody_survey)
    null_web, null = list_filaments(
        move_haloes(nbody_survey, "scattered", np.random.default_rng(0))
    )
    assert real_web.is_detected and not null_web.is_detected
    assert null["length"].sum() < 0.3 * real["length"].sum()
    assert real["significance"].median() > 0.8
    assert null["significance"].median() < 0.4
    assert real["significance"].between(0, 1).all()
