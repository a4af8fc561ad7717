from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from debias import DebiasedRegression
from debias.comparators import Comparator
from starmass.runtime.checkpoint import Checkpoint
from starmass.simulation import (
    Design,
    Method,
    methods_of,
    simulate,
    stream_runs,
    summarize,
)
from starmass.simulation.engine import SimulationPlan
from starmass.simulation.summary import build_refusal_notes

SMALL_DESIGN = Design(
    80, 30, betas=("sparse", "dense-signed"), noises=("gaussian", "t2"), queries=("x0", "x3")
)
METHODS = methods_of(["standard", "paper", "refit"], ["lr", "true"], data=["ipw", "oracle"])


@pytest.mark.slow
def test_simulate_matches_separate_fits():
    rows = simulate(SMALL_DESIGN, METHODS, 2, workers=1).set_index(
        ["run", "beta", "noise", "query", "method"]
    )
    sample, outcomes = SMALL_DESIGN.draw(0, 1)
    X, y, x = sample.X, outcomes[-1].y, sample.queries["x3"]
    hidden = np.where(sample.observed, y, np.nan)
    for label, fit in {
        "standard lr 1se": DebiasedRegression(random_state=1).fit(X, hidden),
        "paper true 1se": DebiasedRegression(recipe="paper", random_state=1).fit(
            X, hidden, sample.propensity
        ),
        "refit ipw": Comparator("refit", "ipw", False).fit(X, hidden, sample.propensity),
        "refit oracle": Comparator("refit", "oracle", False).fit(X, y),
    }.items():
        row, alone = rows.loc[1, "dense-signed", "t2", "x3", label], fit.contrast(x)
        assert (row.lower, row.upper) == pytest.approx((alone.lower, alone.upper))
        if label.startswith("standard"):
            assert row.pilot == pytest.approx(x @ fit.pilot_coef_)
            assert row.propensity_error == pytest.approx(
                np.abs(fit.propensity_ - sample.propensity).mean()
            )


@pytest.mark.slow
def test_simulate_depends_only_on_seed(tmp_path):
    expected = simulate(SMALL_DESIGN, METHODS, 4, workers=1)
    saved = tmp_path / "runs.sqlite"
    list(islice(stream_runs(SMALL_DESIGN, METHODS, 3, workers=1, checkpoint=saved), 2))
    pd.testing.assert_frame_equal(
        simulate(SMALL_DESIGN, METHODS, 4, workers=2, checkpoint=saved), expected
    )
    assert Checkpoint(saved, SimulationPlan(SMALL_DESIGN, METHODS, 0, 0.95).describe()).get(3)

    one = replace(SMALL_DESIGN, betas=("dense-signed",), noises=("t2",), queries=("x3",))
    alone = simulate(one, [Method()], 4, workers=1)
    subset = expected.merge(alone[["run", "beta", "noise", "query", "method"]])
    pd.testing.assert_frame_equal(alone, subset)
    assert not np.allclose(simulate(one, [Method()], 4, seed=1, workers=1).estimate, alone.estimate)


def test_simulate_counts_refusals():
    # With so few rows, some runs have too few outcomes for any method.
    design = Design(20, 12, "equicorrelated", "binary", "nonlinear")
    rows = simulate(design, methods_of(["standard", "refit"]), 40, workers=1)
    summary = summarize(rows)
    assert list(summary.runs) == [40, 40] and len(rows) == 80
    assert 0 < summary.refused[0] == rows.estimate[::2].isna().mean() < 1
    assert "standard lr 1se refused" in build_refusal_notes(rows)[-1]
