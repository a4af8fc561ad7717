import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from features.geometry.groups import compute_group_centres
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    apply_minimum_image,
    find_finite_rows,
    to_comoving_positions,
)
from features.web import trace_3d
from features.web.shuffling import SHELL_WIDTH, SkyShuffler, move_groups


def build_shuffler(table):
    positions = to_comoving_positions(table.ra, table.dec, table.redshift)
    web = trace_3d(table.ra, table.dec, table.redshift, tracers="groups")
    return SkyShuffler(web, positions, positions), positions


@pytest.fixture(scope="module")
def permutation(small_survey):
    shuffler, positions = build_shuffler(small_survey)
    return shuffler, positions, shuffler.permute(np.random.default_rng(0))


def test_move_groups_keeps_separations_and_radial_offsets_in_survey():
    rng = np.random.default_rng(0)
    groups = np.arange(200) // 10
    points = rng.normal([60, 30, 40], 20, (20, 3))[groups] + rng.normal(0, 1, (200, 3))
    centres, destinations = compute_group_centres(points, groups, None), rng.normal(size=(20, 3))
    destinations *= (np.linalg.norm(centres, axis=1) / np.linalg.norm(destinations, axis=1))[
        :, None
    ]
    moved = move_groups(points, groups, centres, destinations, SurveyVolume(points))
    np.testing.assert_allclose(compute_group_centres(moved, groups, None), destinations, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(moved, axis=1), np.linalg.norm(points, axis=1))
    for group in range(20):
        np.testing.assert_allclose(pdist(moved[groups == group]), pdist(points[groups == group]))


def test_move_groups_keeps_offsets_across_periodic_faces():
    rng = np.random.default_rng(0)
    groups, offsets = np.arange(200) // 10, rng.normal(0, 1, (200, 3))
    centres, destinations = rng.uniform(0, 20, (2, 20, 3))
    points = (centres[groups] + offsets) % 20
    moved = move_groups(points, groups, centres, destinations, BoxVolume(points, 20))
    assert ((moved >= 0) & (moved < 20)).all()
    np.testing.assert_allclose(
        apply_minimum_image(moved - destinations[groups], 20), offsets, atol=1e-9
    )


@pytest.mark.slow
def test_permute_keeps_set_of_centres_and_each_shell(permutation):
    shuffler, positions, sky = permutation
    groups, centres = shuffler.web.tracers.groups, shuffler.web.tracers.points
    moved = compute_group_centres(sky.positions[find_finite_rows(positions)], groups, None)
    separations, destinations = KDTree(centres).query(moved)
    assert separations.max() < 0.02
    assert sorted(destinations) == list(range(len(centres)))
    assert np.mean(destinations == np.arange(len(centres))) < 0.02
    shifts = np.linalg.norm(moved, axis=1) - np.linalg.norm(centres, axis=1)
    assert np.abs(shifts).max() < SHELL_WIDTH


@pytest.mark.slow
def test_permute_is_seeded(permutation):
    shuffler, _, sky = permutation
    same, other = (shuffler.permute(np.random.default_rng(seed)) for seed in (0, 1))
    np.testing.assert_array_equal(same.distances, sky.distances)
    assert np.corrcoef(other.distances[:, 0], sky.distances[:, 0])[0, 1] < 0.5


@pytest.mark.slow
def test_permute_does_not_depend_on_row_order(permutation, small_survey):
    order = np.random.default_rng(1).permutation(len(small_survey))
    reordered = build_shuffler(small_survey.iloc[order])[0].permute(np.random.default_rng(0))
    np.testing.assert_array_equal(reordered.distances, permutation[2].distances[order])


@pytest.mark.slow
def test_permute_moves_tracer_subset_with_its_galaxies(small_survey):
    is_tracer = (small_survey.abs_r < -18.5).to_numpy()
    columns = small_survey[["ra", "dec", "redshift"]].to_numpy().T
    positions = to_comoving_positions(*columns)
    galaxies = np.vstack([positions, np.full(3, np.nan)])
    web = trace_3d(*columns[:, is_tracer], tracers="groups")
    rounded = to_comoving_positions(*columns[:, is_tracer].round(6))
    sky = SkyShuffler(web, rounded, galaxies).permute(np.random.default_rng(0))
    assert KDTree(sky.web.tracers.observed).query(sky.positions[:-1][is_tracer])[0].max() == 0
    assert len(sky.web.tracers.observed) == is_tracer.sum()
    assert np.isfinite(sky.distances[:-1, 0]).all()
    assert np.isnan(sky.distances[-1]).all()
