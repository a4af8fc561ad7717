import numpy as np
import pandas as pd
import pytest

from starmass.simulation import (
    summarize,
)


def test_summarize_computes_bias_coverage_and_length():
    rows = pd.DataFrame(
        {"run": range(4), "method": "m", "truth": 1.0, "refusal": ["", "", "", "no"]}
    )
    rows = rows.assign(estimate=[1.5, 0, 4, np.nan], propensity_error=0.1)
    result = summarize(
        rows.assign(lower=rows.estimate - 1, upper=rows.estimate + 1), ["method"]
    ).iloc[0]
    assert (result.refused, result.abs_bias, result.length) == (0.25, 1.5, 2)
    assert (result.coverage, result.coverage_mc) == pytest.approx((2 / 3, 1 / 3))
