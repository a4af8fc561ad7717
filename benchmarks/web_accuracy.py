"""Traced distances against the true ones of N-body surveys, in three dimensions and in slices.

Run as `python -m benchmarks.web_accuracy DIRECTORY`. The constants of the 3-D tracing were tuned
on the first half of the surveys, in the order of their names; this reports on the second half.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.cosmology import Planck15

from features.errors import TooSparseError
from features.web import choose_geometry, trace, trace_3d

POSITION_COLUMNS = ["ra", "dec", "redshift"]
SAMPLES = {
    "Whole survey": "redshift > 0",
    "Flux limit r < 16": "r < 16",
    "Flux limit r < 15": "r < 15",
    "A stripe 5° wide": "20 < dec < 25",
    "A shell of Δz = 0.005": "0.015 < redshift < 0.02",
    "A shell of Δz = 0.001": "0.019 < redshift < 0.02",
}


def read_held_out_surveys(directory: Path) -> list[pd.DataFrame]:
    truths = sorted(directory.glob("*.truth.csv.gz"))
    tables = [
        pd.read_csv(str(truth).replace(".truth", "")).merge(pd.read_csv(truth))
        for truth in truths[len(truths) // 2 :]
    ]
    return [
        t.assign(r=t["abs_r"] + Planck15.distmod(t["redshift"].to_numpy()).value) for t in tables
    ]


def score_tracer(table: pd.DataFrame, tracer) -> dict[str, float]:
    """Trace on all galaxies, and on each of two random halves; always measure every galaxy."""
    columns, truth = (
        table[POSITION_COLUMNS].to_numpy().T,
        table["true_dist_filament"].reset_index(drop=True),
    )

    def trace_distances(rows) -> pd.Series:
        try:
            return tracer(*columns[:, rows]).distances(*columns)["dist_filament"]
        except TooSparseError:
            return truth * np.nan

    is_first_half, traced = (
        np.random.default_rng(0).random(len(table)) < 0.5,
        trace_distances(slice(None)),
    )
    return {
        "Rank correlation": traced.corr(truth, "spearman"),
        "Halves agree": trace_distances(is_first_half).corr(
            trace_distances(~is_first_half), "spearman"
        ),
        "Median Mpc": traced.median(),
        "True median": truth.median(),
        "With a distance": traced.notna().mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="NAME.csv.gz and NAME.truth.csv.gz of each.")
    surveys, rows = read_held_out_surveys(parser.parse_args().directory), {}
    for name, cut in SAMPLES.items():
        tables = [survey.query(cut) for survey in surveys]
        default_geometries = [
            choose_geometry(*table[POSITION_COLUMNS].to_numpy().T) for table in tables
        ]
        for geometry, tracer in (("3d", trace_3d), ("slices", trace)):
            scores = pd.DataFrame([score_tracer(table, tracer) for table in tables])
            rows[name, geometry] = dict(scores.mean()) | {
                "Lowest correlation": scores["Rank correlation"].min(),
                "Default in": default_geometries.count(geometry),
            }
    print(f"Means over {len(surveys)} simulated surveys")
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
