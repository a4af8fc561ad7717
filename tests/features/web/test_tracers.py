import numpy as np
import pytest

from benchmarks.null_skies import move_haloes
from features.errors import FeatureError, TooSparseError
from features.web import trace, trace_box


def test_trace_box_on_groups_finds_no_filament_in_lone_cluster():
    rng = np.random.default_rng(0)
    cluster = 40 + rng.normal(0, [1.0, 0.5, 0.5], (400, 3))
    positions = np.vstack([cluster, rng.uniform(0, 80, (5000, 3))])
    on_galaxies, on_groups = (
        trace_box(*positions.T, period=80, tracers=kind) for kind in ("galaxies", "groups")
    )
    assert on_galaxies.box_distances([40], [40], [40])["dist_filament"][0] < 0.5
    assert on_groups.box_distances(*cluster.T)["dist_filament"].min() > 3
    assert not on_groups.is_detected


def test_trace_box_rejects_unknown_tracers():
    with pytest.raises(FeatureError, match="groups or galaxies, not 'haloes'"):
        trace_box(*np.random.default_rng(0).uniform(0, 50, (3, 500)), tracers="haloes")


@pytest.mark.slow
def test_trace_on_groups_accepts_thick_slices_and_rejects_scattered_sky(nbody_survey):
    real = nbody_survey.query("10 < dec < 30")
    web = trace(real.ra, real.dec, real.redshift, slice_width=0.01, tracers="groups")
    assert web.summary()["groups"].sum() < 0.7 * len(real)
    null = move_haloes(real, "scattered", np.random.default_rng(0))
    with pytest.raises(TooSparseError, match="no cosmic web"):
        trace(null.ra, null.dec, null.redshift, slice_width=0.01, tracers="groups")
