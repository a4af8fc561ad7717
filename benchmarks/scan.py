"""The calibration of the scan's pooled error, on N-body surveys whose haloes are permuted.

python -m benchmarks.scan DATA [--draws N]

DATA holds nbody/NAME.csv.gz with NAME.truth.csv.gz. The true slope is zero.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import null_skies
from debias import Interval
from debias.inference.pooling import pool_estimates
from starmass import Settings, scan_redshifts

WIDTHS = {"default": None, "0.001": 0.001}


def run_scan_trial(path: Path, seed: int) -> list[dict]:
    """Return the pooled slope at each width, and the same as if the slices were independent."""
    rng, rows = np.random.default_rng([seed, *path.name.encode()]), []
    table = null_skies.move_haloes(null_skies.read_nbody(path), "permuted", rng)
    with tempfile.TemporaryDirectory() as directory:
        table[null_skies.COLUMNS].to_parquet(catalog := Path(directory) / "survey.parquet")
        for label, width in WIDTHS.items():
            scan = scan_redshifts(Settings(catalog=str(catalog), seed=seed), width).table
            slices, pooled = scan[:-1].dropna(subset="estimate"), scan.iloc[-1]
            parts = Interval.from_error(slices.estimate, slices.std_error, df=slices.df)
            for name, slope in (("independent", pool_estimates(parts)[0]), ("starmass", pooled)):
                score, is_rejected = slope.estimate / slope.std_error, slope.p_value < 0.05
                rows.append({"width": label, "pooling": name, "z": score, "rejected": is_rejected})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=6, help="for each survey")
    options = parser.parse_args()
    trials = product(sorted(options.data.glob("nbody/*_?.csv.gz")), range(options.draws))
    runs = pd.DataFrame([row for trial in trials for row in run_scan_trial(*trial)])
    summary = runs.groupby(["width", "pooling"]).agg(
        runs=("z", "size"),
        mean_z=("z", "mean"),
        rms_z=("z", lambda z: np.sqrt(np.mean(z**2))),
        rejected=("rejected", "mean"),
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
