"""A simulated survey with SDSS's columns and a known truth."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from features.controls.matrix import (
    FILAMENT_COLUMN,
    build_control_matrix,
    compute_partial_residual,
    get_scaled_column,
    select_control_columns,
)
from features.geometry.sphere import to_ra_dec
from starmass.catalog.model import Catalog, Truth
from starmass.catalog.sources.build import SIMULATED_NOTE, build_catalog
from starmass.catalog.sources.mock_web import DEC_RANGE, RA_RANGE, MockWeb, is_in_footprint
from starmass.errors import InputError

MOCK_CATALOG_NAME = "Mock survey (simulated)"
SLICE_WIDTH = 0.005
EXTRA_POSITIONS = 5000  # in each slice: galaxies with a redshift and nothing else
PLATE_SIZE = 4.0  # degrees
MISSING_FRACTION = 0.3
MAX_ABS_SLOPE = 0.05  # dex/Mpc

REFERENCE_LOG_MASS, MASS_SPREAD = 11.1, 0.33
REFERENCE_FILAMENT_DISTANCE, DISTANCE_SPREAD = 12.0, 12.5  # Mpc to a filament
KNOT_SLOPE, REFERENCE_KNOT_DISTANCE = -0.001, 45.0  # dex/Mpc, Mpc
FLATTENING_SCALE, FLATTENING_AMPLITUDE = 5.0, 55.0  # Mpc; total mass drop over the slope
MAX_TRUTH_ROWS = 50_000  # galaxies
DIRECT_FRACTION = 0.2  # of the slope; the rest shows in the photometry
EXTINCTION = {"u": 1.855, "g": 1.446, "r": 1.0, "i": 0.743, "z": 0.553}
MAGNITUDE_ERROR = {"u": 0.88, "g": 0.07, "r": 0.024, "i": 0.02, "z": 0.049}
SKY_FLUX = {"u": 6.6, "g": 8.9, "r": 19.7, "i": 36.9, "z": 97.8}


def mock_survey(
    n: int = 2000,
    *,
    slope: float = -0.01,
    trend: str = "linear",
    seed: int = 0,
    patch_error: float = 0.0,
    missing_shift: float = 0.0,
    z_range: tuple[float, float] = (0.4, 0.42),
) -> Catalog:
    """Draw `n` galaxies strung along filaments, about 30% of them without a mass.

    Args:
        slope: dex/Mpc of mass against distance to a filament, at fixed distances to knots.
        trend: "linear", or "flattening": mass falls over the first 5 Mpc or so and then levels
            off, and a straight line through that has about the same `slope`.
        seed: fixes every draw, so surveys that differ in `slope` differ in nothing else.
        patch_error: dex of calibration error, shared by the galaxies of a plate.
        missing_shift: unmeasured galaxies are this many dex lighter than their columns suggest.
        z_range: cut at multiples of 0.005 into slices, each with a web of its own.
    """
    if not 1 <= n <= 2_000_000:
        raise InputError(f"A mock survey has from 1 to 2,000,000 galaxies, not {n:,}.")
    if not abs(slope) <= MAX_ABS_SLOPE:
        raise InputError(f"The mock's slope must be within ±{MAX_ABS_SLOPE} dex/Mpc, not {slope}.")
    if not 0.05 <= z_range[0] < z_range[1] <= 1:
        raise InputError("The mock's redshift range must rise, and lie within 0.05 to 1.")
    rng = np.random.default_rng(seed)
    sky, positions, planted = _draw_sky(n, z_range, rng)
    distance = sky[FILAMENT_COLUMN].to_numpy() - REFERENCE_FILAMENT_DISTANCE
    effect = slope * distance
    if trend == "flattening":
        decay = np.exp(-sky[FILAMENT_COLUMN].to_numpy() / FLATTENING_SCALE)
        effect = slope * FLATTENING_AMPLITUDE * (0.25 - decay)
    knot_effect = KNOT_SLOPE * (sky["dist_knot"].to_numpy() - REFERENCE_KNOT_DISTANCE)

    cells = (sky[["ra", "dec"]].to_numpy() - (RA_RANGE[0], DEC_RANGE[0])) // PLATE_SIZE
    plate = (cells @ (np.ptp(DEC_RANGE) // PLATE_SIZE, 1)).astype(int)
    plate_depth, plate_error = rng.standard_normal((2, plate.max() + 1))[:, plate]

    # `signal` is the part of the mass that the photometry determines.
    signal = MASS_SPREAD * rng.standard_normal(n) + (1 - DIRECT_FRACTION) * effect
    signal += knot_effect
    photometry, faintness = _draw_photometry(signal, sky, plate_depth, rng)
    mean = REFERENCE_LOG_MASS + signal + DIRECT_FRACTION * effect
    noise = (0.15 + 0.25 * expit(1.5 * (faintness - 0.5))) * rng.standard_normal(n)

    # Fits fail for faint galaxies, more so in voids, which biases measured masses there upwards.
    risk = 1.2 * faintness + 0.55 * distance / DISTANCE_SPREAD - 0.3 * plate_depth
    missing_probability = compute_logistic_probabilities(risk, MISSING_FRACTION)
    is_missing = rng.random(n) < missing_probability
    log_mass = mean + noise + patch_error * plate_error - missing_shift * is_missing

    raw = pd.DataFrame(
        _build_identifiers(plate)
        | dict(sky.items())
        | {"Chabrier_MILES_total_mass": np.where(is_missing, np.nan, 10**log_mass)}
        | photometry,
        copy=False,
    )
    shift = -missing_shift * missing_probability
    truth = Truth(
        slopes=_compute_true_slopes(effect + knot_effect + shift, sky),
        direct_slopes=_compute_true_slopes(DIRECT_FRACTION * effect, sky),
        mean=mean + shift,
        log_mass=log_mass,
        propensity=1 - missing_probability,
        **planted,
    )
    catalog = build_catalog(raw, MOCK_CATALOG_NAME, mass_scale="linear", require_mass=False)
    return replace(
        catalog, simulated=True, notes=(SIMULATED_NOTE,), positions=positions, truth=truth
    )


def _draw_sky(
    n: int, z_range: tuple[float, float], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.DataFrame]]:
    """Return the galaxies' positions and distances, the denser positions, and the planted web."""
    grid = np.round(np.arange(0, 1, SLICE_WIDTH), 3)
    edges = np.array([z_range[0], *grid[(grid > z_range[0]) & (grid < z_range[1])], z_range[1]])
    counts = np.diff(np.round(n * (edges - edges[0]) / np.ptp(edges))).astype(int)
    parts: dict[str, list[pd.DataFrame]] = {
        name: [] for name in ("galaxies", "positions", "filaments", "knots", "modes")
    }
    for (low, high), count in zip(pairwise(edges), counts, strict=True):
        web = MockWeb.draw_random(rng)
        points = web.draw_positions(count + EXTRA_POSITIONS, rng)
        redshift = rng.uniform(low, high, len(points))
        parts["positions"].append(_to_table(points, redshift=redshift))
        scale = _interpolate_angular_distance(redshift[:count])
        filament, knot, mode = web.compute_angular_distances(points[:count]).T * scale
        distances = {"dist_filament": filament, "dist_knot": knot, "dist_mode": mode}
        parts["galaxies"].append(_to_table(points[:count], redshift=redshift[:count], **distances))
        filament_points, filament_ids = web.sample_filament_points()
        parts["filaments"].append(
            _to_table(filament_points, z_low=low, z_high=high, filament=filament_ids)
        )
        for name, vectors in (("knots", web.knots), ("modes", web.modes)):
            parts[name].append(_to_table(vectors[is_in_footprint(vectors)], z_low=low, z_high=high))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    return tables.pop("galaxies"), tables.pop("positions"), tables


def _to_table(points: np.ndarray, **columns: np.ndarray | float) -> pd.DataFrame:
    ra, dec = to_ra_dec(points)
    return pd.DataFrame({"ra": ra, "dec": dec, **columns}, copy=False)


def _draw_photometry(
    signal: np.ndarray, sky: pd.DataFrame, plate_depth: np.ndarray, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return SDSS's photometric columns, and each galaxy's faintness in standard deviations.

    `signal` is an exact function of r, two colours and the redshift.
    """

    def draw_noise(size: float) -> np.ndarray:
        return size * rng.standard_normal(len(signal))

    redness = 0.25 * signal + draw_noise(0.16)
    r_i = 0.15 * redness + draw_noise(0.06)
    dimming = -1.7 * (signal - 0.7 * redness - 0.6 * r_i)
    redshift = sky["redshift"].to_numpy()
    luminosity_distance = _interpolate_angular_distance(redshift) * (1 + redshift) ** 2
    r = 19.4 + dimming + 5 * np.log10(luminosity_distance / 2240)
    g, i = r + 1.7 + redness, r - 0.66 - r_i
    bands = {
        "u": g + 2.2 + draw_noise(0.9),
        "g": g,
        "r": r,
        "i": i,
        "z": i - 0.4 + draw_noise(0.08),
    }

    dust = 0.075 * np.exp(0.7 * np.sin(sky["ra"] / 9) * np.cos(sky["dec"] / 7) + draw_noise(0.3))
    profile, aperture, sky_level = (
        draw_noise(0.08),
        draw_noise(0.15),
        draw_noise(0.2) - 0.2 * plate_depth,
    )
    kinds: dict[str, dict[str, np.ndarray]] = {}
    for band, magnitude in bands.items():
        extinction = EXTINCTION[band] * dust.to_numpy()
        observed = magnitude + extinction
        flux = 10 ** (-0.4 * (observed + 0.85 + aperture - 22.5)) + draw_noise(
            0.08 * SKY_FLUX[band] ** 0.5
        )
        sky_flux = SKY_FLUX[band] * np.exp(sky_level + draw_noise(0.15))
        for kind, values in {
            "modelMag": observed,
            "cModelMag": observed + profile + draw_noise(MAGNITUDE_ERROR[band]),
            "err": MAGNITUDE_ERROR[band] * np.exp(0.6 * (r - 19.4) + draw_noise(0.2)),
            "extinction": extinction,
            "spectroFlux": flux,
            "snMedian": 3.2 * flux / np.sqrt(sky_flux) * np.exp(draw_noise(0.15)),
        }.items():
            kinds.setdefault(kind, {})[f"{kind}_{band}"] = values
    columns = {name: values for kind in kinds.values() for name, values in kind.items()}
    return columns | {"sn2_i": 30 * np.exp(0.25 * plate_depth)}, dimming / 0.52


def _build_identifiers(plate: np.ndarray) -> dict[str, np.ndarray]:
    """Number the spectra as SDSS does, with a new night for each 1,000 fibres of a plate."""
    night, fiber = np.divmod(pd.Series(plate).groupby(plate).cumcount().to_numpy(), 1000)
    plate, mjd, fiber = 3600 + 35 * plate, 55200 + 9 * plate + night, fiber + 1
    fields = ((plate, 50), (fiber, 38), (mjd - 50000, 24))
    ids = np.bitwise_or.reduce([field.astype(np.uint64) << shift for field, shift in fields])
    return {"specObjID": ids | 1302 << 10, "plate": plate, "mjd": mjd, "fiberID": fiber}


def compute_logistic_probabilities(risk: np.ndarray, target_mean: float) -> np.ndarray:
    """Return logistic probabilities, with the intercept that makes their mean `target_mean`."""
    from scipy.optimize import brentq  # slow to import

    return expit(
        risk + brentq(lambda intercept: expit(risk + intercept).mean() - target_mean, -50, 50)
    )


def _compute_true_slopes(effect: np.ndarray, sky: pd.DataFrame) -> dict[str, float]:
    """Return the `total` slope that a planted effect (n,) has on each scale."""
    rows = slice(None, None, 1 + len(sky) // MAX_TRUTH_ROWS)
    sample, slopes = sky.iloc[rows], {}
    for scale in ("log", "linear"):
        controls = build_control_matrix(sample, select_control_columns(sample), scale)
        distance = get_scaled_column(sample, FILAMENT_COLUMN, scale)
        residual = compute_partial_residual(distance, controls)
        slopes[scale] = round(float(residual @ effect[rows] / (residual @ residual or 1)), 12)
    return slopes


def _interpolate_angular_distance(redshift: np.ndarray) -> np.ndarray:
    return np.interp(redshift, *_compute_distance_table())


@cache
def _compute_distance_table() -> tuple[np.ndarray, np.ndarray]:
    from astropy.cosmology import Planck15  # slow to import

    redshift = np.linspace(0.05, 1, 191)
    return redshift, Planck15.angular_diameter_distance(redshift).value
