"""Time starmass, and print Markdown tables. With no part named, it runs `interfaces`."""

import argparse
import importlib
import sys
from pathlib import Path

from benchmarks.speed.harness import time_process

# Parts that measure memory run first, while this process is small; see `call_in_subprocess`.
PARTS = {
    "targets": "pages and commands on the real catalogues",
    "scale": "files of survey size, and 50,000 columns",
    "predict": "a catalogue of masses, beside quantile-forest",
    "interfaces": "every feature through library, command and page, at three sizes",
    "classroom": "a student's wait beside a classmate's long job",
    "filaments": "tracing, beside sconce-scms and at survey scale",
    "web3d": "tracing in three dimensions, beside DisPerSE and at survey scale",
}
INTERFACES = ["library", "command", "page"]
AUTHORS_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data" / "filaments"


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    part_help = "; ".join(f"{name}: {description}" for name, description in PARTS.items())
    add("parts", nargs="*", metavar="PART", default=["interfaces"], help=f"{part_help}; or all.")
    add("--features", nargs="+", help="interfaces: only these rows.")
    add("--sizes", nargs="+", type=int, default=[200, 2_000, 20_000], help="interfaces: galaxies.")
    add(
        "--cpu",
        action="store_true",
        help="interfaces: CPU seconds, less those of workers; not for pages.",
    )
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES, help="Also for targets.")
    add("--screenshot", metavar="PNG", help="targets: also save the Overview page.")
    sizes = {"nargs": "+", "type": int, "default": [100_000, 1_000_000]}
    add("--galaxies", **sizes, help="scale, predict; filaments and web3d take the largest.")
    add("--data", type=Path, default=AUTHORS_DIRECTORY, help="filaments: the authors' files.")
    add("--peer-python", default=sys.executable, help="filaments: a Python with sconce-scms.")
    add("--seeds", type=int, default=150, help="filaments: seeds to time the peer on.")
    add("--disperse", type=Path, metavar="DIR", help="web3d: the directory of its programs.")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "all"}:
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)} or all")
    return options


if __name__ == "__main__":
    options = parse_arguments()
    time_process([sys.executable, "-m", "starmass.cli.warmup"])
    for part in PARTS:
        if {part, "all"} & {*options.parts}:
            importlib.import_module(f"benchmarks.speed.{part}").main(options)
