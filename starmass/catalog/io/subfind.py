"""Subfind group catalogues, as Illustris, IllustrisTNG, AREPO and GADGET-4 write them in HDF5."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from debias.notes import Note
from features.formatting import format_truncated_list
from starmass.catalog.io.hdf5_datasets import is_column, list_datasets, measure_datasets
from starmass.catalog.io.size_limits import check_table_size
from starmass.errors import InputError

MASS_FIELDS = ("Subhalo/SubhaloMassType", "Subhalo/SubhaloMassInRadType")  # in order of preference
GROUP_INDEX_FIELDS = ("Subhalo/SubhaloGrNr", "Subhalo/SubhaloGroupNr")
TOTAL_KEYS = ("Nsubgroups_Total", "Nsubhalos_Total")
PARTICLE_TYPES = {"gas": 0, "dm": 1, "stars": 4, "bh": 5}
BANDS = "UBVKgriz"  # Vega magnitudes in capitals, AB in lower case
SOLAR_MASS_G, KPC_CM = 1.989e33, 3.085678e21  # the values that these codes use
MAX_MAGNITUDE = 1e30  # a subhalo without light has 1e37
# The unit of a field, by its name. A field that matches none is read as it is.
FIELD_UNITS = {
    r"Subhalo(Pos|CM)": "Mpc",
    r"Subhalo(HalfmassRad(Type)?|VmaxRad|StellarPhotometricsRad)": "kpc",
    r"Subhalo(BH|Wind|StellarPhotometrics)?Mass(In\w*Rad)?(Type)?|Group_M_\w+": "solMass",
    r"Subhalo(Vel|VelDisp|Vmax)": "km/s",
    r"SubhaloSFR\w*": "solMass/yr",
    r"SubhaloStellarPhotometrics": "mag",
}


class _Chunk(NamedTuple):
    """One file of a catalogue."""

    path: Path
    header: dict[str, Any]
    shapes: dict[str, tuple[int, ...]]  # by dataset path

    @property
    def subhalo_count(self) -> int:
        return next((self.shapes[field][0] for field in MASS_FIELDS if field in self.shapes), 0)


def is_subfind_catalog(file: Any) -> bool:
    return any(key in _read_header(file) for key in TOTAL_KEYS) or any(
        field in file for field in MASS_FIELDS
    )


def list_chunk_paths(path: Path) -> list[Path]:
    """Return the files NAME.0.hdf5, NAME.1.hdf5, … that exist, if `path` is named as one."""
    if not (match := re.fullmatch(r"(.+\.)\d+(\.(?:hdf5|h5))", path.name)):
        return []
    prefix, suffix = match.groups()
    siblings = path.parent.glob(f"{glob.escape(prefix)}*{suffix}")
    indices = {p: p.name.removeprefix(prefix).removesuffix(suffix) for p in siblings}
    return sorted((p for p in indices if indices[p].isdecimal()), key=lambda p: int(indices[p]))


def read_subfind(path: Path) -> pd.DataFrame:
    """Read the galaxies of the catalogue that `path` is, or is one chunk of.

    Returns
    -------
    DataFrame
        One row for each subhalo that has stars and whose SubhaloFlag is not 0. `SubhaloID` is its
        index in the catalogue. Masses are in M☉ and lengths comoving, without h if the header
        gives it. ``attrs["box_size"]`` is then the period in Mpc.
    """
    chunks = _list_chunks(path)
    header, shapes = chunks[0].header, max(chunks, key=lambda chunk: chunk.subhalo_count).shapes
    mass_field = next((field for field in MASS_FIELDS if field in shapes), None)
    if mass_field is None or shapes[mass_field][1:] < (PARTICLE_TYPES["stars"] + 1,):
        raise InputError(f"{path.name} has no stellar masses: they are part 4 of SubhaloMassType.")
    has_stars = _read_field(chunks, mass_field, component=PARTICLE_TYPES["stars"]) > 0
    is_galaxy = has_stars
    if "Subhalo/SubhaloFlag" in shapes:
        is_galaxy = has_stars & (_read_field(chunks, "Subhalo/SubhaloFlag") != 0)
    if not is_galaxy.any():
        raise InputError(f"{path.name} has no subhalo with stars, as in a dark-matter-only run.")
    components = {
        field: _name_components(field, shape, field == mass_field)
        for field, shape in shapes.items()
        if field.startswith("Subhalo/") and field != "Subhalo/SubhaloFlag"
    }
    column_count = sum(map(len, components.values()))
    check_table_size(path.name, row_count=int(is_galaxy.sum()), column_count=column_count)

    indices = np.flatnonzero(is_galaxy)
    columns, units = {"SubhaloID": indices}, {}
    for field in sorted(filter(components.get, components), key=lambda f: f != mass_field):
        values, unit = _convert_field(field, _read_field(chunks, field, is_galaxy), header)
        for name, component in components[field].items():
            columns[name], units[name] = values.reshape(len(indices), -1)[:, component], unit
    for name, values, unit in _read_host_columns(chunks, columns):
        columns[name], units[name] = values, unit
    table = pd.DataFrame(columns | {"simulated": np.ones(len(indices), bool)}, copy=False)
    skipped = [field.removeprefix("Subhalo/") for field, names in components.items() if not names]
    table.attrs = {
        "units": {name: unit for name, unit in units.items() if unit},
        "ucds": {"SubhaloID": "meta.id;meta.main", "stellar_mass": "phys.mass;meta.main"}
        | {field.removeprefix("Subhalo/"): "meta.id.parent" for field in GROUP_INDEX_FIELDS},
        "descriptions": {"stellar_mass": "Stellar mass"},
    }
    if header.get("BoxSize") and header.get("HubbleParam"):
        table.attrs["box_size"] = float(header["BoxSize"] * _compute_factor("Mpc", header))
    text = _describe_catalog(chunks, mass_field, has_stars, is_galaxy, table.attrs.get("box_size"))
    text += f" Not read: {format_truncated_list(skipped)}." if skipped else ""
    table.attrs["notes"] = [Note(text, "subfind")]
    return table


def _read_header(file: Any) -> dict[str, Any]:
    """Return the scalar attributes. GADGET-4 keeps h and the units in Parameters."""
    groups = (file[name].attrs for name in ("Parameters", "Header") if name in file)
    values = {key: np.ravel(value) for group in groups for key, value in group.items()}
    return {key: value.item() for key, value in values.items() if value.size == 1}


def _inspect_chunk(path: Path) -> _Chunk:
    import h5py

    with h5py.File(path) as file:
        datasets = list_datasets(file, path.name)
        shapes = {
            name: item.shape
            for name, item in datasets.items()
            if item.dtype.kind in "biuf" and is_column(item)
        }
        return _Chunk(path, _read_header(file), shapes)


def _list_chunks(path: Path) -> list[_Chunk]:
    """Return every chunk of the catalogue, or raise `InputError` if any is absent."""
    first = _inspect_chunk(path)
    total = next((first.header[key] for key in TOTAL_KEYS if key in first.header), None)
    file_count = first.header.get("NumFiles", 1)
    if file_count <= 1 or first.subhalo_count == total:  # merged files keep the header of a chunk
        chunks = [first]
    elif len(paths := list_chunk_paths(path)) == file_count:
        chunks = [_inspect_chunk(chunk_path) for chunk_path in paths]
    else:
        raise InputError(
            f"{path.name} is one of the {file_count:,} files of a Subfind catalogue, and its "
            f"directory has {max(len(paths), 1):,}. Part of a catalogue is no fair sample. Put all "
            "the files, uncompressed and under their own names, in one directory, and give the "
            "path of any one with --catalog."
        )
    subhalo_count = sum(chunk.subhalo_count for chunk in chunks)
    if subhalo_count and total not in (None, subhalo_count):
        raise InputError(
            f"The header of {path.name} declares {total:,} subhaloes, but {subhalo_count:,} were "
            "found. Download the catalogue again or, if it was cut on purpose, correct the total."
        )
    return chunks


def _read_field(
    chunks: list[_Chunk],
    field: str,
    row_mask: np.ndarray | None = None,
    component: int | None = None,
) -> np.ndarray:
    """Concatenate a dataset over the chunks, with only the rows in `row_mask`."""
    import h5py

    arrays, start, byte_count = [], 0, 0
    for chunk in (chunk for chunk in chunks if field in chunk.shapes):
        with h5py.File(chunk.path) as file:
            byte_count += measure_datasets([file[field]]).byte_count
            check_table_size(chunk.path.name, byte_count=byte_count)
            values = file[field][()] if component is None else file[field][:, component]
        arrays.append(values if row_mask is None else values[row_mask[start : start + len(values)]])
        start += len(values)
    return np.concatenate(arrays)


def _name_components(field: str, shape: tuple[int, ...], is_main_mass: bool) -> dict[str, int]:
    """Return the index of each column in a field, by column name; none for an unknown vector."""
    name = field.removeprefix("Subhalo/")
    if len(shape) == 1:
        return {name: 0}
    if name.endswith("Type"):
        return {
            "stellar_mass" if is_main_mass and label == "stars" else f"{name}_{label}": index
            for label, index in PARTICLE_TYPES.items()
            if index < shape[1]
        }
    if name == "SubhaloStellarPhotometrics" and shape[1] == len(BANDS):
        return {f"absmag_{band}": index for index, band in enumerate(BANDS)}
    if shape[1] == 3:
        names = "xyz" if name == "SubhaloPos" else [f"{name}_{index}" for index in range(3)]
        return {column: index for index, column in enumerate(names)}
    return {}


def _compute_factor(unit: str, header: dict[str, Any]) -> float:
    """Return the factor from the code's mass or length unit to `unit`, or 1 for another unit."""
    h = header.get("HubbleParam") or 1
    kpc = header.get("UnitLength_in_cm", KPC_CM) / KPC_CM / h
    solar_masses = header.get("UnitMass_in_g", 1e10 * SOLAR_MASS_G) / SOLAR_MASS_G / h
    return {"solMass": solar_masses, "kpc": kpc, "Mpc": kpc / 1000}.get(unit, 1)


def _convert_field(
    field: str, values: np.ndarray, header: dict[str, Any]
) -> tuple[np.ndarray, str]:
    name = field.partition("/")[2]
    unit = next((unit for pattern, unit in FIELD_UNITS.items() if re.fullmatch(pattern, name)), "")
    if unit == "mag":
        return np.where(values < MAX_MAGNITUDE, values, np.nan), unit
    if unit not in ("solMass", "kpc", "Mpc"):
        return values, unit
    values = values.astype(float) * _compute_factor(unit, header)
    return values, unit if header.get("HubbleParam") else f"{unit}/h"


def _read_host_columns(
    chunks: list[_Chunk], columns: dict[str, np.ndarray]
) -> Iterator[tuple[str, np.ndarray, str]]:
    """Yield the name, values and unit of each column that comes from the Group table."""
    fields = {field for chunk in chunks for field in chunk.shapes}
    index_field = next((field for field in GROUP_INDEX_FIELDS if field in fields), None)
    if index_field is None:
        return
    hosts = columns[index_field.removeprefix("Subhalo/")]
    if (field := "Group/Group_M_Crit200") in fields:
        masses = pd.Series(_read_field(chunks, field)).reindex(hosts).to_numpy()
        yield "halo_mass", *_convert_field(field, masses, chunks[0].header)
    if (field := "Group/GroupFirstSub") in fields:
        centrals = pd.Series(_read_field(chunks, field)).reindex(hosts).to_numpy()
        yield "is_central", centrals == columns["SubhaloID"], ""


def _describe_catalog(
    chunks: list[_Chunk],
    mass_field: str,
    has_stars: np.ndarray,
    is_galaxy: np.ndarray,
    box_size: float | None,
) -> str:
    header = chunks[0].header
    text = "Read as a Subfind catalogue"
    text += f" of {len(chunks):,} files" if len(chunks) > 1 else ""
    text += f" at z = {header['Redshift']:.2f}" if "Redshift" in header else ""
    text += f": stellar_mass is part 4 of {mass_field.removeprefix('Subhalo/')}"
    text += f", with the header's h = {h:.4g}" if (h := header.get("HubbleParam")) else ""
    text += f", in a periodic box of {box_size:.4g} comoving Mpc." if box_size else "."
    if not is_galaxy.all():
        text += f" Of {len(has_stars):,} subhaloes, {(~has_stars).sum():,} without stars"
        flagged_count = (has_stars & ~is_galaxy).sum()
        text += f" and {flagged_count:,} with SubhaloFlag 0" if flagged_count else ""
        text += " are not galaxies, and were left out."
    return text
