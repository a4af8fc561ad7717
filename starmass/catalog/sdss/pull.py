"""Download of a query in chunks, each validated against the row count and cached."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from starmass.cache import get_cache_directory
from starmass.catalog.io.size_limits import check_table_size
from starmass.catalog.io.write import check_output, write_table
from starmass.catalog.sdss.client import (
    QueryTimeoutError,
    execute_query,
    execute_short_query,
    get_base_url,
    parse_response,
)
from starmass.catalog.sdss.query import ALL_PLATES, MASS_CATALOGS, Query, SelectStatement
from starmass.catalog.sources.positions import get_positions_path
from starmass.errors import InputError
from starmass.runtime.checkpoint import Checkpoint, delete_checkpoint, get_checkpoint_path

CHUNK_ROWS = 50_000
MIN_CHUNK_ROWS = 500
MAX_CONSECUTIVE_TIMEOUTS = 5
MAX_CACHE_BYTES = 4_000_000_000


def count_galaxies(query: Query, *, refresh: bool = False) -> int:
    """Count the galaxies that `fetch` would download, or time out within a minute.

    Parameters
    ----------
    query : Query
    refresh : bool
        First delete the cached count and rows of this query.

    Returns
    -------
    int
    """
    if refresh:
        for select in (query.galaxies, query.positions):
            delete_checkpoint(_Download(select, query.release).cache.path)
    return _Download(query.galaxies, query.release).count_rows()


def fetch(
    query: Query, path: str | Path, report: Callable[[int, int], None] = lambda done, total: None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pull galaxies, and the denser positions that filaments are traced on.

    Rows come in chunks of at most 50,000, at no more than 60 queries a minute, with up to three
    tries each. A chunk is cached only if it matches the server's own count; a short one of over
    500 rows is asked for again in halves. After a timeout the chunks shrink to a quarter, and five
    timeouts in a row end the pull. So an interrupted pull resumes, and a finished one works
    offline. The oldest pulls leave the cache once it passes 4 GB.

    Parameters
    ----------
    query : Query
    path : str or Path
        The file to write. The positions of ``slice.csv`` go to ``slice.positions.csv``.
    report : callable
        Called with the number of rows received and the total.

    Returns
    -------
    galaxies, positions : DataFrame
    """
    check_output(path := Path(path).expanduser())
    downloads = [_Download(select, query.release) for select in (query.galaxies, query.positions)]
    _trim_cache(keep=[download.cache.path for download in downloads])
    report(done := 0, total := sum(download.count_rows() for download in downloads))
    chunks: list[list[pd.DataFrame]] = [[], []]
    for download, received in zip(downloads, chunks, strict=True):
        for chunk in download.iter_chunks(ALL_PLATES, download.count_rows()):
            received.append(chunk)
            report(done := done + len(chunk), total)
    galaxies = _deduplicate_spectra(pd.concat(chunks[0]).reset_index(drop=True), query)
    positions = pd.concat(chunks[1]).sort_values(["redshift", "ra"], ignore_index=True)
    write_table(positions, get_positions_path(path), units := {"ra": "deg", "dec": "deg"})
    write_table(galaxies, path, units, provenance=query.provenance)
    return galaxies, positions


def _deduplicate_spectra(galaxies: pd.DataFrame, query: Query) -> pd.DataFrame:
    """Mask missing-mass codes, and keep one row per spectrum, preferring one with a mass."""
    spectrum, mass = ["plate", "mjd", "fiberID"], MASS_CATALOGS[query.masses].alias
    galaxies[mass] = galaxies[mass].where(galaxies[mass] > 0)
    galaxies = galaxies.astype(dict.fromkeys(spectrum, "int64")).sort_values([*spectrum, mass])
    return galaxies.drop_duplicates("specObjID", ignore_index=True)


class _Download:
    """One statement's rows. A response is cached only after it passes every check."""

    def __init__(self, select: SelectStatement, release: int) -> None:
        self.select, self.release = select, release
        self.max_rows, self.timeout_count = CHUNK_ROWS, 0
        key = [get_base_url(), release, str(select)]
        self.cache = Checkpoint(get_cache_directory() / "sdss" / get_checkpoint_path(key).name, key)

    def count_rows(self, plates: range = ALL_PLATES) -> int:
        if (count := self.cache.get(f"count {plates}")) is not None:
            return count
        # The first count is interactive, so it has the short timeout.
        execute = execute_short_query if plates == ALL_PLATES else execute_query
        statement = self.select.restrict_to_plates(plates).to_count_statement()
        response = parse_response(execute(statement, self.release), ["n"]).dropna()
        if len(response) != 1:
            raise InputError("SkyServer sent an empty reply in place of a row count. Try again.")
        if (count := int(response["n"].item())) == 0 and plates == ALL_PLATES:
            raise InputError(
                f"The result is empty: DR{self.release} has no galaxies in this redshift range "
                "and region. Widen one of them."
            )
        check_table_size("This pull", row_count=count, column_count=len(self.select.names))
        return self.cache.save(f"count {plates}", count)

    def iter_chunks(self, plates: range, count: int) -> Iterator[pd.DataFrame]:
        """Yield the `count` rows of `plates`, bisecting the range until responses are complete."""
        if count == 0:
            return
        low, high = plates[: len(plates) // 2], plates[len(plates) // 2 :]
        is_single_chunk = not low or (
            count <= self.max_rows and self.cache.get(f"count {low}") is None
        )
        if is_single_chunk and (rows := self._fetch_rows(plates, count)) is not None:
            if len(rows) == count:
                yield rows
                return
            if len(rows) > count or count <= MIN_CHUNK_ROWS or not low:
                raise self._build_mismatch_error(len(rows), count)
        if (low_count := self.count_rows(low)) > count:
            raise self._build_mismatch_error(low_count, count)
        yield from self.iter_chunks(low, low_count)
        yield from self.iter_chunks(high, count - low_count)

    def _fetch_rows(self, plates: range, count: int) -> pd.DataFrame | None:
        """Return what the server sends for these plates, or None if they must be split."""
        cached = self.cache.get(key := f"{count} rows {plates}")
        try:
            response = cached or execute_query(self.select.restrict_to_plates(plates), self.release)
        except QueryTimeoutError:
            self.max_rows, self.timeout_count = count // 4, self.timeout_count + 1
            if len(plates) == 1 or self.timeout_count == MAX_CONSECUTIVE_TIMEOUTS:
                raise
            return None
        rows, self.timeout_count = parse_response(response, self.select.names), 0
        if len(rows) == count and not cached:
            self.cache.save(key, response)
        return rows

    def _build_mismatch_error(self, received_count: int, count: int) -> InputError:
        self.cache.delete_by_prefix("count ")  # the cached counts may be wrong
        problem = (
            "was silently truncated" if received_count < count else "does not match its own count"
        )
        return InputError(
            f"SkyServer's reply {problem}: {received_count:,} rows where it had counted {count:,}. "
            "Those rows were not kept. Try again."
        )


def _trim_cache(keep: list[Path]) -> None:
    with suppress(OSError, InputError):  # another pull is trimming too
        size = 0
        for file in sorted(
            get_cache_directory().glob("sdss/*.sqlite"), key=lambda f: -f.stat().st_mtime
        ):
            if (size := size + file.stat().st_size) > MAX_CACHE_BYTES and file not in keep:
                delete_checkpoint(file)
