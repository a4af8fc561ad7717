import json

import numpy as np
import pandas as pd
import pytest

from starmass.simulation import (
    Design,
    methods_of,
    simulate,
    summarize,
)

TINY_OPTIONS = ["--n", 60, "--d", 20, "--workers", 1]


@pytest.mark.slow
def test_command_output_matches_library(run_cli, tmp_path):
    out = tmp_path / "runs.csv"
    run = run_cli(
        "simulate", *TINY_OPTIONS, "--runs", 5, "--seed", 3, "--query", "x1", "--json", "--out", out
    )
    rows = simulate(
        Design(60, 20, queries=("x1",)),
        methods_of(["standard", "paper", "refit"]),
        5,
        seed=3,
        workers=1,
    )
    np.testing.assert_allclose(pd.read_csv(out).upper, rows.upper)
    results = json.loads(run.out)["results"]
    assert [row["length"] for row in results] == pytest.approx(list(summarize(rows).length))
    text = run_cli(
        "simulate",
        "--catalog",
        "demo",
        "--knots",
        0,
        "--runs",
        3,
        "--recipe",
        "standard",
        "--workers",
        1,
    )
    assert "standard lr 1se" in text.out and "±" in text.out and "simulated" in text.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--beta", "flat"], "no β 'flat'"),
        (["--learner", "gbm"], "no learner"),
        (["--runs", 0], "from 1 to"),
        (["--n", 10**7], "n × d"),
        (["--catalog", "demo"], "sets the whole design"),
        (["--knots", 3], "add --catalog"),
        (["--workers", 0], "at least 1"),
    ],
)
def test_command_rejects_invalid_input(run_cli, arguments, message):
    run = run_cli("simulate", *TINY_OPTIONS, *arguments)
    assert run.code == 2 and message in run.err
