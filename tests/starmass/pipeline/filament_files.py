"""Simulated galaxies along known straight filaments, and files of those filaments."""

import numpy as np
import pandas as pd

from features.geometry.redshift import distance_to_redshift
from features.geometry.sphere import normalize_vectors, to_ra_dec

SURVEY_CORNER = np.array([-160.0, 60.0, 20.0])
SIDE = 80.0


def draw_segments(seed=0, count=60):
    """Return the (2, count, 3) starts and ends of 20 Mpc filaments in a cube."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(10, SIDE - 10, (count, 3))
    offsets = 10 * normalize_vectors(rng.normal(size=(count, 3)))
    return np.stack([centres - offsets, centres + offsets])


def draw_galaxies(segments, count=800):
    rng = np.random.default_rng(1)
    starts, ends = segments[:, rng.integers(segments.shape[1], size=count)]
    return rng.normal(starts + rng.random((count, 1)) * (ends - starts), 0.5)


def compute_true_distances(segments, positions):
    along, offsets = segments[1] - segments[0], positions[:, None] - segments[0]
    fractions = (np.vecdot(offsets, along) / np.vecdot(along, along)).clip(0, 1)
    return np.linalg.norm(offsets - fractions[..., None] * along, axis=2).min(axis=1)


def to_spherical(points):
    return np.column_stack([*to_ra_dec(points), np.linalg.norm(points, axis=1)])


def write_galaxies(positions, path, is_survey):
    table = pd.DataFrame(positions, columns=["x", "y", "z"])
    if is_survey:
        ra, dec, distance = to_spherical(positions).T
        table = pd.DataFrame({"ra": ra, "dec": dec, "redshift": distance_to_redshift(distance)})
    table.assign(logmstar=np.linspace(9, 11, len(table))).to_csv(path, index=False)
    return str(path)


def write_segment_table(segments, path, piece_count=20):
    """Write each filament as `piece_count` segments, under the header x1 to z2."""
    points = np.linspace(*segments, piece_count + 1)
    rows = np.concatenate([points[:-1], points[1:]], axis=2).reshape(-1, 6)
    np.savetxt(path, rows, header="x1 y1 z1 x2 y2 z2", comments="")
    return str(path)


def write_ambiguous_box(directory):
    """Return settings for a box that is too small to confirm that its filaments are in kpc."""
    segments = draw_segments(count=4) / 2
    return {
        "catalog": write_galaxies(draw_galaxies(segments, 200), directory / "box.csv", False),
        "distances": write_segment_table(1000 * segments, directory / "segments.txt"),
    }
