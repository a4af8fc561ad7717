"""The user's own filaments, from a table of points."""

from dataclasses import replace

import numpy as np
import pandas as pd

from features.errors import FeatureError
from features.geometry.redshift import Cosmology, is_redshift
from features.geometry.sphere import is_on_unit_sphere, to_ra_dec, to_validated_unit_vectors
from features.geometry.volume import to_comoving_positions, wrap_positions
from features.web.cosmic_web import CosmicWeb
from features.web.geometry import check_geometry
from features.web.segment_tables import read_segment_table
from features.web.segments import link_points
from features.web.skeleton import Skeleton
from features.web.sliced_web import SlicedWeb
from features.web.slices import SLICE_WIDTH, RedshiftSlice, iter_redshift_slices
from features.web.spatial_web import SpatialWeb
from features.web.table_redshifts import find_redshift_columns, is_discrete, parse_numeric_column

AXIS_ENDINGS = ("", "pos", "mpc")
ALIASES = {
    "ra": ("ra", "raj2000", "radeg", "raicrs"),
    "dec": ("dec", "dej2000", "decj2000", "dedeg", "decdeg", "deicrs", "de"),
    **{axis: (f"pos{axis}", *(axis + end for end in AXIS_ENDINGS)) for axis in "xyz"},
    "knot": ("knot", "knotlabel"),
    "groups_compressed": ("groupscompressed",),
    "coverage_radius": ("coverageradius",),
    "group_centres": ("groupcentres", "groupcenters"),
}
FLAG_COLUMNS = ("knot", "groups_compressed", "group_centres")
TRUE_VALUES = ("knot", "true", "yes", "1", "1.0")
MAX_SLICES = 2000


def from_table(
    table: pd.DataFrame,
    slice_width: float = SLICE_WIDTH,
    *,
    geometry: str = "auto",
    cosmology: Cosmology = None,
    period: float | None = None,
) -> CosmicWeb:
    """Read filaments from a table of points, in any order, and join them into curves.

    Each point is joined to its nearest neighbour on either side, unless the gap is over five times
    the usual one or, in a slice, over 1°. A table with two ends in each row, such as `x1` to `z2`,
    `UX` to `VZ`, or `ra1`, `dec1`, `z1` to `z2`, is read as segments.

    Parameters
    ----------
    table : DataFrame
        `ra` and `dec` in degrees, with each point's `redshift` or `cz`, or with `z_low` and
        `z_high` for up to 2,000 slices, in any usual spelling. If no column could be a redshift,
        the filaments serve every redshift. Or else `x`, `y` and `z`, in comoving Mpc or on the unit
        sphere. `knot` marks knots, and `groups_compressed` says that the filaments were traced
        without fingers of god, so that the galaxies must lose theirs too. `group_centres` says
        that they were traced on groups, so that members take their group's distances.
        Galaxies within a 3-D point's `coverage_radius`, in Mpc, always get a distance.
    slice_width : float
        The width of a slice in redshift, where the table gives no `z_high`.
    geometry : {"auto", "3d", "slices"}
        "auto" is "3d" where each point has a depth of its own.
    cosmology : astropy.cosmology.FLRW, default Planck15
    period : float, optional
        The side in Mpc of the periodic box that x, y and z lie in.

    Returns
    -------
    CosmicWeb
    """
    if segment_web := read_segment_table(table, slice_width, geometry, cosmology, period):
        return segment_web
    coords, attributes = _parse_columns(table.reset_index(drop=True))
    is_complete = np.isfinite(coords).all(axis=1).to_numpy()
    if not is_complete.any():
        raise FeatureError(f"No row of the table of filaments has all of {', '.join(coords)}.")
    note = f"{(~is_complete).sum():,} filament points with a missing value were left out."
    notes = () if is_complete.all() else (note,)
    coords, knots = coords[is_complete], attributes["knot"][is_complete]

    on_sky = "x" not in coords
    has_depth = not on_sky or ("redshift" in coords and not is_discrete(coords["redshift"]))
    if check_geometry(geometry, has_depth) == "3d":
        if on_sky:
            period = None
            points = to_comoving_positions(coords.ra, coords.dec, coords.redshift, cosmology)
        else:
            points = wrap_positions(coords.to_numpy(), period)
        distinct, indices = np.unique(points, axis=0, return_index=True)
        web = SpatialWeb(
            distinct, link_points(distinct, None, period), points[knots], period=period
        )
        if "coverage_radius" in attributes:
            radii = np.nan_to_num(attributes["coverage_radius"][is_complete][indices])
            web = replace(web, coverage_radii=radii)
        kind = "galaxies" if on_sky and attributes["groups_compressed"].any() else None
        kind = "groups" if attributes["group_centres"].any() else kind
        return replace(web, on_sky=on_sky, tracer_kind=kind, notes=notes, cosmology=cosmology)
    if not on_sky:
        raise FeatureError("Filaments in x, y and z cannot be sliced: use the 3d geometry.")

    points, skeletons = to_validated_unit_vectors(coords["ra"], coords["dec"]), []
    for low, high, rows in _split_slices(coords, slice_width):
        distinct, knot_points = np.unique(points[rows], axis=0), points[rows[knots[rows]]]
        links = link_points(distinct, max_default_length=np.radians(1))
        skeletons.append(Skeleton(distinct, links, knot_points, z_low=low, z_high=high))
    return SlicedWeb(tuple(skeletons), notes=notes, cosmology=cosmology)


def _parse_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the points' coordinates under their usual names, and their optional attributes."""
    by_key = {"".join(filter(str.isalnum, str(name).lower())): name for name in table.columns}
    matches = {role: [by_key[k] for k in keys if k in by_key] for role, keys in ALIASES.items()}
    columns = {role: table[names[0]] for role, names in matches.items() if names}
    attributes = {role: np.zeros(len(table), dtype=bool) for role in FLAG_COLUMNS}
    for role in set(FLAG_COLUMNS) & set(columns):
        attributes[role] = (
            columns.pop(role).astype(str).str.strip().str.lower().isin(TRUE_VALUES).to_numpy()
        )
    if "coverage_radius" in columns:
        attributes["coverage_radius"] = parse_numeric_column(
            columns.pop("coverage_radius")
        ).to_numpy()
    coords = pd.DataFrame({role: parse_numeric_column(column) for role, column in columns.items()})
    others = table.drop(columns=[name for names in matches.values() for name in names])

    cartesian = None
    if {"x", "y", "z"} <= set(coords):
        cartesian = coords[["x", "y", "z"]]
        if is_on_unit_sphere(cartesian.to_numpy()):
            ra, dec = to_ra_dec(cartesian.to_numpy())
            coords = pd.DataFrame({"ra": ra, "dec": dec} | dict(coords.drop(columns="z")))
            cartesian = None
        elif {"ra", "dec"} <= set(coords) and _is_z_redshift(cartesian.dropna().to_numpy()):
            cartesian = None  # x and y lie on the sky, and z is the redshift
    if cartesian is None and "z" in coords:
        others[matches["z"][0]] = coords["z"]
    if cartesian is not None and not {"ra", "dec"} <= set(coords):
        return cartesian, attributes
    if not {"ra", "dec"} <= set(coords):
        names = ", ".join(map(str, table.columns[:8]))
        raise FeatureError(
            f"A table of filaments needs columns ra and dec, or x, y and z; this one has {names}. "
            "For segments, name both ends, as in x1, y1, z1, x2, y2, z2."
        )
    depth = find_redshift_columns(others)
    if cartesian is not None and not depth:
        return cartesian, attributes
    return coords[["ra", "dec"]].assign(**depth), attributes


def _is_z_redshift(vectors: np.ndarray) -> bool:
    """Return whether z can be a redshift, and spans under a tenth of x and of y."""
    spans = np.ptp(vectors, axis=0) if len(vectors) else np.zeros(3)
    return bool(is_redshift(vectors[:, 2]).all() and spans[2] < 0.1 * spans[:2].min())


def _split_slices(coords: pd.DataFrame, width: float) -> list[RedshiftSlice]:
    if "redshift" in coords and is_discrete(coords["redshift"]):  # each labels a whole slice
        coords = coords.assign(z_low=width * np.floor((coords["redshift"] / width).round(4)))
    elif "redshift" in coords:
        return list(iter_redshift_slices(coords["redshift"].to_numpy(), width))
    if "z_low" not in coords:
        return [(-np.inf, np.inf, np.arange(len(coords)))]
    # Six decimals undo the rounding of single-precision files.
    edges = coords.assign(z_high=coords.get("z_high", coords["z_low"] + width)).round(6)
    if (edges["z_high"] <= edges["z_low"]).any():
        raise FeatureError("In the table of filaments, z_high must lie above z_low.")
    groups = edges.groupby(["z_low", "z_high"])
    if groups.ngroups > MAX_SLICES:
        raise FeatureError(f"{groups.ngroups:,} slices are past the limit of {MAX_SLICES:,}.")
    return [(float(low), float(high), rows) for (low, high), rows in sorted(groups.indices.items())]
