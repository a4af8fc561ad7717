"""Tracing in three dimensions: against DisPerSE, then a million galaxies with their environment."""

import resource
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.harness import (
    call_in_subprocess,
    print_header,
    print_row,
    time_call,
    time_process,
)
from features.environment import environment
from features.geometry.redshift import distance_to_redshift
from features.geometry.sphere import to_ra_dec
from features.geometry.volume import to_comoving_positions
from features.web import trace_3d

SEPARATION = 3.5  # Mpc, as in ECO
CELL, DISPLACEMENT = 2.5, 5.0  # Mpc: of the grid, and the root mean square along each axis


def simulate_clustered_survey(n: int) -> np.ndarray:
    """Simulate RA, Dec and redshift: haloes on a Zel'dovich web, with satellites that move."""
    rng, side = np.random.default_rng(0), SEPARATION * n ** (1 / 3)
    cells = int(side / CELL)
    waves = np.array(np.meshgrid(*[np.fft.fftfreq(cells, CELL / 2 / np.pi)] * 3, indexing="ij"))
    k = np.linalg.norm(waves, axis=0).clip(1e-9)
    spectrum = k / (1 + (k / 0.05) ** 2) ** 1.4 * np.exp(-((1.5 * k) ** 2))
    potential = np.fft.fftn(rng.normal(size=k.shape)) * np.sqrt(spectrum) / k**2
    shifts = np.fft.ifftn(1j * waves * potential, axes=(1, 2, 3)).real.reshape(3, -1).T
    grid = np.indices(k.shape).reshape(3, -1).T + rng.random(shifts.shape)
    haloes = rng.permutation(grid * side / cells + DISPLACEMENT * shifts / shifts.std()) % side

    sizes = np.minimum(rng.zipf(2.4, len(haloes)), 1000)
    halo = np.repeat(np.arange(len(haloes)), sizes)[:n]
    radius = 0.1 * np.cbrt(sizes[halo] - 1)
    points = haloes[halo] + radius[:, None] * rng.normal(size=(n, 3)) + [40, -side / 2, -side / 2]
    distance = np.linalg.norm(points, axis=1) + 10 * radius * rng.normal(size=n)
    return np.array([*to_ra_dec(points), distance_to_redshift(distance.clip(1))])


def time_disperse(program_directory: Path, columns: np.ndarray) -> float:
    """Return the CPU seconds of DisPerSE's tessellation and its 4σ skeleton."""
    with tempfile.TemporaryDirectory() as directory:
        positions = to_comoving_positions(*columns)
        np.savetxt(Path(directory) / "galaxies", positions, "%.5f", header="px py pz", comments="")
        steps = (
            [program_directory / "delaunay_3D", "galaxies", "-btype", "smooth"],
            [program_directory / "mse", "galaxies.NDnet", "-nsig", "4", "-upSkl", "-nthreads", "1"],
        )
        return sum(time_process(step, directory).cpu_seconds for step in steps)


def benchmark_survey_scale(n: int) -> list[tuple]:
    columns = simulate_clustered_survey(n)
    trace_3d(*simulate_clustered_survey(2000))  # loads the compiled code
    web, tracing = time_call(trace_3d, *columns)
    costs = {"Tracing": tracing, "Distances": time_call(web.distances, *columns)[1]}
    costs["Environment"] = time_call(environment, *columns)[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [(job, cost.wall_seconds, cost.cpu_seconds, peak) for job, cost in costs.items()]


def main(options) -> None:
    n = max(options.galaxies)
    print_header(
        f"{n:,} simulated galaxies in 3-D", "Seconds", "CPU seconds", "Peak GB of all three"
    )
    for cells in call_in_subprocess(benchmark_survey_scale, n):
        print_row(*cells)
    if not options.disperse:
        print("\nDisPerSE is skipped: give the directory of its programs as --disperse.")
        return
    trace_3d(*simulate_clustered_survey(2000))
    print_header("Simulated galaxies", "Our CPU seconds", "DisPerSE's", "Ratio")
    for n in (10_000, 300_000):
        columns = simulate_clustered_survey(n)
        our_seconds, peer_seconds = (
            time_call(trace_3d, *columns)[1].cpu_seconds,
            time_disperse(options.disperse.resolve(), columns),
        )
        print_row(f"{n:,}", our_seconds, peer_seconds, peer_seconds / our_seconds)
