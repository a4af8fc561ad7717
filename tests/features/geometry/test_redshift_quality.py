import numpy as np
import pytest

from features.geometry.redshift_quality import (
    find_close_pairs,
    find_imprecise_classes,
    find_imprecision_threshold,
)


def simulate_groups(imprecise_fraction=0.0, seed=0):
    """Return ra, dec, redshift and a uniform variable whose upper tail has imprecise redshifts."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform([100, -5, 0.08], [110, 5, 0.12], (1500, 3))
    ra, dec, redshift = rng.normal(centres.repeat(4, axis=0), [0.012, 0.012, 0.0006]).T
    values = rng.random(len(ra))
    redshift += (values > 1 - imprecise_fraction) * rng.normal(0, 0.011, len(ra))
    return ra, dec, redshift, values


@pytest.mark.parametrize(("imprecise_fraction", "expected"), [(0, 1), (1, 0.24)])
def test_find_close_pairs_measures_agreement(imprecise_fraction, expected):
    pairs = find_close_pairs(*simulate_groups(imprecise_fraction)[:3])
    assert pairs.agreement == pytest.approx(expected, abs=0.04)
    assert pairs.is_imprecise == bool(imprecise_fraction)


@pytest.mark.parametrize("side", [0.1, 0.5, 5])
def test_find_close_pairs_accepts_unclustered_field_with_edges(side):
    columns = np.random.default_rng(0).uniform([0, 0, 0.05], [side, side, 0.15], (5000, 3)).T
    assert not find_close_pairs(*columns).is_imprecise


def test_find_close_pairs_ignores_row_order_with_duplicates(monkeypatch):
    monkeypatch.setattr("features.geometry.redshift_quality.MAX_CENTRES", 2000)
    columns = np.array(simulate_groups(0.3)[:3])
    columns = np.hstack([columns, columns[:, :500] + [[0], [0], [0.005]], columns[:, [0] * 100]])
    permuted = np.random.default_rng(1).permutation(columns, axis=1)
    expected = find_close_pairs(*columns).significance
    assert find_close_pairs(*permuted).significance == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [0, 1, 200])
def test_find_close_pairs_returns_no_pairs_for_one_position(row_count):
    pairs = find_close_pairs(*np.full((3, row_count), 0.1))
    assert not pairs.is_imprecise
    assert np.isnan(pairs.agreement)
    assert find_imprecision_threshold(pairs, np.empty(0)) is None
    assert not len(find_imprecise_classes(pairs, np.empty(0, int)))


@pytest.mark.parametrize("imprecise_fraction", [0.05, 0.3, 0.7])
def test_find_imprecision_threshold_errs_towards_exclusion(imprecise_fraction):
    *columns, values = simulate_groups(imprecise_fraction)
    pairs = find_close_pairs(*columns)
    threshold = find_imprecision_threshold(pairs, values[pairs.rows])
    assert -0.04 < threshold - (1 - imprecise_fraction) < 0.001


def test_find_imprecise_classes_requires_separation():
    *columns, values = simulate_groups(0.4)
    pairs = find_close_pairs(*columns)
    codes = (values[pairs.rows] * 5).astype(int)
    assert find_imprecise_classes(pairs, codes).tolist() == [3, 4]
    assert not len(find_imprecise_classes(pairs, np.random.default_rng(1).permutation(codes)))
