"""Every feature through library, command and page, on mock surveys of several sizes.

Each feature has a seed of its own, so it finds no fit in a cache. The library and the server have
already answered once, on that file. A command starts a process and reads the file. A page is timed
from its link, in a new browser, through any clicks, until its result is drawn.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.speed.feature_table import FEATURES
from benchmarks.speed.harness import (
    IS_RESULT_RENDERED_SCRIPT,
    DashboardServer,
    launch_chromium,
    print_header,
    print_row,
    time_call,
    time_command,
)
from starmass import Settings
from starmass.catalog import mock_survey, write_table
from starmass.catalog.sources.positions import get_positions_path
from starmass.settings import saved

SEED = 8200


def write_survey(n, directory):
    mock, file = mock_survey(n, seed=SEED + n), Path(directory, f"survey{n}.csv")
    write_table(mock.raw, file)
    write_table(mock.positions, get_positions_path(file))
    return str(file)


def build_settings(name, file):
    seed = SEED + list(FEATURES).index(name)
    return Settings(catalog=file, seed=seed, **FEATURES[name].settings or {})


def time_library_calls(names, file):
    for name in ("mass", "slope"):
        FEATURES[name].library_call(Settings(catalog=file))
    for name in names:
        yield name, time_call(FEATURES[name].library_call, build_settings(name, file))[1]


def time_commands(names, file):
    for name in names:
        text = FEATURES[name].command
        Path("settings.json").write_text(saved.to_json(build_settings(name, file)))
        arguments = [word.format(file=file) for word in text.split()]
        yield (
            name,
            time_command(
                arguments if "{file}" in text else [*arguments, "--settings=settings.json"]
            ),
        )


def time_pages(names, file):
    with launch_chromium() as open_page, DashboardServer("--catalog", file) as server:
        with open_page() as page:
            visit_page(page, server.url, FEATURES["slope"])
        for name in names:
            link = urlencode(saved.to_link(build_settings(name, file), Settings(catalog=file)))
            feature = FEATURES[name]
            with open_page() as page:
                yield (
                    name,
                    time_call(visit_page, page, f"{server.url}/{feature.page}?{link}", feature)[1],
                )


def visit_page(page, url, feature):
    page.goto(url)
    with contextlib.nullcontext() if feature.result_key else page.expect_download():
        for step in feature.steps:
            if isinstance(step, tuple):
                page.get_by_role("spinbutton", name=step[0]).fill(str(step[1]))
                page.keyboard.press("Enter")
            else:
                controls = page.locator("button, [role=tab]").locator("visible=true")
                text = re.compile(rf"(?<![A-Z]){step}")
                controls.filter(has_text=text).first.click()
    if feature.result_key:
        page.wait_for_function(IS_RESULT_RENDERED_SCRIPT, arg=feature.result_key)


INTERFACES = {"library": time_library_calls, "command": time_commands, "page": time_pages}


def main(options):
    seconds, names = {}, options.features or list(FEATURES)
    if unknown := set(names) - set(FEATURES):
        raise SystemExit(f"There is no feature {unknown.pop()}. Choose from {', '.join(FEATURES)}.")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for n in options.sizes:
            file = write_survey(n, directory)
            for interface in options.interfaces:
                for name, cost in INTERFACES[interface](names, file):
                    # The CPU of a page is spent in other processes.
                    use_cpu_time = options.cpu and interface != "page"
                    seconds[name, interface, n] = (
                        cost.cpu_seconds if use_cpu_time else cost.wall_seconds
                    )
                    print(f"{interface}, {n:,}, {name}: {cost.wall_seconds:.2f} s", file=sys.stderr)
    print_table(seconds, names, options.interfaces, options.sizes)


def print_table(seconds, names, interfaces, sizes):
    """Print seconds, each interface over the library, and the last size over the one before."""
    base_size, last_size = sizes[-2:][0], sizes[-1]
    columns = [(interface, n) for interface in interfaces for n in sizes]
    ratios = {}
    if "library" in interfaces:
        others = [each for each in interfaces if each != "library"]
        ratios = {
            f"{i} / library, {base_size:,}": ((i, base_size), ("library", base_size))
            for i in others
        }
    if base_size != last_size:
        ratios |= {
            f"{i}, {last_size:,} / {base_size:,}": ((i, last_size), (i, base_size))
            for i in interfaces
        }

    print_header(
        "Simulated surveys, s", *(f"{interface}, {n:,}" for interface, n in columns), *ratios
    )
    for name in names:
        timings = {key[1:]: value for key, value in seconds.items() if key[0] == name}
        ratio_cells = [
            f"{timings[a] / timings[b]:.1f}×" if a in timings else "–" for a, b in ratios.values()
        ]
        print_row(name, *(timings.get(column, "–") for column in columns), *ratio_cells)
