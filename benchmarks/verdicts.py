"""The filament test's verdicts on real and N-body surveys, and on skies where there is no trend.

python -m benchmarks.verdicts DATA [PART ...]

DATA holds surveys/ECO_DR1_withradec.csv, surveys/gkgz-sample.fits.gz and nbody/NAME.csv.gz with
NAME.truth.csv.gz. Constants were tuned on the surveys *_0; the default here is *_1.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import null_skies
from features import FeatureError
from starmass import InputError, Settings, estimate_slope, open_study
from starmass.catalog import Question, build_catalog
from starmass.jobs import run_tasks
from starmass.pipeline.fit import build_study
from starmass.pipeline.web import run_web_stage
from starmass.runtime.store import StageResult

NBODY_PARTS = ("real", "permuted", "scattered")
GAMA_PARTS = ("bright-tracers", "rough-stated", "rough-unstated")


def run_test(table: pd.DataFrame, settings: Settings) -> dict:
    """Return the slope's row. A `Question` gets its first choice; a refusal counts as p = 1."""
    try:
        result = estimate_slope(build_study(build_catalog(table, "survey"), settings))
    except Question as question:
        answered = replace(settings, **{question.setting: next(iter(question.choices))})
        return run_test(table, answered) | {"asked": True}
    except InputError, FeatureError:
        return {"p_value": 1.0, "no_web": True, "refused": True}
    no_web = any(note.code == "no-web" for note in result.notes)
    return result.first("slope")._asdict() | {"no_web": no_web}


def run_nbody_trial(settings: Settings, task: tuple) -> dict:
    path, sky, is_limited, is_hidden, seed = task
    rng = np.random.default_rng([seed, is_limited, is_hidden, *(sky + path.name).encode()])
    table = null_skies.move_haloes(null_skies.read_nbody(path), sky, rng)
    table = (null_skies.apply_flux_limit(table) if is_limited else table)[null_skies.COLUMNS]
    table, settings = table.reset_index(drop=True), replace(settings, seed=seed)
    if is_hidden:
        located = run_web_stage(
            StageResult(None, build_catalog(table, "survey")), settings
        ).value.table
        distance = np.asarray(located.get("dist_filament", np.nan))
        table = null_skies.mask_masses(table, distance, rng)
    case = (
        f"{'r < 16' if is_limited else 'whole'}, {'a third hidden' if is_hidden else 'all masses'}"
    )
    return {"case": case} | run_test(table, settings)


def run_gama_trial(shared: tuple, task: tuple) -> dict:
    (gama, settings), (part, seed) = shared, task
    rng = np.random.default_rng([seed, *part.encode()])
    table, settings = null_skies.draw_luminosities(gama, rng), replace(settings, seed=seed)
    with tempfile.TemporaryDirectory() as directory:
        if part == "bright-tracers":
            path = Path(directory) / "bright.csv"
            table[table.r < null_skies.BRIGHT_MAGNITUDE_LIMIT][["ra", "dec", "redshift"]].to_csv(
                path, index=False
            )
            settings = replace(settings, positions=path)
        else:
            table = null_skies.add_redshift_errors(table, rng).reset_index(drop=True)
            table = table.drop(columns="z_err") if part == "rough-unstated" else table
        return {"case": "GAMA"} | run_test(table, settings)


def summarize_runs(runs: pd.DataFrame) -> pd.Series:
    means = runs.reindex(
        columns=["measured_estimate", "null_estimate", "estimate", "std_error"]
    ).mean()
    flags = runs.reindex(columns=["no_web", "refused", "asked"]).eq(True).mean()
    rates = {"runs": len(runs), "rejected": (runs.p_value < 0.05).mean()}
    return pd.Series({**rates, **means, "scatter": runs.get("estimate", means[:0]).std(), **flags})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["eco", *NBODY_PARTS, *GAMA_PARTS])
    parser.add_argument("--surveys", default="*_1", help="a pattern of names in nbody/")
    parser.add_argument("--draws", type=int, default=7, help="for each N-body survey and case")
    parser.add_argument("--gama-draws", type=int, default=40)
    parser.add_argument(
        "--settings", type=json.loads, default={}, help="fields of Settings, as JSON"
    )
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    settings = Settings(**options.settings)
    paths = sorted(options.data.glob(f"nbody/{options.surveys}.csv.gz"))
    paths = [path for path in paths if "truth" not in path.name]

    for part in options.parts:
        if part == "eco":
            eco = replace(settings, catalog=options.data / "surveys" / "ECO_DR1_withradec.csv")
            print(f"ECO: {estimate_slope(open_study(eco)).sentence}")
            continue
        if part in GAMA_PARTS:
            run_trial, shared = run_gama_trial, (null_skies.read_gama(options.data), settings)
            tasks = list(product([part], range(options.gama_draws)))
        else:
            run_trial, shared = run_nbody_trial, settings
            tasks = list(product(paths, [part], (False, True), (False, True), range(options.draws)))
            # A real survey with all its masses is the same in every draw.
            tasks = [task for task in tasks if part != "real" or task[3] or not task[4]]
        runs = pd.DataFrame(
            [row for _, row in run_tasks(run_trial, shared, tasks, workers=options.workers)]
        )
        summary = {case: summarize_runs(rows) for case, rows in runs.groupby("case")}
        table = pd.DataFrame(summary | {"all": summarize_runs(runs)}).T
        print(f"\n{part}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
