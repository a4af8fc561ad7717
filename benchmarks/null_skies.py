"""Surveys with a known answer for the filament test, made from N-body surveys and from GAMA."""

from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

from features.geometry.redshift import compute_comoving_distance
from starmass.catalog.sources.mock import compute_logistic_probabilities

COLUMNS = ["ra", "dec", "redshift", "logmstar", "abs_r", "u_r"]
SHELL_WIDTH = 0.002  # in redshift
FLUX_LIMIT = 16.0  # apparent r
HIDDEN_FRACTION = 1 / 3
BRIGHT_MAGNITUDE_LIMIT, ROUGH_LIMIT, ROUGH_ERROR = 18.5, 19.4, 0.01


def read_nbody(path: Path) -> pd.DataFrame:
    """Return an N-body survey with its true haloes."""
    return pd.read_csv(path).merge(pd.read_csv(str(path).replace(".csv", ".truth.csv")))


def compute_distance_modulus(redshift: pd.Series) -> pd.Series:
    return 5 * np.log10((1 + redshift) * compute_comoving_distance(redshift.to_numpy())) + 25


def move_haloes(table: pd.DataFrame, sky: str, rng: np.random.Generator) -> pd.DataFrame:
    """Move each true halo rigidly: "permuted" in shells of redshift, or "scattered" on the sky."""
    if sky == "real":
        return table
    haloes = table.groupby("halo_id")[["ra", "dec", "redshift"]].mean()
    if sky == "permuted":
        rows = pd.Series(np.arange(len(haloes))).groupby(haloes.redshift.to_numpy() // SHELL_WIDTH)
        moved = haloes.iloc[rows.transform(rng.permutation)].set_axis(haloes.index)
    else:
        sines = rng.uniform(*np.sin(np.radians(table.dec.agg(["min", "max"]))), len(haloes))
        ra = rng.uniform(table.ra.min(), table.ra.max(), len(haloes))
        moved = haloes.assign(ra=ra, dec=np.degrees(np.arcsin(sines)))
    old, new = (each.loc[table.halo_id].set_axis(table.index) for each in (haloes, moved))
    scale = old.redshift / new.redshift  # keeps a halo's size in Mpc
    stretch = np.cos(np.radians(old.dec)) / np.cos(np.radians(new.dec))
    return table.assign(
        ra=new.ra + (table.ra - old.ra) * scale * stretch,
        dec=new.dec + (table.dec - old.dec) * scale,
        redshift=new.redshift + table.redshift - old.redshift,
    )


def apply_flux_limit(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.abs_r + compute_distance_modulus(table.redshift) < FLUX_LIMIT]


def mask_masses(
    table: pd.DataFrame, distance: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Mask a third of the masses, mostly those of faint, blue galaxies far from filaments."""
    causes = pd.DataFrame({"faint": table.abs_r, "blue": -table.u_r})
    causes["far"] = np.log(distance + 0.1)
    missing_score = ((causes - causes.mean()) / causes.std()).fillna(0) @ [1.0, 0.5, 0.7]
    is_hidden = rng.random(len(table)) < compute_logistic_probabilities(
        missing_score.to_numpy(), HIDDEN_FRACTION
    )
    return table.assign(logmstar=table.logmstar.mask(is_hidden))


def read_gama(data_directory: Path) -> pd.DataFrame:
    """Return GAMA's positions and apparent magnitudes."""
    table = Table.read(data_directory / "surveys" / "gkgz-sample.fits.gz").to_pandas()
    names = {"RA": "ra", "DEC": "dec", "Z_TONRY": "redshift", "R_PETRO": "r"}
    table = table.rename(columns=names)[[*names.values()]].astype(float).dropna()
    return table[table.redshift > 0.002].reset_index(drop=True)


def draw_luminosities(gama: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Permute the magnitudes at each redshift, and give each galaxy a mass at M/L ≈ 2."""
    r = gama.r.groupby(gama.redshift // SHELL_WIDTH).transform(rng.permutation)
    log_luminosity = 0.4 * (4.65 - r + compute_distance_modulus(gama.redshift))
    return gama.assign(r=r, logmstar=log_luminosity + 0.3 + rng.normal(0, 0.1, len(gama)))


def add_redshift_errors(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Give the faint galaxies photometric redshifts, and state every error in `z_err`."""
    error = np.where(table.r > ROUGH_LIMIT, ROUGH_ERROR * (1 + table.redshift), 1e-4)
    redshift = table.redshift + error * rng.normal(size=len(table)) * (table.r > ROUGH_LIMIT)
    return table.assign(redshift=redshift, z_err=error)[redshift > 0.002]
