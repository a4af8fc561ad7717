import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.pages.helpers import track_reruns, wait_until, wait_until_idle

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    """Add the `browser` mark to every test that uses Chromium."""
    for item in items:
        if "chromium_path" in item.fixturenames:
            item.add_marker(pytest.mark.browser)


def skip_or_fail(reason):
    """Skip on a user's machine; fail in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        skip_or_fail("the public test data is not beside the checkout, in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def paper_csv(shared_data):
    return shared_data / "sdss" / "SDSS_gal_redshift04.csv"


@pytest.fixture(scope="session")
def nbody_survey(shared_data):
    """A held-out N-body survey (no constant was tuned on it), with its true haloes."""
    from benchmarks.null_skies import read_nbody

    return read_nbody(shared_data / "nbody" / "5007_1.csv.gz")


@pytest.fixture(scope="session")
def small_survey(nbody_survey):
    """A third of that survey, with only the columns that an observer has."""
    from benchmarks.null_skies import COLUMNS

    return nbody_survey.query("160 < ra < 210 and dec < 28")[COLUMNS].reset_index(drop=True)


@pytest.fixture(scope="session")
def small_settings(small_survey, tmp_path_factory):
    """Cheap settings for `small_survey`. Tests that start from them share its shuffled skies."""
    from starmass.settings.model import Settings

    path = tmp_path_factory.mktemp("small_survey") / "survey.csv"
    small_survey.to_csv(path, index=False)
    return Settings(catalog=path, shuffles=4, knots=0)


@pytest.fixture(scope="session")
def chromium_path():
    return shutil.which("chromium") or skip_or_fail("chromium is not on PATH")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Use a temporary cache, and download URLs that refuse connections."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STARMASS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("STARMASS_PAPER_URL", "http://127.0.0.1:9/")
        patch.setenv("STARMASS_ECO_URL", "http://127.0.0.1:9/")
        yield


@pytest.fixture(autouse=True)
def restore_main_module(monkeypatch):
    """AppTest leaves its script as `__main__`, which a later spawned process would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def eco_cached(shared_data, tmp_path, monkeypatch):
    """A private cache that holds ECO."""
    monkeypatch.setenv("STARMASS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir(exist_ok=True)
    shutil.copy(shared_data / "surveys" / "ECO_DR1_withradec.csv", tmp_path / "cache")


@pytest.fixture
def paper_cached(paper_csv, tmp_path, monkeypatch):
    """A private cache that already holds the paper's catalogue, fetched over loopback."""
    from starmass.catalog import load_catalog

    handler = partial(SimpleHTTPRequestHandler, directory=paper_csv.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{paper_csv.name}"
        monkeypatch.setenv("STARMASS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("STARMASS_PAPER_URL", url)
        load_catalog("paper")
        server.shutdown()


@pytest.fixture
def run_cli(capsys):
    """Run a command in this process: `run_cli("slope", "--json")` has .code, .out and .err."""
    from starmass.cli import main

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(word) for word in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit_info.value.code or 0, out=out, err=err)

    return run_command


@pytest.fixture
def open_page():
    """Run a page under AppTest: `open_page("mass", knots=0)`, with any fields of Settings."""
    from streamlit.testing.v1 import AppTest

    from starmass.settings.model import Settings

    def run_page(name, errors=False, **fields):
        app = AppTest.from_file(ROOT / "app.py", default_timeout=180)
        app.session_state["settings"] = Settings(**fields)
        app.switch_page(f"pages/{name}.py").run()
        assert not app.exception and (errors or not app.error)
        return app

    return run_page


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_dashboard(*options, env=None, cwd=ROOT):
    """Run `starmass app` with `options` in a subprocess, and yield its URL."""
    port = find_free_port()
    command = [sys.executable, "-m", "starmass", "app", "--no-browser", "--port", port, *options]
    with subprocess.Popen(map(str, command), env=os.environ | (env or {}), cwd=cwd) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), "the server starts")
            assert server.poll() is None, f"the server exited with code {server.returncode}"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def start_dashboard():
    """Start a new server and return its URL: `start_dashboard("--catalog", path, env={...})`.

    Use `dashboard_url` unless the test needs options, an environment or a new process.
    """
    with ExitStack() as stack:
        yield lambda *options, **kwargs: stack.enter_context(run_dashboard(*options, **kwargs))


@pytest.fixture(scope="session")
def dashboard_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboard_cache")


@pytest.fixture(scope="session")
def dashboard_url(private_cache, dashboard_cache):
    """The URL of the server that one pytest process shares. It opens on the mock survey."""
    with run_dashboard("--catalog", "demo", env={"STARMASS_CACHE": str(dashboard_cache)}) as url:
        yield url


@pytest.fixture
def paper_dashboard_url(dashboard_url, dashboard_cache, paper_cached):
    """`dashboard_url`, with the paper's catalogue in that server's cache."""
    shutil.copytree(os.environ["STARMASS_CACHE"], dashboard_cache, dirs_exist_ok=True)
    return dashboard_url


@pytest.fixture(scope="module")
def chromium(chromium_path):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def open_browser_page(chromium):
    """Open a URL as a new visitor, and return the Playwright page."""
    contexts = []

    def open_url(url, **options):
        contexts.append(chromium.new_context(viewport={"width": 1280, "height": 1000}, **options))
        contexts[-1].on("page", track_reruns)
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()


@pytest.fixture
def navigate_to_page():
    """Open a page through its navigation step: `navigate_to_page(page, "Data", "sample")`."""

    def follow_links(page, step, name):
        wait_until_idle(page).locator(".st-key-steps").get_by_role("link", name=step).click()
        if not urlsplit(wait_until_idle(page).url).path.endswith(f"/{name}"):
            page.locator(f'a[href^="{name}?"]').first.click()
        page.wait_for_url(f"**/{name}?*")

    return follow_links
