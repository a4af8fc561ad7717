"""Size, bias and coverage of the slope with environment controls, on ECO and N-body surveys.

python -m benchmarks.environment DATA [null] [hidden] [eco]

DATA holds surveys/ECO_DR1_withradec.csv, nbody/NAME.csv.gz and nbody/NAME.truth.csv.gz.
The web is traced on galaxies and the slopes are unshuffled. Other options are the defaults.

null    The N-body galaxies were assigned to haloes, so with halo mass and central status held their
        masses have no trend with distance. Each survey is tested whole, in four quadrants of sky,
        and with a third of its masses hidden.
hidden  A third of the masses are hidden, of blue galaxies far from filaments above all. The bias is
        against each survey's full data, in reported errors. An interval covers if it holds the mean
        of the surveys' full-data slopes. "dropped" leaves out the galaxies without a mass.
eco     The same on ECO, whose intervals are set against its own full data.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from features.controls.matrix import FILAMENT_COLUMN, to_log_distance
from starmass import Settings, open_catalog
from starmass.catalog import build_catalog
from starmass.catalog.sources.mock import compute_logistic_probabilities
from starmass.estimation.queries import estimate_total_slope
from starmass.jobs import run_tasks
from starmass.pipeline.fit import build_study
from starmass.result import get_interval_fields

ECO_PATH = "surveys/ECO_DR1_withradec.csv"
MISSING_FRACTION = 1 / 3
HALO_COLUMNS = ["log_halo_mass", "central"]
MASS_CUT = [("mass", 9.5, np.inf)]
QUESTIONS = {
    "red share at fixed mass": {"outcome": "u_r>1.5", "hold": ["environment", "mass"]},
    "colour at fixed mass": {"outcome": "u_r", "hold": ["environment", "mass"]},
    "red share above 9.5": {"outcome": "u_r>1.5", "cuts": MASS_CUT},
    "mass above 9.5": {"cuts": MASS_CUT},
}


def read_survey(path: Path) -> pd.DataFrame:
    """Return the galaxies with their distances to a web traced on galaxies."""
    catalog = open_catalog(Settings(catalog=path, tracers="galaxies"))
    table = catalog.table
    columns = ["id", "log_mass", "ra", "dec", *table.filter(like="dist_"), *catalog.covariates]
    return table[columns].rename(columns={"MODELU_RCORR": "u_r"})


def estimate_slope_fields(table: pd.DataFrame, **settings: object) -> dict[str, float]:
    catalog = build_catalog(table.reset_index(drop=True), "survey")
    return get_interval_fields(estimate_total_slope(build_study(catalog, Settings(**settings))))


def mask_masses(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    causes = pd.DataFrame({"blue": -table["u_r"], "far": to_log_distance(table[FILAMENT_COLUMN])})
    risk = ((causes - causes.mean()) / causes.std()).fillna(0) @ [1.0, 0.7]
    is_missing = rng.random(len(table)) < compute_logistic_probabilities(
        risk.to_numpy(), MISSING_FRACTION
    )
    return table.assign(log_mass=table["log_mass"].mask(is_missing))


def run_null_trials(path: Path, draws: int, rng: np.random.Generator) -> list[dict]:
    truth = pd.read_csv(path.with_name(path.name.replace(".csv", ".truth.csv")), dtype={"id": str})
    table = read_survey(path).merge(truth[["id", *HALO_COLUMNS]], on="id", validate="1:1")
    sides = [table[name] > table[name].median() for name in ("ra", "dec")]
    samples = [("whole", table), *(("quadrant", part) for _, part in table.groupby(sides))]
    samples += [("a third hidden", mask_masses(table, rng)) for _ in range(draws)]
    hold = ["environment", *HALO_COLUMNS]
    return [{"sample": name} | estimate_slope_fields(part, hold=hold) for name, part in samples]


def run_missing_mass_trials(path: Path, draws: int, rng: np.random.Generator) -> list[dict]:
    table, rows = read_survey(path), []
    for question, settings in QUESTIONS.items():
        labels = {
            "question": question,
            "full": estimate_slope_fields(table, **settings)["estimate"],
        }
        for _ in range(draws):
            part = mask_masses(table, rng)
            dropped = estimate_slope_fields(part.dropna(subset="log_mass"), **settings)["estimate"]
            rows.append(labels | {"dropped": dropped} | estimate_slope_fields(part, **settings))
    return rows


def run_survey_trials(shared: tuple, path: Path) -> list[dict]:
    run_trials, draws, seed = shared
    return run_trials(path, draws, np.random.default_rng([seed, *path.name.encode()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["null", "hidden", "eco"])
    parser.add_argument(
        "--draws", type=int, default=3, help="for each survey; 8 times that for ECO"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for part in options.parts:
        paths, draws = sorted(options.data.glob("nbody/*[0-9].csv.gz")), options.draws
        if part == "eco":
            paths, draws = [options.data / ECO_PATH], 8 * draws
        shared = (
            run_null_trials if part == "null" else run_missing_mass_trials,
            draws,
            options.seed,
        )
        results = run_tasks(run_survey_trials, shared, paths, workers=options.workers)
        runs = pd.DataFrame([row for _, rows in results for row in rows])
        for name, rows in runs.groupby("sample" if part == "null" else "question", sort=False):
            error, prefix = rows["std_error"].mean(), f"{part}, {name}, {len(rows)} runs:"
            spread = f"error {error:.4f}, scatter {rows['estimate'].std():.4f}"
            if part == "null":
                rejection_rate = (rows["p_value"] < 0.05).mean()
                print(
                    f"{prefix} rejects {rejection_rate:.3f}; "
                    f"mean {rows['estimate'].mean():+.4f}, {spread}"
                )
                continue
            truth = rows["full"].mean()
            bias, dropped = ((rows[c].mean() - truth) / error for c in ("estimate", "dropped"))
            coverage = ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean()
            print(
                f"{prefix} full data {truth:+.4f}; bias {bias:+.2f} (dropped {dropped:+.2f}); "
                f"covers {coverage:.3f}; {spread}",
                flush=True,
            )


if __name__ == "__main__":
    main()
