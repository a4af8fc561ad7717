"""Supplied filaments in right and wrong frames: how often each is kept, corrected or refused.

Run as `python -m benchmarks.filament_frames DIRECTORY`, on the directory that holds `nbody/` and
`surveys/`. The thresholds were chosen on the N-body surveys 5001_0, 5004_0 and 5006_0 and on GAMA's
field G09. The rates are for the surveys `*_1`, ECO, and the fields G12 and G15.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.cosmology import FlatLambdaCDM, Planck15
from astropy.table import Table
from scipy.spatial.transform import Rotation

from features.geometry.volume import to_comoving_positions
from features.web import from_disperse, trace_3d, trace_box
from starmass import InputError, Settings, estimate_slope, open_catalog, open_study
from starmass.catalog import Question

POSITION_COLUMNS = ["ra", "dec", "redshift"]
GAMA_FIELDS = {"G12": "170 < ra < 190", "G15": "ra > 200"}


def convert_cosmology(points: np.ndarray, hubble: float, matter: float) -> np.ndarray:
    """Move (..., 3) Planck15 positions to where a flat cosmology puts the same redshifts."""
    grid, radii = np.linspace(0, 1, 2000), np.linalg.norm(points, axis=-1, keepdims=True)
    old, new = (c.comoving_distance(grid).value for c in (Planck15, FlatLambdaCDM(hubble, matter)))
    return points * np.interp(radii, old, new) / radii


def rotate_points(points: np.ndarray, degrees: float) -> np.ndarray:
    return points @ Rotation.from_euler("z", degrees, degrees=True).as_matrix()


TRANSFORMS = {
    "× 0.97": lambda points: 0.97 * points,
    "× 1.03": lambda points: 1.03 * points,
    "DisPerSE's cosmology": lambda points: convert_cosmology(points, 72, 0.27),
    "kpc/h": lambda points: 677.4 * points,
}


def write_segments(segments: np.ndarray, path: Path) -> Path:
    """Write (2, m, 3) starts and ends as a DisPerSE .a.segs file."""
    header = f"#arc segments\n#U0 U1 U2 V0 V1 V2\n#3 {segments.shape[1]}"
    np.savetxt(path, np.hstack([*segments]), "%.7g", header=header, comments="")
    return path


def measure_distances(catalog: Path, filaments: Path) -> tuple[str, pd.Series, bool | None]:
    """Return the outcome, the distances, and whether fingers of god were compressed unasked."""
    try:
        result = open_catalog(Settings(catalog, distances=filaments, rough_redshifts="none"))
    except InputError as error:
        return "asked" if isinstance(error, Question) else "refused", pd.Series(dtype=float), None
    codes = {note.code for note in result.notes}
    outcome = "rescaled" if "filament-frame" in codes else "kept"
    return outcome, result.table["dist_filament"], "fingers-of-god" in codes


def iter_surveys(directory: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted(directory.glob("nbody/*_1.csv.gz")):
        yield (
            "N-body",
            pd.read_csv(path).merge(pd.read_csv(str(path).replace(".csv", ".truth.csv"))),
        )
    eco = pd.read_csv(directory / "surveys/ECO_DR1_withradec.csv").rename(columns=str.lower)
    yield "Real", eco.assign(ra=eco["radeg"], dec=eco["dedeg"], redshift=eco["cz"] / 299792.458)
    gama = Table.read(directory / "surveys/gkgz-sample.fits.gz").to_pandas()
    gama = gama[["RA", "DEC", "Z_TONRY"]].astype(float).set_axis(POSITION_COLUMNS, axis=1)
    for cut in GAMA_FIELDS.values():
        yield "Real", gama.query(cut)


def run_cases(table: pd.DataFrame, other: np.ndarray, scratch: Path) -> Iterator[dict]:
    """Yield a row for each skeleton of one survey. `other` is another survey's segments."""
    catalog, export = scratch / "catalog.csv", scratch / "export.csv"

    def run_case(name: str, segments: np.ndarray, expected: pd.Series | None = None) -> dict:
        outcome, distances, is_compressed = measure_distances(
            catalog, write_segments(segments, scratch / "skeleton.a.segs")
        )
        correlation = np.nan if expected is None else distances.corr(expected, "spearman")
        row = {"case": name, "outcome": outcome, "compressed": is_compressed}
        return row | {"correlation": correlation, "distances": distances}

    columns = table[POSITION_COLUMNS].to_numpy().T
    web = trace_3d(*columns, tracers="groups")
    web.to_table().to_csv(export, index=False)
    for name, rows in (
        ("Exported table, 300 galaxies", table.sample(300, random_state=0)),
        ("Exported table", table),
    ):
        rows[POSITION_COLUMNS].to_csv(catalog, index=False)
        yield {"case": name, "outcome": measure_distances(catalog, export)[0]}
    segments = np.stack(web.segments())
    yield (unscaled := run_case("Segments", segments))
    for name, transform in TRANSFORMS.items():
        yield run_case(f"Segments, {name}", transform(segments), unscaled["distances"])
    yield run_case("Segments, rotated by 3°", rotate_points(segments, 3))
    yield run_case("Another survey's", other)
    for name, column in ("redshift space", "redshift"), ("real space", "true_redshift"):
        if column in table:
            positions = to_comoving_positions(table["ra"], table["dec"], table[column])
            ridges = np.stack(trace_box(*positions.T).segments())
            yield run_case(f"Traced in {name}", ridges)


def report_true_skeleton(catalog: Path, path: Path, segments: np.ndarray, scratch: Path) -> None:
    outcome, expected, _ = measure_distances(catalog, path)
    print(f"{path.name}: {outcome}")
    for name, transform in TRANSFORMS.items():
        moved = write_segments(transform(segments), scratch / "skeleton.a.segs")
        outcome, distances, _ = measure_distances(catalog, moved)
        print(f"  {name}: {outcome}, rank correlation {distances.corr(expected, 'spearman'):.3f}")
    for treatment in ("auto", "keep"):
        settings = Settings(catalog, distances=path, fingers_of_god=treatment)
        print(f"  fingers_of_god={treatment}: {estimate_slope(open_study(settings)).sentence}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    path = directory / "nbody/5004_0.true.a.NDskl"
    true_segments = np.stack(from_disperse(path.read_text().splitlines()).segments())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        report_true_skeleton(directory / "nbody/5004_0.csv.gz", path, true_segments, scratch)
        rows = pd.DataFrame(
            {"survey": kind} | row
            for kind, table in iter_surveys(directory)
            for row in run_cases(table, true_segments, scratch)
        )
    grouped = rows.groupby(["survey", "case"], sort=False)
    summary = grouped["outcome"].value_counts().unstack(fill_value=0, sort=False)
    summary["compressed"] = grouped["compressed"].sum()
    summary["lowest rank correlation"] = grouped["correlation"].min().round(3)
    print(summary.to_string())


if __name__ == "__main__":
    main()
