"""The stage of shuffled skies: each galaxy's distances once its group has been moved at random."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from features import sky_patches
from features.controls.matrix import DISTANCE_COLUMNS
from features.geometry.sphere import to_ra_dec
from starmass.catalog.cosmology import get_cosmology
from starmass.catalog.model import Shuffles
from starmass.catalog.schema import ENVIRONMENT_LABELS
from starmass.errors import InputError
from starmass.jobs import map_tasks
from starmass.pipeline.filaments import CARTESIAN_COLUMNS, is_box
from starmass.runtime.progress import report_progress
from starmass.runtime.store import StageResult, build_cache_key, stage
from starmass.settings.model import MIN_SHUFFLES, Settings

if TYPE_CHECKING:  # features.web is slow to import, and most analyses never need it
    from features.geometry.volume import Volume
    from features.web import CosmicWeb
    from features.web.shuffling import NullSky, SkyShuffler

DEFAULT_COUNTS = (4, 16)
FULL_COUNT_SIZE = 20_000  # galaxies
NOMINAL_REDSHIFT = 0.1
NO_NULL_MESSAGE = (
    "There is no cosmic web to test against: the few ridges here vanish when the groups are "
    "shuffled, so they may be chance."
)


def choose_shuffle_count(galaxy_count: int) -> int:
    """Return 16 for up to 20,000 galaxies, and fewer as 1/√n beyond that, down to 4."""
    low, high = DEFAULT_COUNTS
    return min(max(round(high * math.sqrt(FULL_COUNT_SIZE / galaxy_count)), low), high)


def build_shuffler(
    web: CosmicWeb, tracers: pd.DataFrame, galaxies: pd.DataFrame | None, cosmology: str
) -> SkyShuffler:
    """Return the shuffler of a web that was traced on the table `tracers`."""
    from features.geometry.volume import to_box_positions, to_comoving_positions
    from features.web.shuffling import SkyShuffler

    def get_positions(table: pd.DataFrame) -> np.ndarray:
        if is_box(table):
            return to_box_positions(
                table["x"], table["y"], table["z"], getattr(web, "period", None)
            )
        redshift = (
            table["redshift"] if "redshift" in tracers else np.full(len(table), common_redshift)
        )
        return to_comoving_positions(table["ra"], table["dec"], redshift, get_cosmology(cosmology))

    # Tracers without redshifts are one slice, so everything is put at one distance.
    has_redshift = galaxies is not None and "redshift" in galaxies
    common_redshift = galaxies["redshift"].median() if has_redshift else NOMINAL_REDSHIFT  # type: ignore[index]
    galaxy_positions = None if galaxies is None else get_positions(galaxies)
    return SkyShuffler(web, get_positions(tracers), galaxy_positions)


def declare_shuffles(
    key: Hashable | None,
    get_shuffler: Callable[[], StageResult],
    table: pd.DataFrame,
    count: int,
    settings: Settings,
) -> Shuffles:
    """Return `count` shuffled skies for a source's `table`. Nothing is computed until they load."""

    @functools.cache
    def load_skies() -> list[StageResult]:
        work = functools.partial(_permute_sky, get_shuffler(), settings.seed)
        skies = map_tasks(work, range(count), report_progress)
        return [sky for sky in skies if sky.value is not None]

    @functools.cache
    def load(with_environment: bool) -> list[pd.DataFrame]:
        if len(skies := load_skies()) < MIN_SHUFFLES:
            raise InputError(NO_NULL_MESSAGE)
        if with_environment:
            volume = _fit_volume(skies[0], settings.box_size, "patch" in skies[0].value)
            merge_fragments = settings.tracers == "groups"
            skies = map_tasks(
                lambda sky: _add_environment(sky, volume, merge_fragments), skies, report_progress
            )
        return [sky.value.set_axis(table.index) for sky in skies]

    columns = frozenset(
        [*DISTANCE_COLUMNS, *(name for name in ENVIRONMENT_LABELS if name not in table)]
    )
    return Shuffles(build_cache_key([key, settings.seed, count]), load, columns)


def draw_sky(shuffler: SkyShuffler, seed: int, index: int) -> NullSky | None:
    """Return the shuffled sky with this index. It does not depend on how many others there are."""
    return shuffler.permute(np.random.default_rng([seed, index]))


@stage
def _permute_sky(shuffler: SkyShuffler, seed: int, index: int) -> pd.DataFrame | None:
    if (sky := draw_sky(shuffler, seed, index)) is None:
        return None
    values = np.hstack([sky.distances, sky.positions], dtype=np.float32)
    table = pd.DataFrame(values, columns=[*DISTANCE_COLUMNS, *CARTESIAN_COLUMNS])
    if getattr(sky.web, "on_sky", True):
        table["patch"] = sky_patches(*to_ra_dec(sky.positions)).astype(np.int32)
    return table


@stage
def _fit_volume(sky: pd.DataFrame, period: float | None, on_sky: bool) -> Volume:
    """Fit the volume that the shuffled galaxies fill, which is the same for every shuffle."""
    from features.geometry.footprint import PixelFootprint
    from features.geometry.volume import BoxVolume, SurveyVolume, find_finite_rows, wrap_positions

    positions = wrap_positions(sky[CARTESIAN_COLUMNS].to_numpy(float), period)
    positions = positions[find_finite_rows(positions)]
    if not on_sky:
        return BoxVolume(positions, period)
    survey = SurveyVolume(positions, allow_flat=True)
    survey.footprint = PixelFootprint(survey.footprint)
    return survey


@stage
def _add_environment(sky: pd.DataFrame, volume: Volume, merge_fragments: bool) -> pd.DataFrame:
    from features.environment import measure_environment
    from features.geometry.volume import wrap_positions

    positions = wrap_positions(sky[CARTESIAN_COLUMNS].to_numpy(float), volume.period)
    return sky.join(measure_environment(positions, volume, merge_fragments).astype(np.float32))
