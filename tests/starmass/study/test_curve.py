import numpy as np
import pandas as pd
import pytest

from starmass import InputError, Settings, open_study
from starmass.study.curve import binned_curve
from tests.starmass.study.helpers import replace_columns


@pytest.mark.slow
def test_binned_curve_covers_truth_unlike_complete_cases(study):
    result = binned_curve(study)
    table = result.table
    assert table.n.sum() == 2000 and np.ptp(table.n) <= 1
    assert table.truth.between(table.lower, table.upper).all()
    assert (table.band_lower < table.lower).all() and (table.upper < table.band_upper).all()
    assert table.complete_lower.iloc[-1] > table.truth.iloc[-1] + 0.1
    assert result.sentence.startswith("No flat line")
    assert binned_curve(open_study(Settings(demo_slope=0))).numbers["flat_line_fits"]


def test_binned_curve_gives_plain_means_without_missing_masses(complete_study):
    table = binned_curve(complete_study, 5).table
    expected = complete_study.table.groupby(
        pd.qcut(complete_study.table.dist_filament, 5)
    ).log_mass.mean()
    assert np.average(table.estimate, weights=table.n) == pytest.approx(complete_study.y.mean())
    assert list(table.complete_case) == pytest.approx(list(expected))


def test_binned_curve_merges_bins_of_tied_distances(study):
    coarse = (study.table.dist_filament > 7) * 10.0
    result = binned_curve(
        replace_columns(study, dist_filament=coarse.mask(study.table.index < 100))
    )
    assert list(result.table.distance) == pytest.approx([0, 10]) and result.table.n.sum() == 1900
    assert any("only 2 bins" in note for note in result.about.notes)


def test_binned_curve_notes_bin_without_masses(study):
    far = study.table.dist_filament > 15
    result = binned_curve(replace_columns(study, log_mass=study.table.log_mass.mask(far)))
    last = result.table.iloc[-1]
    assert np.isnan(last.complete_case) and last.lower < last.truth < last.upper
    assert any(note.code == "empty-bins" for note in result.about.notes)


def test_binned_curve_rejects_single_bin(study):
    with pytest.raises(InputError, match="from 2 to 30"):
        binned_curve(study, 1)
