"""The group finder, the web traced on groups, and filament significance, on N-body surveys.

python -m benchmarks.groups DIRECTORY
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import null_skies
from features.geometry.groups import find_groups
from features.geometry.haloes import find_haloes
from features.geometry.volume import SurveyVolume, to_comoving_positions
from features.web import trace_3d
from features.web.shuffling import SkyShuffler
from features.web.significance import measure_significance

MIN_MEMBERS = 20


def compute_overlap(reference: np.ndarray, labels: np.ndarray) -> float:
    """Return the fraction of the rich `reference` sets' members that share their modal label."""
    counts = pd.DataFrame({"reference": reference, "label": labels}).value_counts()
    sets = counts.groupby("reference").agg(["max", "sum"]).query(f"sum >= {MIN_MEMBERS}")
    return sets["max"].sum() / sets["sum"].sum()


def score_sky(table: pd.DataFrame) -> dict[str, float]:
    columns = table.ra, table.dec, table.redshift
    positions, haloes = to_comoving_positions(*columns), table.halo_id.to_numpy()
    web, scores = trace_3d(*columns, tracers="groups"), {}
    for finder in (find_groups, find_haloes):
        labels = finder(positions, SurveyVolume(positions))
        scores[f"{finder.__name__}: completeness"] = compute_overlap(haloes, labels)
        scores[f"{finder.__name__}: purity"] = compute_overlap(labels, haloes)
    significance = measure_significance(SkyShuffler(web, positions))
    distances = web.distances(*columns).dist_filament
    return scores | {
        "rank correlation with DisPerSE": distances.corr(table.true_dist_filament, "spearman"),
        "filaments": len(significance),
        "significance of 0.95 or more": np.sum(significance >= 0.95),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="NAME_1.csv.gz and NAME_1.truth.csv.gz")
    paths = sorted(parser.parse_args().directory.glob("*_1.csv.gz"))
    surveys, rng, means = [*map(null_skies.read_nbody, paths)], np.random.default_rng(0), {}
    for sky in ("real", "scattered"):
        scores = [score_sky(null_skies.move_haloes(table, sky, rng)) for table in surveys]
        means[sky] = pd.DataFrame(scores).mean()
    print(f"Means over {len(paths)} simulated surveys\n{pd.DataFrame(means).round(3)}")


if __name__ == "__main__":
    main()
