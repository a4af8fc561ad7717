"""One query to SkyServer, through astroquery: rate-limited, retried, and checked."""

import html
import io
import os
import re

import pandas as pd
import requests
import tenacity
from pyrate_limiter import Limiter, Rate
from urllib3.exceptions import ReadTimeoutError

from starmass.catalog.sdss.query import SelectStatement
from starmass.errors import InputError

DEFAULT_BASE_URL = "https://skyserver.sdss.org"
TIMEOUT = (15, 620)  # connect and read, in seconds; the server stops a query at 600
SHORT_TIMEOUT = (7, 43)
RATE_LIMITER = Limiter(Rate(60, 61_000))  # 60 queries per 61,000 ms, shared by all threads
TIMEOUT_MESSAGE = "The query timed out at SkyServer. Try later, or a smaller range or region."
TIMEOUT_PATTERN = re.compile(r"(?i)time-?out (expired|period)|timed out")  # SQL Server's wording
TRUNCATED_MESSAGE = "SkyServer's reply was cut off before its end. Try again."


class TransientError(InputError):
    """A failure that a retry may fix."""

    retry_delay = 1  # seconds before the second attempt; four times as many before the third


class ThrottledError(TransientError):
    """The server's rate limit was hit. The two retry delays add up to its 60 s window."""

    retry_delay = 12


class QueryTimeoutError(InputError):
    """The query timed out. It is not retried."""


def get_base_url() -> str:
    return (os.environ.get("STARMASS_SKYSERVER_URL") or DEFAULT_BASE_URL).rstrip("/")


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(TransientError),
    stop=tenacity.stop_after_attempt(3),
    wait=lambda state: state.outcome.exception().retry_delay * state.attempt_number**2,  # type: ignore[union-attr]
    reraise=True,
)
def execute_query(
    select: SelectStatement, release: int, timeout: tuple[float, float] = TIMEOUT
) -> str:
    """Return the response body, as CSV that `parse_response` has validated."""
    from astroquery import sdss  # slow to import

    sdss.conf.skyserver_baseurl = get_base_url()
    RATE_LIMITER.try_acquire()
    try:
        # Astroquery's own cache would replay error pages, and its parser takes them for tables.
        response = sdss.SDSSClass().query_sql_async(
            str(select), data_release=release, timeout=timeout, cache=False
        )
    except requests.HTTPError as error:
        response = error.response
    except requests.exceptions.ChunkedEncodingError:
        raise TransientError(TRUNCATED_MESSAGE) from None
    except requests.ReadTimeout:
        raise QueryTimeoutError(TIMEOUT_MESSAGE) from None
    except requests.RequestException as error:
        if error.args and isinstance(error.args[0], ReadTimeoutError):  # in the middle of the reply
            raise QueryTimeoutError(TIMEOUT_MESSAGE) from None
        message = f"Cannot reach SkyServer at {get_base_url()} ({type(error).__name__})."
        raise TransientError(f"{message} Check your network connection.") from None
    text, status = response.content.decode("utf-8-sig", errors="replace"), response.status_code
    if status == 429 or "queries allowed per minute" in text[:200]:
        raise ThrottledError("SkyServer's limit of 60 queries a minute was hit. Try again shortly.")
    if status in (408, 504) or TIMEOUT_PATTERN.search(text[:20_000]):
        raise QueryTimeoutError(TIMEOUT_MESSAGE)
    if status >= 500:
        raise TransientError(f"SkyServer is failing or busy (HTTP {status}). Try again later.")
    if status >= 400:
        raise InputError(f"SkyServer refused the request for DR{release} (HTTP {status}).")
    if text.lstrip().startswith(("<", "{")):
        raise TransientError(f"SkyServer sent an error page, not a table: {_extract_excerpt(text)}")
    if "error_message" in text[:100]:
        reason = text.partition("error_message")[2].partition("SELECT")[0]
        raise InputError(f"SkyServer rejected the query: {_extract_excerpt(reason)}")
    parse_response(text, select.names)
    return text


def execute_short_query(select: SelectStatement, release: int) -> str:
    """Execute a query within a minute: no attempt starts after 8 s, and each may take 50 s."""
    stop = tenacity.stop_after_attempt(3) | tenacity.stop_before_delay(8)
    return execute_query.retry_with(stop=stop)(select, release, SHORT_TIMEOUT)


def parse_response(text: str, names: list[str]) -> pd.DataFrame:
    """Parse a response body, with `specObjID` and `instrument` as text."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if lines and lines[0].lower() != ",".join(names).lower():
        raise InputError(
            f"SkyServer sent other columns than were asked for: {_extract_excerpt(lines[0])}"
        )
    if {line.count(",") for line in lines} != {len(names) - 1} or not text.endswith("\n"):
        raise TransientError(TRUNCATED_MESSAGE)
    types = {name: "str" if name in ("specObjID", "instrument") else "float64" for name in names}
    try:
        return pd.read_csv(io.StringIO("\n".join(lines)), header=0, names=names, dtype=types)
    except ValueError as error:
        raise TransientError(f"SkyServer's reply is garbled: {error}") from None


def _extract_excerpt(page: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page[:20_000])).split()).strip('" ')[:300]
