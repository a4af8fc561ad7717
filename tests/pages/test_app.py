import re
import shutil
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from starmass.catalog import mock_survey, write_table
from starmass.launch import APP_PATH
from starmass.runtime import limits
from tests.conftest import ROOT, find_free_port, is_listening, skip_or_fail
from tests.pages.helpers import (
    get_text,
    wait_until,
)

CATALOG_PAGES = [
    *("overview", "mass", "filament", "whatif", "sample", "groups", "scan", "robustness"),
    *("diagnostics", "holdout", "data", "web", "features", "export"),
]
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {location} }} }}
"""
# Stops any look-up or connection beyond this machine before it is made, and records it.
AUDIT_HOOK_SOURCE = """
import sys
def audit_socket(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost", None):
            open({log!r}, "a").write(f"{{address}}\\n")
            raise OSError("not loopback")
sys.addaudithook(audit_socket)
"""
CAN_OPEN_SOCKET_SCRIPT = """new Promise(resolve => {
    const socket = new WebSocket(`ws://${location.host}/stars/_stcore/stream`, "streamlit");
    socket.onopen = () => resolve(true);
    socket.onerror = () => resolve(false);
})"""


def copy_kernel_cache(site):
    """Copy the checkout's Numba cache to `site`, with the source timestamps that validate it."""
    for package in ("debias", "features"):
        for source in (ROOT / package).rglob("*.py"):
            installed = site / source.relative_to(ROOT)
            shutil.copystat(source, installed)
            (cache_directory := installed.parent / "__pycache__").mkdir(exist_ok=True)
            for path in source.parent.glob(f"__pycache__/{source.stem}.*.nb[ic]"):
                shutil.copy(path, cache_directory)


@pytest.fixture
def proxy_url(start_dashboard, tmp_path):
    """The URL of a real nginx on loopback, configured as in the manual."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or skip_or_fail("no nginx")
    port = find_free_port()
    (tmp_path / "sitecustomize.py").write_text(
        AUDIT_HOOK_SOURCE.format(log=str(tmp_path / "hosts"))
    )
    url = f"http://class.localhost:{port}/stars"  # a browser keeps such a name on loopback
    upstream_url = start_dashboard("--url", url, env={"PYTHONPATH": str(tmp_path)})
    manual = (ROOT / "docs" / "classroom.md").read_text("utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = re.sub(r".*Host.*", "", location.replace("http://127.0.0.1:8501", upstream_url))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temp_paths = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    config = tmp_path / "nginx.conf"
    config.write_text(NGINX_CONFIG.format(port=port, location=location, temp_paths=temp_paths))
    with subprocess.Popen([nginx, "-p", tmp_path, "-e", "stderr", "-c", config]) as proxy:
        wait_until(lambda: proxy.poll() is not None or is_listening(port), "nginx starts")
        yield url
        proxy.kill()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["overview", "mass", "filament", "features"])
def test_page_labels_mock_as_simulated(open_page, name):
    app = open_page(name)
    assert not app.error
    assert "Simulated data" in get_text(app)


@pytest.mark.slow
def test_new_server_opens_deep_link_and_keeps_state_in_url(start_dashboard, open_browser_page):
    url = start_dashboard()
    page = open_browser_page(f"{url}/mass?catalog=demo&knots=0")
    expect(page.get_by_text("solar masses of stars")).to_be_visible()
    expect(page.get_by_text("Simulated data").first).to_be_visible()

    galaxy = page.get_by_role("textbox", name="Galaxy id")
    initial_id = galaxy.input_value()
    page.locator(".st-key-sky .scatterlayer .point").nth(40).click(force=True)
    expect(galaxy).not_to_have_value(initial_id)
    page.get_by_role("button", name="Min-CV").click()
    expect(page.get_by_text("L1 logistic, Min-CV")).to_be_visible()
    galaxy_id = galaxy.input_value()

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text(f"Galaxy {galaxy_id}")).to_be_visible()
    expect(page).to_have_url(re.compile(f"knots=0.*min-cv.*galaxy={galaxy_id}"))
    expect(open_browser_page(page.url).get_by_text(f"Galaxy {galaxy_id}")).to_be_visible()

    resource_urls = page.evaluate(
        "performance.getEntriesByType('resource').map(entry => entry.name)"
    )
    assert {urlsplit(name).hostname for name in resource_urls} == {"127.0.0.1"}


@pytest.mark.slow
def test_installed_wheel_contains_and_serves_every_page(
    start_dashboard, open_browser_page, tmp_path
):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, ROOT], check=True)
    installed = site / "starmass" / "dashboard"
    names = sorted(path.name for path in (installed / "pages").glob("*.py"))
    assert names == sorted(path.name for path in (ROOT / "pages").glob("*.py"))
    config = tomllib.loads((installed / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False

    copy_kernel_cache(site)
    method = installed / "pages" / "method.py"
    method.write_text(method.read_text() + "st.write('From the wheel')\n")
    url = start_dashboard(env={"PYTHONPATH": str(site)}, cwd=tmp_path)
    expect(open_browser_page(f"{url}/method").get_by_text("From the wheel")).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "message"),
    [({"knots": 50, "prune": 1.0}, "classroom limit of 500 features"), ({"knots": 10**6}, "knots")],
)
def test_classroom_mode_rejects_oversized_link(open_page, monkeypatch, fields, message):
    monkeypatch.setenv(limits.CLASSROOM_ENV_VAR, "1")
    assert message in open_page("filament", errors=True, **fields).error[0].value


@pytest.mark.parametrize(
    ("arguments", "megabytes"),
    [([], 500), (["--classroom"], 50), (["--host", "0.0.0.0"], 50)],
)
def test_app_command_sets_upload_limit_by_mode(run_cli, monkeypatch, arguments, megabytes):
    flags = []
    monkeypatch.setattr("streamlit.web.cli.main", flags.extend)
    monkeypatch.setattr("starmass.cli.commands.app._check_address", lambda host, port: None)
    monkeypatch.setenv(limits.CLASSROOM_ENV_VAR, "")
    assert run_cli("app", *arguments).code == 0
    assert f"--server.maxUploadSize={megabytes}" in flags


@pytest.mark.slow
def test_pages_escape_markup_in_small_catalog(open_page, tmp_path):
    survey = mock_survey(300)
    table = survey.raw.head(30).rename(columns={name: f"<b>{name}" for name in survey.covariates})
    table["specObjID"] = [f"<b>{row}" for row in range(30)]
    table.to_csv(path := tmp_path / "small.csv", index=False)
    app = open_page("overview", catalog=str(path), knots=0)
    assert r"\<b\>" in app.metric[0].label
    for name in CATALOG_PAGES:
        app.switch_page(f"pages/{name}.py").run()
        assert not app.exception, name
        text = [
            element.value for element in (*app.markdown, *app.caption, *app.warning, *app.error)
        ]
        assert not any("<b>" in line for line in text), name


@pytest.mark.slow
@pytest.mark.parametrize("catalog", ["demo", "paper", "eco"])
def test_pages_show_no_error_on_built_in_catalog(open_page, catalog, request):
    if catalog != "demo":
        request.getfixturevalue(f"{catalog}_cached")
    app = open_page("overview", catalog=catalog, shuffles=3)
    for page in sorted(APP_PATH.parent.glob("pages/*.py")):
        if page.stem != "paper":  # slow, and the same on every catalogue
            app.switch_page(f"pages/{page.name}").run()
            assert not app.exception and not app.error, page.stem


@pytest.mark.slow
def test_proxy_without_host_header_serves_pages_and_uploads(proxy_url, open_browser_page, tmp_path):
    write_table(mock_survey(321).raw, tmp_path / "mine.csv")
    page = open_browser_page(f"{proxy_url}/data")
    page.get_by_text("Upload").first.click()
    page.locator(".st-key-catalog_upload input").set_input_files(tmp_path / "mine.csv")
    expect(page.get_by_text("321", exact=True).first).to_be_visible()

    # Under a name that --url did not give, Streamlit would look up this machine's addresses.
    other_origin = open_browser_page(proxy_url.replace("class.", "other."))
    assert (
        page.evaluate(CAN_OPEN_SOCKET_SCRIPT),
        other_origin.evaluate(CAN_OPEN_SOCKET_SCRIPT),
    ) == (True, False)
    assert not (tmp_path / "hosts").exists()


def test_app_command_rejects_url_without_scheme(run_cli):
    result = run_cli("app", "--url", "stars.example.edu")
    assert result.code == 2 and "whole address" in result.err
