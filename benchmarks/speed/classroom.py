"""One visitor's latency for a change of galaxy, alone and while another runs a long job."""

import statistics
from itertools import islice

from benchmarks.speed.harness import (
    DashboardServer,
    launch_chromium,
    list_sample_galaxies,
    measure_galaxy_latencies,
    open_mass_page,
    print_header,
    print_row,
    wait_for_text,
)
from starmass.catalog import mock_survey, serialize_table

ROW_COUNT, CLICK_COUNT = 50_000, 9


def start_simulation(page, url):
    page.goto(f"{url}/lab")
    page.get_by_text("The paper's size").click()
    page.wait_for_timeout(2000)
    page.get_by_role("button", name="Run").click()


def start_prediction(page, url):
    content = serialize_table(mock_survey(ROW_COUNT).raw, "large.parquet")
    page.goto(f"{url}/data")
    page.get_by_role("tab", name="Upload a file").click()
    file = {"name": "large.parquet", "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)
    wait_for_text(page, "Column roles")
    wait_for_text(page, f"{ROW_COUNT:,}")
    page.locator(".st-key-steps").get_by_role("link", name="Report").click()
    page.get_by_role("button", name="Estimate").click()


def main(options):
    galaxies = iter(list_sample_galaxies("paper"))
    print_header(
        f"Another galaxy, {CLICK_COUNT} times", "Median, s", "Worst, s", "Median over alone"
    )
    with (
        launch_chromium() as open_page,
        DashboardServer("--catalog", "paper", "--classroom") as server,
    ):
        student = open_page()
        open_mass_page(student, server.url)
        latencies = list(measure_galaxy_latencies(student, islice(galaxies, CLICK_COUNT)))
        baseline = statistics.median(latencies)
        print_row("Alone", baseline, max(latencies), "")
        for name, start_job in (("simulate", start_simulation), ("predict", start_prediction)):
            with open_page() as other:
                start_job(other, server.url)
                stop = other.get_by_role("button", name="Stop")
                stop.wait_for()
                latencies = list(measure_galaxy_latencies(student, islice(galaxies, CLICK_COUNT)))
                assert stop.is_visible(), "the long job ended too soon"
            median = statistics.median(latencies)
            print_row(f"Beside `{name}`", median, max(latencies), f"{median / baseline:.1f}×")
