"""Each filament's significance against skies that have no web."""

from functools import partial

import numpy as np
import pandas as pd

from features.web.cosmic_web import DEFAULT_RESAMPLES, CosmicWeb
from features.web.density import iter_in_threads
from features.web.shuffling import SkyShuffler

MIN_SKY_COUNT, TARGET_GALAXY_COUNT = 5, 100_000  # in all the scattered skies together


def measure_significance(
    shuffler: SkyShuffler, max_sky_count: int = DEFAULT_RESAMPLES
) -> np.ndarray:
    """Return 1 − the false discovery rate at each filament's strength, in the order of their ids.

    The null is up to `max_sky_count` skies with the groups scattered at random. A large survey has
    many null ridges in each, and needs only 5. A filament's strength is its mean density, less that
    of the null's ridges in the same slice, times the square root of its length. The false discovery
    rate is the mean number of null ridges that are as strong, over the number of real ones; one is
    added to the null's total, so few skies cannot claim too much.
    """
    real = _tabulate_filaments(shuffler.web)
    needed_count = round(TARGET_GALAXY_COUNT / shuffler.web.summary()["galaxies"].sum())
    sky_count = min(max(needed_count, MIN_SKY_COUNT), max_sky_count)
    generators = np.random.default_rng(0).spawn(sky_count)
    null = pd.concat([real[:0], *iter_in_threads(partial(_trace_null, shuffler), generators)])
    baseline = null.groupby("slice")["density"].mean()
    strength, null_strength = (
        (table["density"] - table["slice"].map(baseline).fillna(0)) * np.sqrt(table["link_count"])
        for table in (real, null)
    )
    order = np.argsort(strength.to_numpy(), kind="stable")
    null_count = len(null) - np.searchsorted(np.sort(null_strength), strength.to_numpy()[order])
    rates = np.empty(len(real))
    rates[order] = np.minimum.accumulate((1 + null_count) / sky_count / np.arange(len(real), 0, -1))
    return 1 - rates.clip(max=1)


def _trace_null(shuffler: SkyShuffler, rng: np.random.Generator) -> pd.DataFrame | None:
    web = shuffler.scatter(rng)
    return _tabulate_filaments(web) if web else None


def _tabulate_filaments(web: CosmicWeb) -> pd.DataFrame:
    tables = [
        pd.Series(density).groupby(labels).agg(density="mean", link_count="size").assign(slice=key)
        for key, (labels, density) in web.measure_link_densities().items()
    ]
    return pd.concat(tables, ignore_index=True)
