"""Writing a table in the format that a file name asks for."""

import gzip
import io
import json
import re
import warnings
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pandas.api.types import infer_dtype

from starmass.catalog.io.latex import escape_latex, format_float_columns
from starmass.errors import InputError
from starmass.runtime.files import check_writable, write_atomically
from starmass.transliteration import to_ascii

Units = Mapping[str, str]
PROVENANCE_KEYS = ("catalog", "release", "masses", "imf", "query")

# A spreadsheet evaluates text with this prefix as a formula, unless an apostrophe precedes it.
FORMULA_PREFIX_PATTERN = r"'*[=+\-@\t\r]"


def write_table(
    table: pd.DataFrame,
    path: str | Path,
    units: Units | None = None,
    *,
    provenance: Mapping[str, str] | None = None,
) -> None:
    """Write a table; a failure leaves any old file as it was.

    Of names that differ only by case, which STILTS cannot tell apart, all but one gain ``_2``,
    ``_3`` and so on. FITS has no missing boolean that astropy reads, so flags with nulls become
    integers there. It also needs ASCII names, and spells ``dex(solMass)`` as ``log(solMass)``.

    Parameters
    ----------
    table : DataFrame
        An index with a name of its own is written too.
    path : str or Path
        Its extension chooses the format: .csv, .tsv, .ecsv, .fits, .vot, .parquet or .tex, with
        .gz to compress.
    units : mapping, optional
        Astropy unit strings by column, which ECSV, FITS, VOTable and LaTeX keep.
    provenance : mapping, optional
        Any of "catalog", "release", "masses", "imf" and "query", for the file's header. CSV and
        TSV have none, and hold them as JSON in the first cell of a last column, `provenance`.
        LaTeX has the first as its caption.
    """
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        _write_stream(table, Path(path).name, file, units, provenance)


def serialize_table(
    table: pd.DataFrame, name: str, units: Units | None = None, *, provenance: Units | None = None
) -> bytes:
    """Return what `write_table` would put in a file called `name`, such as "masses.fits"."""
    _write_stream(table, name, file := io.BytesIO(), units, provenance)
    return file.getvalue()


def move_index_to_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Reset the index. A named index holds data, such as ids, and becomes a column."""
    return table.reset_index(drop=any(name is None or name in table for name in table.index.names))


def check_output(path: str | Path, *inputs: str | Path | None) -> None:
    """Raise `InputError` early if `write_table` would reject `path`, or it is one of `inputs`."""
    _get_format(Path(path).name)
    check_writable(path, *inputs)


def supports_units(name: str) -> bool:
    """Return whether the format of a file called `name` stores units."""
    return _get_format(name) not in ("csv", "tsv", "parquet")


def _get_format(name: str) -> str:
    if (extension := name.lower().removesuffix(".gz").rpartition(".")[2]) not in WRITERS:
        extensions = ", .".join(WRITERS)
        raise InputError(
            f"Cannot tell the format to write from {name}. End it in one of .{extensions}."
        )
    return extension


def _write_stream(
    table: pd.DataFrame, name: str, file: BinaryIO, units: Units | None, provenance: Units | None
) -> None:
    extension, table = _get_format(name), move_index_to_columns(table)
    flags = [n for n, c in table.items() if c.dtype == object and infer_dtype(c) == "boolean"]
    table = table.astype(dict.fromkeys(flags, "boolean"))
    names = [str(name) for name in table.columns]
    if extension in ("fits", "fit"):
        names = [to_ascii(name)[:64] for name in names]
    names = _deduplicate_names(names)
    units = {
        new: units[old] for old, new in zip(table, names, strict=True) if units and old in units
    }
    table = table.set_axis(names, axis=1)
    table.attrs = {"creator": "starmass", **provenance} if provenance else {}
    buffer = io.BytesIO() if name.lower().endswith(".gz") else None
    with warnings.catch_warnings(action="ignore"):  # the standards have no dex, and plainer names
        WRITERS[extension](table, buffer or file, units)
    if buffer:
        file.write(gzip.compress(buffer.getbuffer(), compresslevel=3, mtime=0))


def _deduplicate_names(names: list[str]) -> list[str]:
    """Make names differ by more than case. One in lower case, such as the band z, stays."""
    result, present = list(names), {name.lower() for name in names}
    used: set[str] = set()
    for k in sorted(range(len(names)), key=lambda k: not names[k].islower()):
        if names[k].lower() in used:
            numbered = (f"{names[k]}_{number}" for number in count(2))
            result[k] = next(n for n in numbered if n.lower() not in present | used)
        used.add(result[k].lower())
    return result


def _select_text_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    numeric = pd.api.types.is_numeric_dtype
    return {name: column.astype("str") for name, column in table.items() if not numeric(column)}


def _write_delimited(table: pd.DataFrame, file: BinaryIO, delimiter: str) -> None:
    def escape_formulas(text: pd.Series) -> pd.Series:
        return text.mask(text.str.match(FORMULA_PREFIX_PATTERN), "'" + text)

    def select_quoting(*texts: pd.Series) -> str:
        needs_quotes = any(text.str.contains(f'[{delimiter}"\r\n#]').any() for text in texts)
        return "needed" if needs_quotes else "none"

    if table.attrs:  # comment lines would stop STILTS and pandas
        table = table.assign(provenance=pd.Series(json.dumps(table.attrs), table.index[:1], "str"))
    text = {name: escape_formulas(column) for name, column in _select_text_columns(table).items()}
    names = escape_formulas(pd.Series(table.columns, dtype="str"))
    arrow = pa.Table.from_pandas(table.assign(**text).set_axis(names, axis=1), preserve_index=False)
    options = pyarrow.csv.WriteOptions(
        delimiter=delimiter,
        quoting_style=select_quoting(*text.values()),
        quoting_header=select_quoting(names),
    )
    pyarrow.csv.write_csv(arrow, file, options)


def _to_astropy(table: pd.DataFrame, units: Units) -> Any:
    from astropy import units as u  # slow to import
    from astropy.table import Table

    text = {name: column.fillna("") for name, column in _select_text_columns(table).items()}
    converted = Table.from_pandas(table.assign(**dict.fromkeys(text, 0)))
    for name, column in text.items():  # from_pandas would check each cell's type in Python
        width = int(column.str.len().max()) if len(column) else 0
        converted[name] = column.to_numpy(object).astype(f"U{width or 1}")
    converted.meta = dict(table.attrs)
    for name, unit in units.items():
        cancels = u.Unit(unit, parse_strict="silent") == u.dimensionless_unscaled  # as dex/dex does
        converted[name].unit = u.UnrecognizedUnit(unit) if cancels else unit
        if cancels:  # astropy cancels it again on reading
            converted[name].description = f"In {unit}"
    return converted


def _to_signed_astropy(table: pd.DataFrame, units: Units) -> Any:
    """Convert for FITS and VOTable, which lack most small and unsigned types, and mark a missing
    integer by a value that no row may hold."""
    converted = _to_astropy(table, units)
    for name, column in converted.columns.items():
        if column.dtype.kind in "iu":
            if column.itemsize < 8 and (column.dtype.kind == "u" or column.itemsize == 1):
                converted[name] = column = column.astype(f"int{16 * column.itemsize}")
            if hasattr(column, "mask"):
                bounds = np.iinfo(column.dtype)
                unused = (k for k in range(bounds.min, bounds.max) if k not in column.compressed())
                column.fill_value = next(unused)
    return converted


def _to_standard_unit(unit: str) -> str:
    return re.sub(r"^dex\((.*)\)$", r"log(\1)", unit)


def _write_ascii(table: Any, file: BinaryIO, **options: object) -> None:
    table.write(text := io.StringIO(), **options)
    file.write(text.getvalue().encode())


def _write_ecsv(table: pd.DataFrame, file: BinaryIO, units: Units) -> None:
    """Use astropy for the header only: its row writer is slow, and loses rows that start with #."""
    _write_ascii(_to_astropy(table.head(1), units)[:0], file, format="ascii.ecsv", delimiter=",")
    rows = table.assign(
        **_select_text_columns(table), **table.select_dtypes(["bool", "boolean"]).astype("str")
    )
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), file, options)


def _write_fits(table: pd.DataFrame, file: BinaryIO, units: Units) -> None:
    from astropy.io import fits

    nullable_flags = [name for name in table.select_dtypes("boolean") if table[name].hasnans]
    converted = _to_signed_astropy(table.astype(dict.fromkeys(nullable_flags, "Int16")), {})
    converted.convert_unicode_to_bytestring()
    converted.meta = {key.upper(): to_ascii(value) for key, value in table.attrs.items()}
    extension = fits.table_to_hdu(converted, character_as_bytes=True)
    for name, unit in units.items():  # as text, since astropy writes no logarithm to FITS
        extension.columns[name].unit = to_ascii(_to_standard_unit(unit))
    extension.writeto(file)


def _write_votable(table: pd.DataFrame, file: BinaryIO, units: Units) -> None:
    from astropy.io import votable

    unsigned = dict.fromkeys(table.select_dtypes("uint64"), "str")  # VOTable has no such type
    converted = _to_signed_astropy(table.astype(unsigned), {})
    document = votable.from_table(converted)
    element = document.get_first_table()
    for field in element.fields:
        if field.datatype == "bit":  # which has no null
            field.datatype = "boolean"
            field.converter = votable.converters.get_converter(field)
        elif field.datatype == "unicodeChar":  # or a width of 1 means a character, not text
            field.arraysize = "*"
        if field.name in units:
            field.unit = _to_vo_unit(units[field.name])
    element.infos.extend(votable.tree.Info(name=k, value=v) for k, v in table.attrs.items())
    document.to_xml(file)


def _to_vo_unit(unit: str) -> Any:
    """Spell a unit as the VO does, but leave a logarithm, which astropy would cancel or garble."""
    from astropy import units as u

    if "dex" in unit:
        return u.UnrecognizedUnit(_to_standard_unit(unit))
    return u.Unit(unit, parse_strict="silent")


def _write_latex(table: pd.DataFrame, file: BinaryIO, units: Units) -> None:
    formatted = format_float_columns(table)
    text = {
        name: column.fillna("").map(escape_latex)
        for name, column in _select_text_columns(formatted).items()
    }
    converted = _to_astropy(formatted.assign(**text), {})
    converted.rename_columns(converted.colnames, [escape_latex(name) for name in table.columns])
    is_text = (
        column.dtype.kind == "O" and not _is_numeric_text(column) for _, column in table.items()
    )
    style: dict[str, object] = dict.fromkeys(("header_start", "header_end", "data_end"), r"\hline")
    style["col_align"] = "".join("l" if is_left_aligned else "r" for is_left_aligned in is_text)
    style["tabletype"] = "table*" if table.shape[1] > 5 else "table"  # across two columns
    if "catalog" in table.attrs:
        style["caption"] = escape_latex(table.attrs["catalog"])
    if units:
        style["units"] = {escape_latex(name): escape_latex(unit) for name, unit in units.items()}
    _write_ascii(converted, file, format="ascii.latex", latexdict=style)


def _is_numeric_text(text: pd.Series) -> bool:
    return bool(text.fillna("").astype("str").str.match(r"$|[-−]?\d").all())


WRITERS: dict[str, Callable[[pd.DataFrame, BinaryIO, Units], None]] = {
    "csv": lambda table, file, _: _write_delimited(table, file, ","),
    "tsv": lambda table, file, _: _write_delimited(table, file, "\t"),
    "ecsv": _write_ecsv,
    "fits": _write_fits,
    "fit": _write_fits,
    "vot": _write_votable,
    "xml": _write_votable,
    "parquet": lambda table, file, _: table.to_parquet(file, index=False),
    "tex": _write_latex,
}
