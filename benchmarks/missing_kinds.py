"""Intervals and slopes when whole kinds of galaxy lack a mass.

python -m benchmarks.missing_kinds DATA [masses] [slopes]

DATA holds nbody/NAME.csv.gz, surveys/resolve_ugriz.csv and surveys/desi_rosette{3,7}.csv.
Constants were chosen on two N-body surveys *_0, RESOLVE and rosette3; the default here is *_1.
The masses are hidden before starmass reads the table, and every option is at its default.

masses  The coverage and width of the 95% intervals of `predict`, over the hidden galaxies.
slopes  Whether each interval holds the slope from the full data, and the bias in that slope's
        errors. DESI has no positions, so its distances are simulated from its masses and colours.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from starmass import Settings, predict_masses
from starmass.catalog import build_catalog
from starmass.estimation.queries import estimate_total_slope
from starmass.jobs import run_tasks
from starmass.pipeline.fit import Study, build_study
from starmass.pipeline.web import run_web_stage
from starmass.runtime.store import StageResult, build_cache_key


def read_survey(path: Path, seed: int) -> tuple[pd.DataFrame, pd.Series, str]:
    """Return a survey with the column `logmstar`, its magnitudes and its colour's expression."""
    table = pd.read_csv(path)
    if "abs_r" in table:
        return table, table["abs_r"], "u_r"
    if "rmag" in table:
        return table, table["rmag"], "umag - rmag"
    table = table.rename(columns={"PROVABGS_LOGMSTAR_BF": "logmstar"})
    table["g_r"] = 2.5 * np.log10(table["FLUX_R_DERED"] / table["FLUX_G_DERED"])
    log_distance = 0.3 + 1.5 * table["Z"] + np.random.default_rng(seed).normal(0, 0.45, len(table))
    for name in ("logmstar", "g_r"):
        log_z = np.log(table["Z"])
        log_distance -= 0.15 * (table[name] - np.polyval(np.polyfit(log_z, table[name], 2), log_z))
    return table.assign(dist_filament=10**log_distance), -np.log(table["FLUX_R_DERED"]), "g_r"


def iter_hidden_kinds(magnitude: pd.Series, colour: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    yield "faintest 50%", magnitude > magnitude.quantile(0.5)
    yield "brightest 20%", magnitude < magnitude.quantile(0.2)
    yield "bluest 40%", colour < colour.quantile(0.4)


def open_table(table: pd.DataFrame, **options: object) -> Study:
    catalog = build_catalog(table, "survey")
    key = build_cache_key([int(pd.util.hash_pandas_object(table).sum())])
    settings = Settings(**options)
    return build_study(run_web_stage(StageResult(key, catalog), settings).value, settings)


def score_masses(path: Path, seed: int) -> Iterator[dict]:
    table, magnitude, colour = read_survey(path, seed)
    for kind, is_hidden in iter_hidden_kinds(magnitude, table.eval(colour)):
        masked = table.drop(columns=["g_r", "dist_filament"], errors="ignore")
        study = open_table(masked.assign(logmstar=table["logmstar"].mask(is_hidden)))
        rows, truth = predict_masses(study).table[is_hidden], table["logmstar"][is_hidden]
        lower, upper = rows["prediction_lower"], rows["prediction_upper"]
        yield {
            "kind": kind,
            "with interval": lower.notna().mean(),
            "with reason": (rows["reason"] != "").mean(),
            "coverage": truth.between(lower, upper).mean(),
            "width": (upper - lower).median(),
            "bias": (rows["median"] - truth).median(),
        }


def score_slopes(path: Path, seed: int) -> Iterator[dict]:
    table, magnitude, colour = read_survey(path, seed)
    fixed_mass, colours = {"hold": ["environment", "mass"]}, table.eval(colour)
    questions = {
        "colour at fixed mass": {"outcome": colour, **fixed_mass},
        "red share at fixed mass": {"outcome": f"{colour}>{colours.median():.2f}", **fixed_mass},
        "mass above its median": {"cuts": [("mass", table["logmstar"].median(), np.inf)]},
        "mass": {},
    }
    full = {name: estimate_total_slope(open_table(table, **q)) for name, q in questions.items()}
    for kind, is_hidden in iter_hidden_kinds(magnitude, colours):
        masked = table.assign(logmstar=table["logmstar"].mask(is_hidden))
        for name, options in questions.items():
            slope, truth = estimate_total_slope(open_table(masked, **options)), full[name]
            yield {
                "question": name,
                "kind": kind,
                "coverage": float(slope.lower <= truth.estimate <= slope.upper),
                "bias": (slope.estimate - truth.estimate) / truth.std_error,
                "relative error": slope.std_error / truth.std_error,
            }


def run_survey(part: str, task: tuple[Path, int]) -> list[dict]:
    family = "N-body" if task[0].parent.name == "nbody" else task[0].stem
    score = score_masses if part == "masses" else score_slopes
    return [{"survey": family} | row for row in score(*task)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["masses", "slopes"])
    parser.add_argument("--nbody", default="*_1", help="a pattern of the N-body surveys' names")
    parser.add_argument("--draws", type=int, default=5, help="of each DESI field's distances")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    paths = [*sorted(options.data.glob(f"nbody/{options.nbody}.csv.gz"))]
    paths += [options.data / "surveys/resolve_ugriz.csv"]
    fields = sorted(options.data.glob("surveys/desi_rosette*.csv"))
    for part in options.parts:
        seeds = range(options.draws if part == "slopes" else 1)
        tasks = [(path, 0) for path in paths] + [(path, s) for path in fields for s in seeds]
        results = run_tasks(run_survey, part, tasks, workers=options.workers)
        runs = pd.DataFrame([row for _, rows in results for row in rows])
        groups = runs.groupby([*runs.filter(["question", "survey", "kind"])])
        summary = groups.mean().assign(runs=groups.size(), worst=groups["coverage"].min())
        print(summary.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
