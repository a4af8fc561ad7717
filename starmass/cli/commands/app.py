"""`starmass app`: the dashboard."""

import ipaddress
import os
import socket
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from starmass.cli.options import add_settings_options
from starmass.errors import InputError
from starmass.launch import APP_PATH, SERVED_SETTINGS_ENV_VAR, get_served_settings
from starmass.runtime.limits import CLASSROOM_ENV_VAR, MB, get_limits
from starmass.settings.model import STUDY_GROUPS, Settings
from starmass.settings.saved import to_json


@add_settings_options(
    *STUDY_GROUPS, "trend", "populations", "edges", "comparators", "galaxy", "kind"
)
def app(
    context: typer.Context,
    settings: Settings,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 8501, or the next free one.")
    ] = None,
    host: Annotated[
        str,
        typer.Option(help="The address to listen on. Give 0.0.0.0 to let a class's network in."),
    ] = "127.0.0.1",
    url: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Behind a proxy: the address that visitors open."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, where there is a screen.")] = True,
    classroom: Annotated[
        bool | None,
        typer.Option(
            help="Keep each visitor's work small, so that many can share the server. "
            "Default: on, with --url or a --host beyond this computer."
        ),
    ] = None,
) -> None:
    """Open the dashboard."""
    from streamlit import net_util
    from streamlit.web.cli import main as streamlit

    from starmass.cli.warmup import compile_kernels

    _check_address(host, port)
    public_url = urlsplit(url or "")
    if url and not (public_url.scheme in ("http", "https") and public_url.hostname):
        raise InputError(
            f"--url must be a whole address, as https://stars.example.edu is, not {url}."
        )
    # Streamlit would ask public hosts for this machine's address, to check a visitor's origin by.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    if classroom or (classroom is None and (url or not _is_loopback(host))):
        os.environ[CLASSROOM_ENV_VAR] = "1"
    # With nothing chosen, each visitor opens on the paper's catalogue once anyone has fetched it.
    if context.params["catalog"] or settings != get_served_settings():
        from starmass.catalog import Question
        from starmass.pipeline.fit import open_study

        with suppress(Question):  # the Data page asks it; other input errors propagate
            open_study(settings)
        os.environ[SERVED_SETTINGS_ENV_VAR] = to_json(settings)
    compile_kernels()  # before the server starts, so that the notice reaches the terminal
    flags = {
        "server.address": host,
        "server.port": port,
        "server.maxUploadSize": get_limits().upload_bytes // MB,
        "server.headless": None if browser else "true",
        # A proxy may hide the Host header, by which Streamlit recognizes same-origin requests.
        "server.corsAllowedOrigins": url and f"{public_url.scheme}://{public_url.netloc}",
        "server.baseUrlPath": public_url.path.strip("/"),
        "browser.serverAddress": socket.gethostname() if host in ("0.0.0.0", "::") else host,
        "browser.gatherUsageStats": "false",
    }
    if url:
        print(f"Visitors open {url}, which your proxy passes to the address below.")
    streamlit(
        ["run", str(APP_PATH), *(f"--{name}={value}" for name, value in flags.items() if value)]
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_address(host: str, port: int | None) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port or 0), family=family).close()
    except OSError as error:
        address = f"{host}, port {port}" if port else host
        raise InputError(f"Cannot listen on {address}: {error.strerror}.") from None
