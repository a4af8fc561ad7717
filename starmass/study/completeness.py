"""The mass above which the sample is complete."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from debias import Note
from features.controls.matrix import compute_distance_modulus, has_redshift_depth
from starmass.analysis import ReportSection, analysis
from starmass.errors import InputError
from starmass.figures import theme
from starmass.pipeline.sample import open_sample, resolve_cut_column
from starmass.result import Result
from starmass.settings.model import Settings

MAX_BIN_COUNT, MIN_BIN_SIZE = 6, 100
FAINT_FRACTION, MASS_QUANTILE, MAGNITUDE_QUANTILE = 0.2, 0.95, 0.99
SMOOTHING_WIDTH = 0.15  # dex
MASS_COLUMNS = ("limit", "median")
TURNOVER_NOTE = Note(
    "The catalogue has no magnitude, so the limit is where the counts of mass turn over. That is a "
    "lower bound: red galaxies go missing above it. Prefer the survey's published limit.",
    "turnover",
    "warning",
)
FLUX_LIMIT_NOTE = Note(
    "The limit allows for a cut in brightness alone. A survey that selects by colour, as BOSS "
    "does, misses galaxies above it too.",
    "flux-limit-only",
)


def plot_completeness(result: Result) -> Figure:
    """Draw the limit and the median mass against redshift."""
    table, figure = result.table, theme.create_figure("Redshift", theme.MASS_AXIS_TITLE, 320)
    theme.add_line(figure, table["z_high"], table["limit"], "Complete above", theme.BLUE)
    style = {"line_dash": "dot", "marker_symbol": "diamond"}
    theme.add_line(figure, table["z_high"], table["median"], "Median mass", theme.ORANGE, **style)
    return figure


@analysis(
    "completeness",
    setting_names=("source", "web", "sample"),
    figure=plot_completeness,
    section=ReportSection(
        5, "Completeness in mass", lambda s: s.sample.has_mass_range or s.settings.outcome
    ),
)
def completeness_limit(settings: Settings) -> Result:
    """Propose a mass above which the sample is complete.

    In each of up to 6 bins of redshift, with 100 masses or more, the faintest 20% of the galaxies
    are dimmed to the survey's limit (its 99th percentile of magnitude) at the far edge of the bin.
    The limit is the 95th percentile of the masses that they would then have, as in Pozzetti et al.
    (2010). With no magnitude it is the peak of the distribution of mass. Cuts on mass are ignored.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    Result
        A row for each bin. The number `limit` is the highest of theirs, rounded up to 0.1 dex, and
        `n_above` counts the measured masses above it.
    """
    sample = open_sample(settings)
    catalog, mass = sample.catalog, sample.y.name
    catalog.require_mass()
    if sample.has_mass_range:
        cuts = [cut for cut in settings.cuts if resolve_cut_column(catalog, cut[0]) != mass]
        sample = open_sample(replace(settings, cuts=tuple(cuts)))
    if "redshift" not in sample.table:
        raise InputError(f"A completeness limit needs redshifts, and {catalog.name} has none.")
    magnitude_column = catalog.schema.magnitude_column
    table = sample.table[[mass, "redshift", *filter(None, [magnitude_column])]].dropna()
    table = table[table["redshift"] > 0]
    if len(table) < MIN_BIN_SIZE:
        raise InputError(
            f"A completeness limit needs {MIN_BIN_SIZE} measured galaxies, and the sample has "
            f"{len(table)}. Widen it."
        )
    bin_count = min(MAX_BIN_COUNT, len(table) // MIN_BIN_SIZE) if has_redshift_depth(table) else 1
    rows = []
    bins = pd.qcut(table["redshift"].rank(method="first"), bin_count, False)
    for _, group in table.groupby(bins):
        z, masses = group["redshift"].to_numpy(), group[mass].to_numpy()
        if magnitude_column:
            limit = _estimate_dimmed_limit(masses, group[magnitude_column].to_numpy(), z)
        else:
            limit = _find_turnover_mass(masses)
        row = {"z_low": z.min(), "z_high": z.max(), "n": len(group)}
        rows.append(row | {"limit": limit, "median": np.median(masses)})
    limit = math.ceil(round(10 * max(row["limit"] for row in rows), 6)) / 10
    n_above = int((sample.y >= limit).sum())
    sentence = (
        f"Out to redshift {rows[-1]['z_high']:.3g}, the sample is complete above about log M = "
        f"{limit:g}, where {n_above:,} of its {sample.y.count():,} measured masses lie. To keep to "
        f"those masses, write “--cut mass:{limit:g}:”."
    )
    return Result(
        pd.DataFrame(rows),
        sentence,
        dict.fromkeys(MASS_COLUMNS, catalog.schema.outcome.unit),
        (*sample.notes, FLUX_LIMIT_NOTE if magnitude_column else TURNOVER_NOTE),
        {"limit": limit, "n_above": n_above},
        n=len(sample.rows),
        n_missing=int(sample.y.isna().sum()),
        simulated=catalog.simulated,
    )


def _estimate_dimmed_limit(mass: np.ndarray, magnitude: np.ndarray, redshift: np.ndarray) -> float:
    """Return one bin's limit. `magnitude` is read as absolute if its median is negative."""
    modulus = compute_distance_modulus(redshift)
    apparent = magnitude + modulus * (np.median(magnitude) < 0)
    is_faint = apparent >= np.quantile(apparent, 1 - FAINT_FRACTION)
    dimming = (np.quantile(apparent, MAGNITUDE_QUANTILE) - apparent) - (modulus.max() - modulus)
    return float(np.quantile((mass - 0.4 * dimming)[is_faint], MASS_QUANTILE))


def _find_turnover_mass(mass: np.ndarray) -> float:
    from scipy.ndimage import gaussian_filter1d

    step = SMOOTHING_WIDTH / 10
    counts, edges = np.histogram(mass, np.arange(mass.min(), mass.max() + 2 * step, step))
    return float(edges[gaussian_filter1d(counts.astype(float), 10, mode="constant").argmax()])
