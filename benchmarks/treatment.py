"""The average effect of 401(k) eligibility on net financial assets, beside DoubleML's.

    python -m benchmarks.treatment sipp1991_401k.csv

The data are the 1991 SIPP extract of Chernozhukov et al. (github.com/VC2015/DMLonGitHub), and
DoubleML is in benchmarks/peers.txt. The features, the learners and the pair that is held to the
target were fixed before any result was seen.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.coverage_tools import BenchmarkTarget, format_markdown
from debias import TreatmentEffect
from features import FeatureMap, FeatureSpec

OUTCOME, TREATMENT = "net_tfa", "e401"
COVARIATES = ("age", "inc", "fsize", "educ", "db", "marr", "twoearn", "pira", "hown")
OUR_METHOD, PEER_METHOD = "starmass, default splines", "DoubleML, forests on the nine columns"


def estimate_with_starmass(
    X: np.ndarray, y: np.ndarray, treated: np.ndarray
) -> tuple[float, float]:
    effect = TreatmentEffect().fit(X, y, treated).average()
    return effect.estimate, effect.std_error


def estimate_with_doubleml(
    learners: Callable[[], tuple[Any, Any]], X: np.ndarray, y: np.ndarray, treated: np.ndarray
) -> tuple[float, float]:
    """The interactive regression model, with five folds."""
    from doubleml import DoubleMLData, DoubleMLIRM

    np.random.seed(0)  # noqa: NPY002 (DoubleML draws its folds from the global state)
    model = DoubleMLIRM(DoubleMLData.from_arrays(X, y, treated), *learners()).fit()
    return model.coef[0], model.se[0]


def build_forest_learners() -> tuple[Any, Any]:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    shared = {"n_estimators": 500, "random_state": 0}
    return (
        RandomForestRegressor(max_depth=7, max_features=3, min_samples_leaf=3, **shared),
        RandomForestClassifier(max_depth=5, max_features=4, min_samples_leaf=7, **shared),
    )


def build_linear_learners() -> tuple[Any, Any]:
    from sklearn.linear_model import LassoCV, LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    models = (LassoCV(max_iter=10_000), LogisticRegression(max_iter=1000))
    return tuple(make_pipeline(StandardScaler(), model) for model in models)


def build_spline_features(table: pd.DataFrame) -> np.ndarray:
    return FeatureMap.fit(table, FeatureSpec(COVARIATES)).transform(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    table = pd.read_csv(parser.parse_args().file)
    raw, splines = table[list(COVARIATES)].to_numpy(dtype=float), build_spline_features(table)
    y, treated = table[OUTCOME].to_numpy(), table[TREATMENT].to_numpy()
    estimate_with_starmass(raw[::10], y[::10], treated[::10])  # loads the compiled code

    rows = {}
    for name, method, X in (
        (OUR_METHOD, estimate_with_starmass, splines),
        ("starmass, the nine columns", estimate_with_starmass, raw),
        (PEER_METHOD, partial(estimate_with_doubleml, build_forest_learners), raw),
        (
            "DoubleML, Lasso and logistic on the splines",
            partial(estimate_with_doubleml, build_linear_learners),
            splines,
        ),
        (
            "DoubleML, Lasso and logistic on the nine columns",
            partial(estimate_with_doubleml, build_linear_learners),
            raw,
        ),
    ):
        start = time.process_time()
        effect, error = method(X, y, treated)
        rows[name] = (X.shape[1], round(effect), round(error), time.process_time() - start)
    results = pd.DataFrame.from_dict(
        rows, orient="index", columns=["d", "effect, $", "standard error, $", "CPU seconds"]
    )
    print(format_markdown(results.reset_index(names="method")), end="\n\n")
    z_score = abs(rows[OUR_METHOD][1] - rows[PEER_METHOD][1]) / rows[PEER_METHOD][2]
    print(
        format_markdown(
            BenchmarkTarget(
                f"gap from “{OUR_METHOD}” to “{PEER_METHOD}”, in its errors", z_score, high=1
            )
        )
    )


if __name__ == "__main__":
    main()
