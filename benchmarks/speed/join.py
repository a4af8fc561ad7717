"""A join on the sky beside STILTS's tmatch2, each from FITS files to a FITS file.

python -m benchmarks.speed.join [ROWS]

The galaxies are simulated. The second table has 80% of the first's, displaced by 0.3″, and others.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import Table

from starmass.catalog import load_catalog, read_table


def write_tables(directory: Path, row_count: int) -> None:
    rng = np.random.default_rng(0)
    ra, sin_dec = rng.uniform(120, 240, 2 * row_count), rng.uniform(0, 0.87, 2 * row_count)
    dec, rows = np.degrees(np.arcsin(sin_dec)), rng.permutation(row_count) + row_count // 5
    first = {"ra": ra[:row_count], "dec": dec[:row_count], "rmag": rng.normal(19, 1, row_count)}
    offsets = rng.normal(0, 0.3 / 3600 / np.sqrt(2), (2, row_count))
    second = {"ra": ra[rows] + offsets[0], "dec": dec[rows] + offsets[1]}
    Table(first).write(directory / "a.fits")
    Table(second | {"logmstar": rng.normal(10, 0.5, row_count)}).write(directory / "b.fits")


COMMANDS = {
    "starmass": [
        *(sys.executable, "-m", "starmass", "sample", "--catalog", "a.fits", "--join", "b.fits"),
        *("--join-duplicates", "first", "--out", "starmass.fits"),
    ],
    "stilts": [
        *("stilts", "tmatch2", "in1=a.fits", "in2=b.fits", "matcher=sky", "params=1", "join=all1"),
        *("values1=ra dec", "values2=ra dec", "find=best1", "progress=none", "out=stilts.fits"),
    ],
}


def main() -> None:
    row_count, seconds = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, dict[str, float]()
    with tempfile.TemporaryDirectory() as name:
        write_tables(directory := Path(name), row_count)
        for label, command in [*COMMANDS.items()] * 3:
            (directory / f"{label}.fits").unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
            seconds[label] = min(time.perf_counter() - start, seconds.get(label, np.inf))
        ours, theirs = (read_table(directory / f"{label}.fits") for label in COMMANDS)
        start = time.perf_counter()
        load_catalog(directory / "a.fits", joins=[directory / "b.fits"], join_duplicates="first")
        print(f"In the library, with nothing written: {time.perf_counter() - start:.1f} s.")
    expected = theirs.sort_values("ra_1")["logmstar"]
    is_equal = np.isclose(ours.sort_values("ra")["log_mass"], expected, equal_nan=True)
    print(f"{expected.count():,} of {row_count:,} rows match; {np.sum(~is_equal):,} differ.")
    print(", ".join(f"{label} {value:.1f} s" for label, value in seconds.items()), end=": ")
    print(f"{seconds['stilts'] / seconds['starmass']:.2f} times as fast (best of three).")


if __name__ == "__main__":
    main()
