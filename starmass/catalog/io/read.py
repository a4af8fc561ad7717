"""Reading a table from a file, in the format that its first bytes show."""

import re
import stat
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from starmass.catalog.columns.roles import is_id_name
from starmass.catalog.columns.units import split_unit
from starmass.catalog.io import formats
from starmass.catalog.io.compression import decompress_file, read_head
from starmass.catalog.io.delimited import read_delimited
from starmass.catalog.io.excel import list_excel_parts
from starmass.catalog.io.fits import list_fits_parts
from starmass.catalog.io.hdf5 import list_hdf5_parts
from starmass.catalog.io.parquet import read_parquet
from starmass.catalog.io.parts import COLUMN_METADATA_KEYS, TablePart, read_parts
from starmass.catalog.io.size_limits import check_table_size
from starmass.catalog.io.votable import list_votable_parts
from starmass.errors import InputError
from starmass.runtime.files import get_readme_path, split_source
from starmass.scratch import open_scratch_directory

Reader = Callable[[Path], pd.DataFrame | list[TablePart]]

CONTAINER_READERS: dict[bytes, Reader] = {
    rb"SIMPLE  =": list_fits_parts,
    rb"PAR1": read_parquet,
    rb"<.*<(\w+:)?VOTABLE|<VOTABLE": list_votable_parts,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": list_excel_parts,
    rb"\x89HDF": list_hdf5_parts,
}
TEXT_READERS: dict[bytes, Reader] = {
    rb"# %ECSV": formats.read_ecsv,
    rb"(\\[^\n]*\n)*\|[^\n]*\n\|\s*(char|double|real|int|long|float)": partial(
        formats.read_ascii, "ipac"
    ),
    rb"([^#].*\n)?Byte-by-byte Description": partial(formats.read_ascii, "mrt"),
    rb"#\s+1 [A-Z_]+\s[^\n]*\n#\s+\d+ [A-Z_]+": partial(formats.read_ascii, "sextractor"),
}
UNSUPPORTED_SIGNATURES = {
    rb"(?i:<!doctype html|<html)": "a web page",
    rb'\{\s*"|\[\s*\{': "JSON",
}


class _ColumnAttrs(dict[str, str]):
    """A dict with a shallow `__deepcopy__`: pandas deep-copies `attrs` on every column access."""

    def __deepcopy__(self, memo: object) -> _ColumnAttrs:
        return _ColumnAttrs(self)


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a table, in the format that the file's content shows, compressed or not.

    Of several tables, the one with the masses is read, or the longest if none has any. Another of
    the same length is joined to it if their shared id or position agrees or, outside Excel, if
    they share neither. Vectors of up to 16 values become columns.

    Parameters
    ----------
    path : str or Path
        Delimited text, FITS, VOTable, ECSV, Parquet, Excel, HDF5, IPAC, SExtractor's output, an
        AAS journal table, or a CDS table with its ReadMe beside it. ``FILE[2]`` or ``FILE[NAME]``
        chooses one of several tables, and ``FILE[2+3]`` joins two. Any chunk of a Subfind catalogue
        stands for all of it. Compression may be gzip, bzip2, xz or zstd.

    Returns
    -------
    DataFrame
        Ids are never rounded, and blank or masked cells are missing. Codes such as −9999 stay as
        they are. In `attrs`, "units", "ucds" and "descriptions" give by column what the file
        states, "provenance" says where the table came from, and "notes" what was left out.
        "box_size" is the period in Mpc, if the file is a simulation's and states it.

    Raises
    ------
    InputError
        If the file is damaged, truncated by its server, or has masses in several tables.
    """
    path, choice = split_source(path)
    _check_regular_file(path)
    try:
        with (
            open_scratch_directory() as temp_dir,
            warnings.catch_warnings(action="ignore"),  # about standards, which few files meet
        ):
            local_path = decompress_file(path, Path(temp_dir, path.name), _is_text)
            content = _dispatch_reader(local_path, get_readme_path(path))
            parts = content if isinstance(content, list) else [TablePart(1, "", lambda: content)]
            parts = [part._replace(read=partial(_read_with_metadata, part.read)) for part in parts]
            table = read_parts(parts, choice, path.name)
    except InputError:
        raise
    except Exception as error:  # each reader has exceptions of its own for a damaged file
        cause = str(getattr(error, "strerror", None) or error) or type(error).__name__
        raise InputError(f"Cannot read {path.name}: {' '.join(cause.split())[:300]}") from error
    if table.empty:
        raise InputError(" ".join([f"{path.name} has no rows of data.", *table.attrs["notes"]]))
    check_table_size(path.name, row_count=len(table), column_count=table.shape[1])
    return table


def _check_regular_file(path: Path) -> None:
    """Use `stat`, since `Path.is_file` returns False for every system error."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError, ValueError:  # ValueError: a null character in the name
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not stat.S_ISREG(mode):
        raise InputError(f"{path} is not a file.")


def _find_reader(head: bytes, readers: dict[bytes, Reader]) -> Reader | None:
    return next(
        (readers[pattern] for pattern in readers if re.match(pattern, head, re.DOTALL)), None
    )


def _strip_head(head: bytes) -> bytes:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip()


def _is_text(head: bytes) -> bool:
    return _find_reader(_strip_head(head), CONTAINER_READERS) is None


def _dispatch_reader(path: Path, readme: Path) -> pd.DataFrame | list[TablePart]:
    head = _strip_head(read_head(path))
    for signature, kind in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise InputError(f"{path.name} is {kind}. Save the table as CSV, FITS or Parquet.")
    if path.name == readme.name:
        raise InputError(f"{path.name} only describes tables. Open one that lies beside it.")
    if reader := _find_reader(head, CONTAINER_READERS | TEXT_READERS):
        return reader(path)
    if readme.is_file() and formats.is_described_in_readme(readme, path.name):
        return formats.read_ascii("cds", path, readme=str(readme))
    return read_delimited(path)


def _read_with_metadata(read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Call `read`, make the column names unique, and record units found in names or cells."""
    table = read()
    attrs, table.attrs = table.attrs, {}
    names = [" ".join(str(name).split()) or f"col{k}" for k, name in enumerate(table.columns, 1)]
    occurrences = (names[:k].count(name) for k, name in enumerate(names, 1))
    table.columns = [
        f"{name} ({n})" if n > 1 else name for name, n in zip(names, occurrences, strict=True)
    ]
    units = {n: m[1] for n in names if (m := re.search(r"[\[(](\D.*|1[e0].*)[\])]$", n))}
    units |= attrs.get("units", {})
    for name in table.columns:
        if not is_id_name(name) and (parts := split_unit(table[name])):
            table[name], units[name] = parts
    attrs = {"provenance": {}, "notes": [], **attrs, "units": units}
    table.attrs = attrs | {kind: _ColumnAttrs(attrs.get(kind, {})) for kind in COLUMN_METADATA_KEYS}
    return table
