"""Shared by the coverage benchmarks: checkpointed runs, targets and Markdown output."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from starmass.cli.output import show_progress_bar
from starmass.jobs import run_tasks
from starmass.runtime.checkpoint import Checkpoint, get_checkpoint_path
from starmass.runtime.progress import report_progress
from starmass.simulation import Design, Method, Planted, simulate
from starmass.simulation.engine import SimulationPlan

ROOT = Path(__file__).parents[1]
# A change to any module in these directories, sub-packages included, invalidates a checkpoint.
SIMULATION_SOURCES = ("debias", "starmass/simulation")
TRIAL_SOURCES = (
    *SIMULATION_SOURCES,
    *("benchmarks", "features", "starmass/catalog", "starmass/estimation", "starmass/pipeline"),
    *("starmass/runtime", "starmass/settings", "starmass/study"),
)


class BenchmarkTarget(NamedTuple):
    """A measured figure, and the range that it should lie in."""

    name: str
    value: float
    low: float = -np.inf
    high: float = np.inf

    @property
    def is_met(self) -> bool:
        return bool(self.low <= self.value <= self.high)


BenchmarkReport = Iterator[pd.DataFrame | BenchmarkTarget | str]


@dataclass(frozen=True)
class BenchmarkRunner:
    """The number of runs, their seed, and the workers that execute them."""

    runs: int = 300
    seed: int = 0
    catalog: str = "paper"
    workers: int | None = None
    scheduler: str | None = None

    def simulate_design(self, design: Design | Planted, methods: Sequence[Method]) -> pd.DataFrame:
        settings = SimulationPlan(design, methods, self.seed, 0.95).describe()
        checkpoint = get_checkpoint_path([settings, _hash_sources(*SIMULATION_SOURCES)])
        with show_progress_bar("Simulating"):
            return simulate(
                design, methods, self.runs, seed=self.seed, **self._get_task_options(checkpoint)
            )

    def run_repetitions(
        self, run_trial: Callable[[int, int], list[dict[str, Any]]]
    ) -> pd.DataFrame:
        """Return the rows of `run_trial(seed, run)` over all runs."""
        settings = [run_trial.__name__, self.seed, _hash_sources(*TRIAL_SOURCES)]
        checkpoint = Checkpoint(get_checkpoint_path(settings), settings)
        with show_progress_bar("Simulating"):
            options = self._get_task_options(checkpoint)
            results = dict(run_tasks(run_trial, self.seed, range(self.runs), **options))
        return pd.DataFrame([{"run": run} | row for run in sorted(results) for row in results[run]])

    def _get_task_options(self, checkpoint: Checkpoint | Path) -> dict[str, Any]:
        executor = {"workers": self.workers, "scheduler": self.scheduler}
        return {"checkpoint": checkpoint, "progress": report_progress, **executor}


def format_markdown(item: pd.DataFrame | BenchmarkTarget | str) -> str:
    if isinstance(item, str):
        return item
    if isinstance(item, BenchmarkTarget):
        limits = [f"≥ {item.low:g}"] * np.isfinite(item.low).item()
        limits += [f"≤ {item.high:g}"] * np.isfinite(item.high).item()
        verdict = "met" if item.is_met else "**missed**"
        return f"- {item.name}: {item.value:.3f} (target {' and '.join(limits)}: {verdict})"
    cells = item.map(lambda v: "" if pd.isna(v) else f"{v:.3f}" if isinstance(v, float) else str(v))
    lines = [list(item.columns), ["---"] * item.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@cache
def _hash_sources(*directories: str) -> str:
    files = sorted(path for directory in directories for path in (ROOT / directory).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
