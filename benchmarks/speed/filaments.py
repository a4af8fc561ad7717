"""The tracing of filaments: against sconce-scms on one SDSS slice, then at survey scale."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.harness import print_header, print_row, time_call
from features.geometry.sphere import to_unit_vectors
from features.web import trace
from features.web.ridges import build_trimmed_density
from features.web.skeleton import compute_nearest_angles
from features.web.tracing import build_grid_seeds
from starmass.catalog import mock_survey

AUTHORS_GRID = (100, 270, -5, 70)
PEER_SCRIPT = """
import sys, time
import numpy as np
from sconce.DirSCMS import DirSCMSLog

inputs = np.load(sys.argv[1])
start = time.process_time()
path = DirSCMSLog(inputs["seeds"], inputs["galaxies"], h=float(inputs["bandwidth"]), eps=1e-7)
np.savez(sys.argv[1], seconds=time.process_time() - start, ends=path[:, :, -1])
"""


def time_and_print(label, function, *arguments):
    result, cost = time_call(function, *arguments)
    print_row(label, cost.wall_seconds, cost.cpu_seconds)
    return result, cost.cpu_seconds


def benchmark_published_slice(directory: Path, peer_python: str, seed_count: int) -> None:
    columns = pd.read_csv(directory / "SDSS_gal_z046_rs.survey_ascii", sep=" ").to_numpy().T
    authors_points = to_unit_vectors(
        *pd.read_csv(directory / "dirscms_filaments_z046.csv").to_numpy().T
    )
    trace(*columns)  # compiles, or loads the compiled code
    print_header("Tracing", "Seconds", "CPU seconds")
    time_and_print("SDSS slice, default recipe", trace, *columns)
    as_published = partial(trace, seed_grid=AUTHORS_GRID)
    web, our_seconds = time_and_print("SDSS slice, authors' seeds", as_published, *columns)
    (traced_slice,) = web.slices
    is_near = np.degrees(compute_nearest_angles(authors_points, traced_slice.points)) < 0.01
    fraction, count = is_near.mean(), len(is_near)
    print(f"\n- {fraction:.2%} of {count:,} ridge points lie within 0.01° of the authors'")

    if subprocess.run([peer_python, "-c", "import sconce"], capture_output=True).returncode:
        print("- sconce-scms is not importable, so it is skipped; see --peer-python.")
        return
    density = build_trimmed_density(traced_slice.galaxies, np.radians(traced_slice.bandwidth))
    seeds = build_grid_seeds(density, AUTHORS_GRID)
    seed_indices = np.random.default_rng(0).choice(len(seeds), seed_count, replace=False)
    with tempfile.TemporaryDirectory() as exchange_directory:
        file = Path(exchange_directory) / "exchange.npz"
        np.savez(
            file, seeds=seeds[seed_indices], galaxies=density.points, bandwidth=density.bandwidth
        )
        subprocess.run(
            [peer_python, "-c", PEER_SCRIPT, file], check=True, stdout=subprocess.DEVNULL
        )
        with np.load(file) as reply:
            seconds, ends = float(reply["seconds"]), reply["ends"]
    total_seconds = seconds * len(seeds) / seed_count
    separations = np.degrees(np.linalg.norm(ends - traced_slice.points[seed_indices], axis=1))
    print(f"- sconce-scms, a random {seed_count} of {len(seeds):,} seeds: {seconds:.1f} s of CPU")
    print(f"- {np.mean(separations < 0.01):.1%} of them end within 0.01° of ours")
    ratio = total_seconds / our_seconds
    print(
        f"- extrapolated to all seeds: {total_seconds:.0f} s, which is {ratio:,.0f}× our CPU time"
    )


def benchmark_survey_scale(n: int) -> None:
    print_header(f"{n:,} simulated galaxies", "Seconds", "CPU seconds")
    for z_range in ((0.1, 0.1 + 0.005 * max(n // 10_000, 1)), (0.4, 0.405)):
        table = mock_survey(n, z_range=z_range).table[["ra", "dec", "redshift"]]
        columns = table.to_numpy().T
        web, _ = time_and_print("Tracing", trace, *columns)
        time_and_print(f"Distances in its {len(web.slices)} slice(s)", web.distances, *columns)


def main(options) -> None:
    if options.data.is_dir():
        benchmark_published_slice(options.data, options.peer_python, options.seeds)
    else:
        print("\nThe SDSS slice is skipped: give its directory as --data.")
    benchmark_survey_scale(max(options.galaxies))
