from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from starmass.catalog import build_catalog, mock_survey
from starmass.errors import InputError
from starmass.estimation.grouping import list_grouping_columns
from starmass.pipeline.fit import build_study, open_study
from starmass.settings.model import Settings
from starmass.study.groups import compare_groups

MASS = "Chabrier_MILES_total_mass"


@pytest.fixture(scope="module")
def mock():
    return mock_survey(3000, seed=1)


def build_study_with_columns(mock, **columns):
    return build_study(build_catalog(mock.raw.assign(**columns), "test"), Settings())


def get_row(result, question="average"):
    return result.table.set_index("question").loc[question]


@pytest.mark.slow
def test_compare_groups_corrects_missing_masses_without_holding_brightness():
    catalog = mock_survey(20_000, slope=-0.02, seed=2)
    full = replace(catalog, table=catalog.table.assign(log_mass=catalog.truth.log_mass))
    for hold in ("environment", "nothing"):
        result, truth = (
            compare_groups(build_study(each, Settings(knots=0)), hold=hold)
            for each in (catalog, full)
        )
        assert get_row(result).estimate == pytest.approx(get_row(truth).estimate, abs=0.02)
    assert get_row(result, "complete-case").upper < get_row(truth).estimate - 0.1


@pytest.mark.slow
def test_compare_groups_holding_brightness_shrinks_difference(mock):
    study = build_study(mock, Settings())
    default, everything = compare_groups(study), compare_groups(study, hold="everything")
    assert default.numbers["held"] == ["ra", "dec", "dist_knot", "dist_mode", "redshift"]
    assert get_row(everything).upper < get_row(default).estimate / 2
    assert any("removes most" in note for note in everything.about.notes)
    assert get_row(default, "galaxy").std_error > get_row(default).std_error


def test_compare_groups_complete_case_matches_welch(mock):
    table = mock.table.dropna(subset="log_mass")
    near = table.dist_filament <= 5
    welch = stats.ttest_ind(table.log_mass[near], table.log_mass[~near], equal_var=False)
    result = get_row(compare_groups(build_study(mock, Settings()), threshold=5), "complete-case")
    assert (result.lower, result.upper) == pytest.approx(tuple(welch.confidence_interval()))


@pytest.mark.slow
@pytest.mark.parametrize("values", [("yes", "no"), (True, False), (7, 3)])
def test_compare_groups_recovers_confounded_binary_effect(mock, values):
    rng = np.random.default_rng(0)
    marked = rng.random(3000) < 1 / (1 + np.exp(mock.raw.modelMag_r - 19.5))  # the brighter ones
    study = build_study_with_columns(
        mock, kind=np.where(marked, *values), **{MASS: mock.raw[MASS] * 10 ** (0.2 * marked)}
    )
    assert "kind" in list_grouping_columns(study.catalog)
    result = compare_groups(study, "kind", hold="everything")
    assert (
        get_row(result).lower < 0.2 < get_row(result).upper < get_row(result, "complete-case").lower
    )
    assert "kind" not in result.numbers["held"]
    assert result.numbers["sizes"] == [marked.sum(), (~marked).sum()]
    assert sum(result.numbers["overlap"]["n_first"]) == marked.sum()


def test_compare_groups_normalizes_text_classes(mock):
    kinds = np.resize(["Spiral", "spiral ", "ELLIPTICAL", " elliptical", ""], 3000)
    result = compare_groups(build_study_with_columns(mock, kind=kinds), "kind")
    assert result.numbers["groups"] == ("kind = Spiral", "kind = ELLIPTICAL")
    assert result.numbers["sizes"] == [1200, 1200]
    assert any(note.startswith("600 galaxies have no kind") for note in result.about.notes)


@pytest.mark.slow
def test_compare_groups_drops_proxy_controls(mock):
    d, rng = mock.raw.dist_filament, np.random.default_rng(0)
    copies = {
        "kpc": 1000 * d,
        "logged": np.log(d),
        "bowl": (d - 10) ** 2,
        "flag": (d > d.median()).astype(int),
        "blurred": d * rng.lognormal(0, 0.05, 3000),
    }
    study = build_study_with_columns(mock, **copies)
    result = compare_groups(study, hold=["everything", *copies, "dist_filament"])
    assert not {*copies, "dist_filament"} & set(result.numbers["held"])
    assert {"modelMag_r", "dist_knot"} <= set(result.numbers["held"])
    assert "dist_filament" not in compare_groups(study, "flag").numbers["held"]
    assert "ra" not in compare_groups(study, "ra").numbers["held"]


def test_compare_groups_condition_matches_threshold(mock):
    study = build_study(mock, Settings(knots=0))
    expected = compare_groups(study, threshold=5)
    for by, sign in (("dist_filament<=5", 1), ("dist_filament>5", -1)):
        result = compare_groups(study, by)
        assert result.held == expected.held and result.sizes == expected.sizes[::sign]
        assert sign * get_row(result).estimate == pytest.approx(
            get_row(expected).estimate, abs=0.002
        )
    assert result.groups == ("distance to a filament > 5", "distance to a filament ≤ 5")


def test_compare_groups_difference_matches_column(mock):
    colour, other = "modelMag_g-modelMag_i", "modelMag_r-modelMag_z"
    raw = mock.raw
    study = build_study_with_columns(
        mock, colour=raw.modelMag_g - raw.modelMag_i, other=raw.modelMag_r - raw.modelMag_z
    )
    result = compare_groups(study, colour, hold=[other, "modelMag_g"])
    expected = compare_groups(study, "colour", hold="other")
    assert result.sizes == expected.sizes and result.held[-1] == other
    assert "modelMag_g" not in result.held
    np.testing.assert_allclose(result.table.estimate, expected.table.estimate, atol=0.01)


@pytest.mark.slow
def test_compare_groups_holds_text_column(mock):
    rng = np.random.default_rng(0)
    is_heavy = rng.random(3000) < np.where(mock.raw.dist_filament < 7, 0.7, 0.3)
    study = build_study_with_columns(
        mock, kind=np.where(is_heavy, "E", "S"), **{MASS: mock.raw[MASS] * 10.0**is_heavy}
    )
    free, controlled = (get_row(compare_groups(study, hold=hold)) for hold in ((), "kind"))
    expected = get_row(compare_groups(build_study(mock, Settings())))
    assert controlled.lower < expected.estimate < controlled.upper < free.lower


@pytest.mark.parametrize(
    ("is_complete", "hold", "expected"),
    [
        (False, "environment", "aipw"),
        (False, "nothing", "balancing"),
        (True, "environment", "balancing"),
        (True, "nothing", "least-squares"),
    ],
)
def test_compare_groups_reports_estimator(mock, is_complete, hold, expected):
    if is_complete:
        mock = replace(mock, table=mock.table.assign(log_mass=mock.truth.log_mass))
    assert compare_groups(build_study(mock, Settings(knots=0)), hold=hold).estimator == expected


@pytest.mark.slow
def test_compare_groups_condition_on_distance_subtracts_null(small_settings):
    study = open_study(small_settings)
    expected = get_row(compare_groups(study, threshold=3)).null_estimate
    assert get_row(compare_groups(study, "dist_filament>3")).null_estimate == pytest.approx(
        -expected
    )


def test_compare_groups_keeps_file_labels_and_average_without_galaxy(mock):
    raw = mock.raw.head(400).assign(barred=np.resize(["yes", "yes", "no"], 400))
    study = build_study(build_catalog(raw, "test"), Settings(galaxy="?", knots=0))
    result = compare_groups(study, by="barred")
    assert result.groups == ("barred = yes", "barred = no")
    assert result.table["question"].to_list() == ["average", "complete-case"]
    assert any("no galaxy with the id" in note for note in result.notes)


@pytest.mark.slow
def test_compare_groups_ignores_row_order(mock):
    raw = mock.raw.assign(kind=np.resize([0, 1, 1], 3000))
    first, second = (
        compare_groups(build_study(build_catalog(rows, "test"), Settings()), "kind")
        for rows in (raw, raw.sort_values("dist_knot"))
    )
    assert first.numbers["held"] == second.numbers["held"]
    assert list(first.table.estimate) == pytest.approx(list(second.table.estimate), abs=1e-9)


@pytest.mark.slow
def test_compare_groups_rejects_groups_without_overlap(mock):
    study = build_study_with_columns(mock, colour=mock.raw.modelMag_g - mock.raw.modelMag_i)
    with pytest.raises(InputError, match="do not overlap"):
        compare_groups(study, "colour", hold="everything")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": MASS}, "mass itself"),
        ({"hold": "log_mass"}, "mass itself"),
        ({"by": "nope"}, "no column nope"),
        ({"by": "three"}, "exactly two values"),
        ({"by": "three", "threshold": 1}, "no threshold"),
        ({"by": "flat"}, "constant"),
        ({"by": "flat>5"}, "constant"),
        ({"by": "three=a", "threshold": 1}, "is a condition"),
        ({"by": "mass>11"}, "mass itself"),
        ({"threshold": 1e6}, "has 0 measured masses"),
        ({"threshold": float("nan")}, "finite"),
    ],
)
def test_compare_groups_rejects_invalid_input(mock, options, message):
    study = build_study_with_columns(mock, three=np.resize(list("abc"), 3000), flat=1.0)
    with pytest.raises(InputError, match=message):
        compare_groups(study, **options)
