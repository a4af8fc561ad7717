import numpy as np

from features import sky_patches
from features.geometry.patches import assign_box_patches

rng = np.random.default_rng(0)
RA, DEC = rng.uniform(-20, 20, 4000), rng.uniform(-20, 20, 4000)


def test_sky_patches_are_compact_and_balanced_across_ra_zero():
    labels = sky_patches(RA % 360, DEC)
    counts = np.bincount(labels)
    assert len(counts) == 40
    assert 95 <= counts.min() <= counts.max() <= 105
    assert max(np.ptp(RA[labels == label]) for label in range(40)) < 16


def test_sky_patches_ignore_row_order():
    np.testing.assert_array_equal(sky_patches(RA[::-1], DEC[::-1])[::-1], sky_patches(RA, DEC))


def test_assign_box_patches_gives_compact_balanced_cells():
    points = np.random.default_rng(0).uniform(0, 100, (4000, 3))
    labels = assign_box_patches(*points.T)
    assert set(np.bincount(labels)) == {100}
    assert np.mean([np.ptp(points[labels == label], axis=0) for label in range(40)]) < 45


def test_sky_patches_never_split_plate():
    plate = RA // 3 * 100 + DEC // 3
    labels = sky_patches(RA, DEC, plate)
    assert all(len(set(labels[plate == plate_id])) == 1 for plate_id in set(plate))
    assert labels.max() >= 35


def test_sky_patches_ignore_constant_or_missing_plate():
    for plate in (7.0, np.nan):
        labels = sky_patches(RA, DEC, np.full(4000, plate))
        np.testing.assert_array_equal(labels, sky_patches(RA, DEC))


def test_sky_patches_group_missing_positions():
    labels = sky_patches(np.where(np.arange(4000) < 30, np.nan, RA), DEC)
    assert len(set(labels[:30])) == 1


def test_sky_patches_are_singletons_for_identical_positions():
    assert len(set(sky_patches(np.zeros(50), np.zeros(50)))) == 50
