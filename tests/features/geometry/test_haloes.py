import numpy as np
import pandas as pd
import pytest

from features.geometry.groups import compute_group_centres, find_groups
from features.geometry.haloes import find_haloes
from features.geometry.volume import (
    BoxVolume,
    SurveyVolume,
    apply_minimum_image,
    to_comoving_positions,
)


def measure_overlap(labels, references):
    """Return the mean fraction of each reference of 20 or more that has its commonest label."""
    groups = pd.Series(np.asarray(labels)).groupby(np.asarray(references))
    rich = groups.filter(lambda members: len(members) >= 20)
    modal_counts = rich.groupby(np.asarray(references)[rich.index]).agg(
        lambda members: members.value_counts().max()
    )
    return modal_counts.sum() / len(rich)


@pytest.mark.slow
def test_find_haloes_keeps_rich_haloes_whole(nbody_survey):
    positions = to_comoving_positions(nbody_survey.ra, nbody_survey.dec, nbody_survey.redshift)
    volume, truth = SurveyVolume(positions), nbody_survey.halo_id
    haloes, friends = find_haloes(positions, volume), find_groups(positions, volume)
    assert measure_overlap(haloes, truth) > max(0.95, measure_overlap(friends, truth))
    assert measure_overlap(truth, haloes) > 0.5
    assert pd.Series(haloes).groupby(friends).nunique().max() == 1


def test_find_haloes_merges_outskirts_across_periodic_face():
    rng = np.random.default_rng(0)
    centre = np.array([0.2, 30, 30])
    outskirts = 1.7 * np.vstack([np.eye(3), -np.eye(3)])
    cluster = centre + np.vstack([rng.normal(0, 0.15, (200, 3)), outskirts])
    positions = np.vstack([cluster % 60, rng.uniform(0, 60, (2000, 3))])
    volume = BoxVolume(positions, 60)
    assert len(set(find_groups(positions, volume)[:206])) > 3
    labels = find_haloes(positions, volume)
    assert len(set(labels[:206])) == 1
    assert np.count_nonzero(labels == labels[0]) < 212
    offset = apply_minimum_image(
        compute_group_centres(positions, labels, 60)[labels[0]] - centre, 60
    )
    assert np.linalg.norm(offset) < 0.1


def test_find_haloes_splits_group_that_percolates_along_filament():
    rng = np.random.default_rng(0)
    filament = np.column_stack([rng.uniform(10, 70, 600), rng.normal(30, 0.5, (600, 2))])
    positions = np.vstack([filament, rng.uniform(0, 100, (2000, 3))])
    volume = BoxVolume(positions, 100)
    assert np.bincount(find_groups(positions, volume)[:600]).max() > 590
    assert len(set(find_haloes(positions, volume)[:600])) == 600
