"""Why a slope is compared with shuffled skies: a false trend in a simulated box."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from debias import Interval, Note
from debias.inference.excess import subtract_null
from features.controls.matrix import to_log_distance
from starmass.catalog.schema import OUTCOME_COLUMN
from starmass.formatting import format_interval, format_rounded
from starmass.pipeline.shuffles import draw_sky
from starmass.result import Result, get_interval_fields
from starmass.runtime.store import get_or_compute

SEED = 3
BOX_SIZE = 80.0  # Mpc
FILAMENT_COUNT, FILAMENT_LENGTH, FILAMENT_RADIUS = 14, 50.0, 1.5  # the last two in Mpc
GROUP_COUNT, FIELD_FRACTION = 1800, 0.5
RICHNESS_EXPONENT, MAX_RICHNESS = 2.2, 40
GROUP_RADIUS = 0.08  # Mpc, times the cube root of the richness
BASE_MASS, MASS_SCATTER = 9.5, 0.3  # log10 solar masses; dex
SKY_COUNT, BIN_COUNT = 8, 6
LEVEL = 0.95
SIMULATED_NOTE = Note(
    "These galaxies are simulated: no mass depends on the cosmic web.", "simulated"
)


class TracedBox(NamedTuple):
    """The simulated galaxies, with their distances on the original sky and on the shuffled ones.

    Attributes
    ----------
    groups : ndarray of shape (n,)
        Each galaxy's true group.
    mass_noise : ndarray of shape (n,)
        Dex.
    distances : ndarray of shape (1 + SKY_COUNT, n)
        Mpc to the nearest traced filament. Row 0 is the original sky.
    """

    groups: np.ndarray
    mass_noise: np.ndarray
    distances: np.ndarray


def compute_shuffles_lesson(mass_gain: float) -> Result:
    """Compare the slopes when log mass rises by `mass_gain` dex per tenfold group richness."""
    groups, mass_noise, distances = get_or_compute([trace_simulated_box], trace_simulated_box).value
    log_mass = BASE_MASS + mass_gain * np.log10(np.bincount(groups)[groups]) + mass_noise
    measured, *shuffled = (_fit_slope(distance, log_mass, groups) for distance in distances)
    null = np.array([slope.estimate for slope in shuffled])
    excess = subtract_null(measured, null)

    bins = [np.array_split(np.argsort(distance), BIN_COUNT) for distance in distances]
    means = np.array([[log_mass[rows].mean() for rows in sky] for sky in bins])
    null_mean = means[1:].mean(axis=0)
    masses = {
        "measured": means[0],
        "shuffled": null_mean,
        "shuffled_min": means[1:].min(axis=0),
        "shuffled_max": means[1:].max(axis=0),
        "corrected": means[0] - null_mean + log_mass.mean(),
        "truth": log_mass.mean(),
    }
    table = pd.DataFrame({"distance": [np.median(distances[0][rows]) for rows in bins[0]]} | masses)
    sentence = (
        f"The measured slope is {format_interval(measured, 'dex per tenfold distance', LEVEL)}. "
        f"The {len(null)} shuffled skies give {format_rounded(null.mean(), measured.std_error)} on "
        f"average. That leaves an excess of {format_interval(excess, 'dex', LEVEL)}. The true "
        "slope is zero."
    )
    units = {"distance": "Mpc"} | dict.fromkeys(masses, OUTCOME_COLUMN.unit)
    numbers = get_interval_fields(excess) | {"measured_p_value": float(measured.p_value)}
    return Result(table, sentence, units, (SIMULATED_NOTE,), numbers, n=len(groups), simulated=True)


def trace_simulated_box(seed: int = SEED) -> TracedBox:
    """Simulate a periodic box, and trace the web on its galaxies before and after each shuffle."""
    from features.web import trace_box  # slow to import
    from features.web.shuffling import SkyShuffler

    rng = np.random.default_rng(seed)
    richness = rng.zipf(RICHNESS_EXPONENT, GROUP_COUNT).clip(max=MAX_RICHNESS)
    groups = np.repeat(np.arange(GROUP_COUNT), richness)
    offsets = rng.normal(size=(len(groups), 3)) * GROUP_RADIUS * np.cbrt(richness[groups, None])
    positions = (_draw_group_centers(rng)[groups] + offsets) % BOX_SIZE
    web = trace_box(*positions.T, period=BOX_SIZE, tracers="galaxies")
    shuffler = SkyShuffler(web, positions, positions)
    skies = (draw_sky(shuffler, seed, index) for index in range(SKY_COUNT))
    distances = [web.measure_positions(positions), *(sky.distances for sky in skies if sky)]
    return TracedBox(groups, rng.normal(0, MASS_SCATTER, len(groups)), np.array(distances)[..., 0])


def _draw_group_centers(rng: np.random.Generator) -> np.ndarray:
    """Return (GROUP_COUNT, 3) centres: `FIELD_FRACTION` uniform, the rest along straight lines."""
    midpoints = rng.uniform(0, BOX_SIZE, (FILAMENT_COUNT, 3))
    directions = rng.normal(size=(FILAMENT_COUNT, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    filaments = rng.integers(FILAMENT_COUNT, size=GROUP_COUNT)
    offsets = FILAMENT_LENGTH * rng.uniform(-0.5, 0.5, (GROUP_COUNT, 1)) * directions[filaments]
    centers = rng.normal(midpoints[filaments] + offsets, FILAMENT_RADIUS)
    is_field = rng.random((GROUP_COUNT, 1)) < FIELD_FRACTION
    return np.where(is_field, rng.uniform(0, BOX_SIZE, centers.shape), centers)


def _fit_slope(distance: np.ndarray, log_mass: np.ndarray, groups: np.ndarray) -> Interval:
    """Return the least-squares slope on log distance, with errors clustered by `groups`."""
    x = to_log_distance(distance)
    x -= x.mean()
    slope = x @ log_mass / (x @ x)
    scores = np.bincount(groups, x * (log_mass - log_mass.mean() - slope * x))
    return Interval.from_error(slope, np.linalg.norm(scores) / (x @ x), LEVEL, len(scores) - 2)
