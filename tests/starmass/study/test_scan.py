from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from debias import Interval
from debias.inference.pooling import pool_estimates
from starmass import InputError, Settings, estimate_slope, open_study
from starmass.catalog import get_cache_directory, mock_survey
from starmass.runtime.progress import use_progress_listener
from starmass.study import scan
from starmass.study.scan import compute_default_width, scan_redshifts

MASS = "Chabrier_MILES_total_mass"


def write_survey(tmp_path, raw):
    raw.to_parquet(path := tmp_path / "survey.parquet")
    return Settings(catalog=str(path))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["total", "direct"])
def test_scan_redshifts_slice_matches_estimate_slope(kind):
    settings = Settings(kind=kind, comparators=())
    table = scan_redshifts(settings).table
    assert list(table.part) == ["slice"] * 4 + ["pooled"] and table.n.iloc[-1] == 2000
    expected = estimate_slope(open_study(replace(settings, z_range=(0.405, 0.41)))).first("slope")
    assert (table.estimate[1], table.upper[1]) == pytest.approx((expected.estimate, expected.upper))


def test_pool_estimates_matches_cochran_formula():
    mean, heterogeneity = pool_estimates(Interval.from_error([1.0, 2.0, 6.0], [1.0, 1.0, 2.0]))
    assert (mean.estimate, mean.std_error) == pytest.approx((2, 2 / 3))
    assert tuple(heterogeneity) == pytest.approx((5, 2, np.exp(-2.5), 0.6))


def test_pool_estimates_is_calibrated_with_estimated_errors():
    rng, covered, rejected = np.random.default_rng(0), [], []
    for _ in range(1000):
        errors = np.sqrt(rng.chisquare(15, 150) / 15)
        mean, heterogeneity = pool_estimates(
            Interval.from_error(rng.normal(size=150), errors, df=15)
        )
        covered.append(mean.lower < 0 < mean.upper)
        rejected.append(heterogeneity.p_value < 0.05)
    assert 0.93 < np.mean(covered) < 0.97 and 0.03 < np.mean(rejected) < 0.07


def test_pool_estimates_is_calibrated_with_correlated_neighbours():
    rng, scores = np.random.default_rng(0), []
    for _ in range(1000):
        noise = rng.normal(size=(41, 7))
        draws = (noise[:, 1:] + noise[:, :-1]) / np.sqrt(2)  # neighbours correlate by 0.5
        parts = Interval.from_error(draws[0], np.ones(6))
        means = pool_estimates(parts)[0], pool_estimates(parts, [draws[1:] * np.arange(1, 7)])[0]
        scores.append([mean.lower < 0 < mean.upper for mean in means])
    independent, correlated = np.mean(scores, axis=0)
    assert independent < 0.88 and 0.93 < correlated < 0.97


@pytest.mark.slow
def test_scan_redshifts_gains_no_precision_from_copy_of_slice(tmp_path):
    raw = mock_survey(500, z_range=(0.4, 0.405)).raw.reset_index(drop=True)
    copy = raw.assign(redshift=raw.redshift + 0.005, SPECOBJID=raw.index.astype(str))
    table = scan_redshifts(write_survey(tmp_path, pd.concat([raw, copy])), 0.005).table
    assert table.std_error[2] == pytest.approx(table.std_error[0], rel=0.1)


@pytest.mark.slow
def test_scan_redshifts_detects_heterogeneity(tmp_path):
    low, high = (mock_survey(slope=slope).raw for slope in (-0.015, 0.01))
    result = scan_redshifts(write_survey(tmp_path, pd.concat([low[:1000], high[1000:]])))
    assert result.numbers["heterogeneity"]["p_value"] < 1e-4 and "disagree" in result.sentence


@pytest.mark.slow
def test_scan_redshifts_reports_failed_slices_and_continues(tmp_path):
    raw = mock_survey().raw.copy()
    raw.loc[raw.redshift < 0.405, MASS] = np.nan
    raw.loc[1990:, "redshift"] = [0.9] * 5 + [np.nan] * 5
    result = scan_redshifts(write_survey(tmp_path, raw))
    errors = result.table.error.dropna()
    assert list(errors.index) == [0, 4] and "Too few" in errors[0] and "has 5" in errors[4]
    assert result.sentence.startswith("Over 3 of 5 slices") and result.about.n == 1490
    assert any(note.startswith("5 galaxies have no redshift") for note in result.about.notes)


@pytest.mark.slow
def test_scan_redshifts_resumes_and_deletes_checkpoint(monkeypatch, tmp_path):
    monkeypatch.setenv("STARMASS_CACHE", str(tmp_path))
    expected = scan_redshifts(Settings()).table

    def stop(done, total, get_partial):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), use_progress_listener(stop):
        scan_redshifts(Settings(), workers=1)
    other = scan_redshifts(Settings(demo_slope=0), workers=1).table
    assert other.estimate[0] != expected.estimate[0]

    executed, estimate_slice = [], scan._estimate_slice
    monkeypatch.setattr(
        scan,
        "_estimate_slice",
        lambda job, task: executed.append(task) or estimate_slice(job, task),
    )
    pd.testing.assert_frame_equal(scan_redshifts(Settings(), workers=1).table, expected)
    assert executed == [2, 3] and not list(get_cache_directory().glob("checkpoints/*"))


def test_scan_redshifts_rejects_checkpoint_of_other_settings(tmp_path):
    scan_redshifts(Settings(), checkpoint=(path := tmp_path / "scan.jsonl"))
    before = path.read_bytes()
    with pytest.raises(InputError, match="not a checkpoint of these settings"):
        scan_redshifts(Settings(knots=0), checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_scan_redshifts_on_cluster_matches_local_without_input_file(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = write_survey(tmp_path, mock_survey().raw)
    local, run = scan_redshifts(settings).table, scan.run_tasks

    def run_without_file(*arguments, **options):
        (tmp_path / "survey.parquet").unlink()
        return run(*arguments, **options)

    monkeypatch.setattr(scan, "run_tasks", run_without_file)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
    ) as cluster:
        remote = scan_redshifts(settings, scheduler=cluster.scheduler_address).table
    # Newly compiled and cached kernels may differ in the last digit.
    pd.testing.assert_frame_equal(remote, local, rtol=1e-10, atol=0)


@pytest.mark.parametrize(
    ("count", "low", "high", "width"),
    [(100_000, 0.1, 0.5, 0.015), (800, 0.0, 0.4, 0.15), (1185, 0.4, 0.4005, 0.005)],
)
def test_compute_default_width_scales_with_sample(count, low, high, width):
    assert compute_default_width(pd.Series(np.linspace(low, high, count)), 0.005) == pytest.approx(
        width, 0.06
    )


@pytest.mark.slow
def test_scan_redshifts_errors_name_cause(tmp_path):
    with pytest.raises(InputError, match=r"No slice of width 0.0001 .* needs 50 galaxies"):
        scan_redshifts(Settings(), 0.0001)
    with pytest.raises(ValueError, match="slice width must be"):
        scan_redshifts(Settings(), -1)
    with pytest.raises(InputError, match="needs redshifts"):
        scan_redshifts(write_survey(tmp_path, mock_survey(200).raw.drop(columns="redshift")))


@pytest.mark.slow
def test_scan_redshifts_names_estimator_and_prints_it_only_if_slices_differ(tmp_path):
    uniform = scan_redshifts(Settings())
    assert uniform.table["estimator"].dropna().to_list() == ["balancing"] * 4
    assert "estimator" not in uniform.call.analysis.select_printed_table(uniform)

    raw = mock_survey().raw
    mixed = scan_redshifts(
        write_survey(tmp_path, raw[raw[MASS].notna() | (raw.redshift >= 0.405)]), 0.005
    )
    printed = mixed.call.analysis.select_printed_table(mixed)
    assert printed["estimator"].dropna().to_list() == ["least-squares", *["balancing"] * 3]
    assert uniform.estimator == mixed.estimator == "balancing"
