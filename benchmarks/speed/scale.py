"""Both answers from files of survey size, and an interval with far more columns than rows."""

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

TARGETS = {100_000: "60 s, 4 GB", 1_000_000: "40 s, 4 GB"}
WIDE_DESIGN_SCRIPT = """
import numpy as np
from debias import DebiasedRegression

rng = np.random.default_rng(8101)
X = rng.normal(size=(200, 50_000))
y = np.where(rng.random(200) < 0.3, np.nan, 2 * X[:, 0] + rng.normal(size=200))
DebiasedRegression().fit(X, y).contrast(np.eye(1, 50_000)[0])
"""


def write_survey(n, path):
    """Write a mock survey under all of the SDSS catalogue's columns.

    Those that the mock lacks are filled from random rows of the real catalogue.
    """
    import pyarrow.csv

    from starmass.catalog import load_catalog, mock_survey

    real, mock = load_catalog("paper"), mock_survey(n, seed=8102)
    table = real.raw.sample(n, replace=True, random_state=0, ignore_index=True)
    mock_columns = {name.lower(): name for name in mock.raw}
    sources = {name: mock_columns[name.lower()] for name in table if name.lower() in mock_columns}
    sources |= {name: dict(mock.roles)[role] for role, name in real.roles} | {"Z": "redshift"}
    table = table.assign(**{name: mock.raw[source] for name, source in sources.items()})
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(table), path)
    return table.shape[1]


def main(options):
    print_header("Simulated input", "Seconds", "CPU seconds", "Peak GB", "Target")
    for n in options.galaxies:
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory, "survey.csv")
            column_count = call_in_subprocess(write_survey, n, file)
            cost = time_command(["report", "--catalog", file, "--out", "report.html"], directory)
            gigabytes = file.stat().st_size / 1e9
        size = f"{n:,} galaxies × {column_count} columns, {gigabytes:.2f} GB of CSV"
        print_row(f"Both answers (`report`): {size}", *cost, TARGETS.get(n, ""))
    print_row(
        "One interval (library): n = 200, d = 50,000",
        *time_process([sys.executable, "-c", WIDE_DESIGN_SCRIPT]),
        "",
    )
