"""`predict` from file to file, beside a 400-tree quantile forest calibrated out of bag."""

import sys
import tempfile
from pathlib import Path

from benchmarks.speed.harness import (
    call_in_subprocess,
    print_header,
    print_row,
    time_command,
    time_process,
)

FOREST_SCRIPT = """
import sys
import numpy as np, pandas as pd
from quantile_forest import RandomForestQuantileRegressor

table, levels = pd.read_csv(sys.argv[1]), [0.025, 0.16, 0.5, 0.84, 0.975]
bands, distance = table.filter(like="modelMag_").to_numpy(), np.log10(table["redshift"])
X = np.column_stack([bands[:, 2] - 5 * distance, -np.diff(bands), distance])
y, observed = table["log_mass"].to_numpy(), table["log_mass"].notna().to_numpy()
forest = RandomForestQuantileRegressor(400, min_samples_leaf=5, max_features=1 / 3, n_jobs=-1)
quantiles = np.empty((len(y), len(levels)))
forest.fit(X[observed], y[observed])
quantiles[observed] = forest.predict(X[observed], levels, oob_score=True)
quantiles[~observed] = forest.predict(X[~observed], levels)
quantiles += np.quantile(y[observed, None] - quantiles[observed], levels, axis=0).diagonal()
pd.DataFrame(quantiles, table["id"]).to_csv("forest.csv")
"""
MAX_FOREST_ROWS = 30_000


def write_survey(n, path):
    """Write a mock survey with positions, redshifts, distances and five bands."""
    from starmass.catalog import mock_survey, write_table

    table = mock_survey(n, seed=8103).table
    columns = "^(id|log_mass|ra|dec|redshift|dist_filament|modelMag_.)$"
    write_table(table.filter(regex=columns), path)


def main(options):
    print_header("Simulated galaxies", "Program", "Seconds", "CPU seconds", "Peak GB")
    for n in sorted({MAX_FOREST_ROWS, *options.galaxies}):
        with tempfile.TemporaryDirectory() as directory:
            call_in_subprocess(write_survey, n, file := Path(directory, "survey.csv"))
            arguments = ["predict", "--catalog", file, "--out", "masses.csv"]
            print_row(f"{n:,}", "starmass", *time_command(arguments, directory))
            if n <= MAX_FOREST_ROWS:
                print_row(
                    f"{n:,}",
                    "quantile-forest",
                    *time_process([sys.executable, "-c", FOREST_SCRIPT, file], directory),
                )
