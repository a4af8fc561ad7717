"""Measure the intervals' coverage. Print Markdown tables, and each target with its measured value.

    python -m benchmarks.coverage_suite [PART ...] [--runs 300] [--workers N] [--scheduler ADDRESS]

Finished runs are cached under a hash of the source code, so an interrupted command resumes, and a
later one with more runs computes only the new ones.
"""

import argparse
import time

from benchmarks import coverage_designs, coverage_robustness, coverage_surveys
from benchmarks.coverage_tools import BenchmarkRunner, format_markdown

PARTS = {
    "paper": coverage_designs.benchmark_paper_recipe,
    "min-feasible": coverage_designs.benchmark_min_feasible_rule,
    "noises": coverage_designs.benchmark_noise_distributions,
    "learners": coverage_designs.benchmark_learners,
    "comparators": coverage_designs.benchmark_comparators,
    "default": coverage_designs.benchmark_default_method,
    "untuned": coverage_designs.benchmark_untuned_designs,
    "planted": coverage_surveys.benchmark_planted_truth,
    "prediction": coverage_surveys.benchmark_prediction_intervals,
    "filaments": coverage_surveys.benchmark_filament_test,
    "treatment": coverage_robustness.benchmark_treatment_effects,
    "groups": coverage_robustness.benchmark_group_comparison,
    "sensitivity": coverage_robustness.benchmark_sensitivity_curve,
    "band": coverage_robustness.benchmark_curve_band,
    "scan": coverage_robustness.benchmark_redshift_scan,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, usage="see below")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument("--runs", type=int, default=300, help="for each cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--catalog", default="paper", help="or a copy of the paper's file")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    options = vars(parser.parse_args(arguments))
    parts = options.pop("parts") or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for name in parts:
        start = time.perf_counter()
        print(f"## {PARTS[name].__doc__}\n", flush=True)
        for item in PARTS[name](BenchmarkRunner(**options)):
            print(format_markdown(item), end="\n\n", flush=True)
        print(f"({name}, {options['runs']} runs: {time.perf_counter() - start:.0f} s)\n")


if __name__ == "__main__":
    main()
