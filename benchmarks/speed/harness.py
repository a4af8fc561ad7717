"""Timers, commands, servers and browsers, for every part of the speed benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import NamedTuple

from playwright.sync_api import sync_playwright

STARMASS = [sys.executable, "-m", "starmass"]
TIMEOUT_MS = 300_000
IS_RESULT_RENDERED_SCRIPT = """name => {
    const plot = document.querySelector(`.st-key-${name} .stPlotlyChart`);
    return document.querySelector(`.st-key-takeaway_${name}`)
        && (!plot || plot.querySelector('.main-svg'));
}"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # over all threads
    peak_gigabytes: float = float("nan")  # measured only for a separate process


def time_call(function, *arguments):
    """Return the result of a call, and its cost."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def time_process(arguments, directory=None, **environment):
    """Return the cost of a program, which must succeed."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=directory, env=os.environ | environment, stdout=output, stderr=output
        )
        usage = _wait_for_usage(process)
        wall = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{output.read()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, _get_peak_gigabytes(usage))


def time_command(arguments, directory=None, **environment):
    return time_process([*STARMASS, *arguments], directory, **environment)


def call_in_subprocess(function, *arguments):
    """Call in a fresh process: Linux counts a parent's memory in the peak of its children."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class DashboardServer:
    """The dashboard on a free port. Once it has stopped, `peak_gigabytes` is its peak memory."""

    def __init__(self, *options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._command = [*STARMASS, "app", *options, "--no-browser", "--port", str(port)]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, text=True)
        next(line for line in self._process.stdout if "URL" in line)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.stdout.close()
        self.peak_gigabytes = _get_peak_gigabytes(_wait_for_usage(self._process))


@contextmanager
def launch_chromium():
    """Yield a function that opens a page as a new visitor."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page():
            page = browser.new_page(viewport={"width": 1280, "height": 1080})
            page.set_default_timeout(TIMEOUT_MS)
            return page

        yield open_page


def wait_for_text(page, text):
    """Wait for text, polling on each frame: Playwright's own waits back off to half a second."""
    script = r"text => document.body.innerText.replace(/\s/g, '').includes(text)"  # labels wrap
    page.wait_for_function(script, arg=text.replace(" ", ""))


def time_key_press(page, key, text):
    """Return the seconds from a key until `text` shows, then pause 0.4 s for the rerun to end."""
    start = time.perf_counter()
    page.keyboard.press(key)
    wait_for_text(page, text)
    seconds = time.perf_counter() - start
    page.wait_for_timeout(400)
    return seconds


def open_mass_page(page, url):
    page.goto(f"{url}/mass")
    wait_for_text(page, "L1 logistic, 1SE")


def list_sample_galaxies(catalog):
    """Return a sample's galaxies in a seeded order, no two with the same shown mass."""
    from starmass import Settings, open_sample

    table = open_sample(Settings(catalog=catalog)).table.dropna(subset="log_mass")
    table = table[~table["log_mass"].round(2).duplicated()].sample(frac=1, random_state=0)
    return list(zip(table["id"], table["log_mass"], strict=True))


def measure_galaxy_latencies(page, galaxies):
    """Yield the seconds that the Stellar mass page takes to answer for each galaxy."""
    for name, log_mass in galaxies:
        page.get_by_role("textbox", name="Galaxy id").fill(name)
        yield time_key_press(page, "Enter", f"The catalogue says {log_mass:.2f}")


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    """Print a row of a Markdown table."""
    texts = [f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def _wait_for_usage(process):
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage


def _get_peak_gigabytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
