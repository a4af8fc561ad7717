"""The dashboard's responses and the commands on the real catalogues, beside their targets."""

import statistics
import tempfile
import time
from urllib.parse import urlencode

from benchmarks.speed.harness import (
    IS_RESULT_RENDERED_SCRIPT,
    DashboardServer,
    call_in_subprocess,
    launch_chromium,
    list_sample_galaxies,
    measure_galaxy_latencies,
    open_mass_page,
    print_header,
    print_row,
    time_command,
    time_key_press,
    wait_for_text,
)
from starmass import Settings
from starmass.settings import saved

LEARNERS, RULES = ("lr", "nn", "nncal"), ("min-cv", "1se", "min-feasible")
METHOD_OPTIONS = " ".join(
    [f"--learner {name}" for name in LEARNERS] + [f"--rule {name}" for name in RULES]
)
COMMANDS = (
    ("`starmass --help`", "--help", 0.3),
    ("`mass`, 3 learners × 3 rules", f"mass --catalog paper {METHOD_OPTIONS}", 5),
    ("`predict`, 2,235 galaxies", "predict --catalog paper --out all.csv", 20),
    ("`reproduce`", "reproduce", 30),
)


def print_timing(name, seconds, target):
    print_row(name, f"{seconds:.2f} s", f"{target:g} s")


def measure_slider_latencies(page, url):
    """Yield the seconds from a step of the brightness slider until the plot shows the new mass."""
    mass_script = "document.querySelector('.st-key-whatif .js-plotly-plot')?._fullData?.[0].x[1]"
    page.goto(f"{url}/whatif")
    page.wait_for_function(mass_script)
    page.get_by_role("slider").first.focus()
    for _ in range(9):
        page.wait_for_timeout(700)
        before, start = page.evaluate(mass_script), time.perf_counter()
        page.keyboard.press("ArrowRight")
        page.wait_for_function(f"before => ({mass_script} ?? before) != before", arg=before)
        yield time.perf_counter() - start


def measure_nine_method_latency(page, url):
    """Return the seconds from opening a link with a new seed until its nine results are drawn."""
    settings = Settings(catalog="paper", learners=LEARNERS, rules=RULES, seed=1)
    link = urlencode(saved.to_link(settings, Settings(catalog="paper")))
    start = time.perf_counter()
    page.goto(f"{url}/mass?{link}")
    page.wait_for_function(IS_RESULT_RENDERED_SCRIPT, arg="mass")
    return time.perf_counter() - start


def time_answers(page, url, catalog, target):
    latencies = measure_galaxy_latencies(
        page, call_in_subprocess(list_sample_galaxies, catalog)[:7]
    )
    print_timing(f"{catalog}: another galaxy (median of 7)", statistics.median(latencies), target)
    for rule in ("Min-CV", "Min-feasible"):
        page.get_by_role("button", name=rule).focus()
        latency = time_key_press(page, "Space", f"L1 logistic, {rule}")
        print_timing(f"{catalog}: another rule, {rule}", latency, target)
    latencies = measure_slider_latencies(page, url)
    print_timing(f"{catalog}: a what-if slider (median of 9)", statistics.median(latencies), target)


def time_pages(open_page, screenshot):
    start = time.perf_counter()
    with DashboardServer("--catalog", "paper") as server, open_page() as page:
        open_mass_page(page, server.url)
        print_timing("First interval, from launch", time.perf_counter() - start, 8)
        time_answers(page, server.url, "paper", 0.3)
        print_timing(
            "3 learners × 3 rules, from a link with no fit yet",
            measure_nine_method_latency(page, server.url),
            5,
        )
    print_row("Peak memory of the server", f"{server.peak_gigabytes:.2f} GB", "1 GB")
    with DashboardServer("--catalog", "eco") as server, open_page() as page:
        open_mass_page(page, server.url)
        time_answers(page, server.url, "eco", 0.5)
        if screenshot:
            page.set_viewport_size({"width": 1280, "height": 1340})
            page.goto(server.url)
            wait_for_text(page, "About this sample")
            page.wait_for_timeout(2000)
            page.screenshot(path=screenshot)


def time_commands():
    with tempfile.TemporaryDirectory() as directory:
        for name, arguments, target in COMMANDS:
            print_timing(name, time_command(arguments.split(), directory).wall_seconds, target)
        cold_cost = time_command(["mass", "--catalog=paper"], NUMBA_CACHE_DIR=directory)
        print_row(
            "`mass` on the first run ever, which compiles", f"{cold_cost.wall_seconds:.2f} s", ""
        )


def main(options):
    print_header("Real catalogues", "Measured", "Target")
    if "page" in options.interfaces:
        with launch_chromium() as open_page:
            time_pages(open_page, options.screenshot)
    if "command" in options.interfaces:
        time_commands()
