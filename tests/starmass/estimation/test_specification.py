from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd
import pytest

from starmass import Settings
from starmass.catalog import mock_survey
from starmass.catalog.columns.variables import Variable
from starmass.estimation.controls import ControlSet
from starmass.estimation.outcome import TrendOutcome
from starmass.estimation.specification import MissingData, TrendSpec, select_estimator
from starmass.estimation.trend import Trend
from starmass.pipeline.fit import build_study

NONE, OUTCOME, MASS = MissingData.NONE, MissingData.OUTCOME, MissingData.MASS
VARIABLE = Variable("w", pd.Series([1.0, 2.0]), ("w",))
COLOUR = TrendOutcome("u_r", np.ones(2), ("u_r",), "mag", False, False)
CONTROLS = ControlSet([], [VARIABLE], False, ["w"], ["w"], {"w": VARIABLE})
DEFAULT_SPEC = TrendSpec(
    outcome=TrendOutcome("mass", np.ones(2), ("log_mass",), "dex", True, False),
    controls=ControlSet([], [], False, [], [], {}),
    weights=None,
    mass_limits=None,
    split=None,
    kind="total",
    missing=NONE,
)


@pytest.mark.parametrize(
    ("changes", "missing", "expected_total", "expected_direct"),
    [
        ({}, NONE, "least-squares", "balancing"),
        ({}, OUTCOME, "balancing", "balancing"),
        ({"controls": CONTROLS}, NONE, "least-squares", "balancing"),
        ({"controls": CONTROLS}, OUTCOME, "balancing", "balancing"),
        ({"weights": VARIABLE}, NONE, "least-squares", "least-squares"),
        ({"weights": VARIABLE}, OUTCOME | MASS, "aipw", "aipw"),
        ({"split": VARIABLE}, NONE, "least-squares", "least-squares"),
        ({"split": VARIABLE}, OUTCOME | MASS, "aipw", "aipw"),
        ({"mass_limits": (9, inf)}, OUTCOME | MASS, "aipw", "aipw"),
        ({"outcome": COLOUR}, NONE, "least-squares", "least-squares"),
        ({"outcome": COLOUR}, OUTCOME, "balancing", "balancing"),
        ({"outcome": COLOUR}, MASS, "aipw", "aipw"),
        ({"outcome": COLOUR}, OUTCOME | MASS, "aipw", "aipw"),
        ({"outcome": COLOUR, "weights": VARIABLE}, OUTCOME, "aipw", "aipw"),
        ({"outcome": COLOUR, "split": VARIABLE}, OUTCOME, "aipw", "aipw"),
    ],
)
def test_select_estimator_follows_table(changes, missing, expected_total, expected_direct):
    spec = replace(DEFAULT_SPEC, missing=missing, **changes)
    assert select_estimator(spec) == expected_total
    assert select_estimator(replace(spec, kind="direct")) == expected_direct


@pytest.fixture(scope="module")
def mock():
    return mock_survey(300)


@pytest.mark.parametrize(
    ("fields", "split", "expected"),
    [
        ({}, None, OUTCOME),
        ({"weights": "redshift"}, None, OUTCOME | MASS),
        ({"cuts": [("mass", 10, inf)]}, None, OUTCOME | MASS),
        ({}, "ra>180", OUTCOME | MASS),
        ({"outcome": "dec"}, None, NONE),
        ({"outcome": "dec"}, "ra>180", NONE),
        ({"outcome": "dec"}, "mass", MASS),
        ({"outcome": "dec", "hold": "mass"}, None, MASS),
    ],
)
def test_build_trend_spec_finds_missing_data(mock, fields, split, expected):
    assert Trend(build_study(mock, Settings(knots=0, **fields)), split).spec.missing == expected
