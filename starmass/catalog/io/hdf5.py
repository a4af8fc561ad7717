"""Tables in HDF5: a dataset of records, or a group's datasets of one length as columns."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from starmass.catalog.io.formats import from_astropy, select_column_attributes
from starmass.catalog.io.hdf5_datasets import is_column, list_datasets, measure_datasets
from starmass.catalog.io.parts import TablePart
from starmass.catalog.io.subfind import is_subfind_catalog, read_subfind

FILL_VALUE_ATTRIBUTES = ("_FillValue", "missing_value")


def list_hdf5_parts(path: Path) -> list[TablePart]:
    import h5py

    tables: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    with h5py.File(path) as file:
        for name, item in list_datasets(file, path.name).items():
            tables[item.name if item.dtype.names else item.parent.name, len(item)].append(name)
        parts = [
            TablePart(
                number,
                name.lstrip("/"),
                partial(_read_datasets, path, names),
                size=measure_datasets([file[name] for name in names]),
            )
            for number, ((name, _), names) in enumerate(tables.items(), start=1)
        ]
        if not is_subfind_catalog(file):
            return parts
    number = next((part.number for part in parts if part.name == "Subhalo"), len(parts) + 1)
    galaxies = TablePart(number, "Subhalo", partial(read_subfind, path), is_default=True)
    return [galaxies, *(part for part in parts if part.number != number)]


def _read_datasets(path: Path, names: list[str]) -> pd.DataFrame:
    import h5py
    from astropy.table import MaskedColumn, Table

    with h5py.File(path) as file:
        if file[names[0]].dtype.names:
            return from_astropy(Table.read(file, format="hdf5", path=names[0]))
        table = Table()
        for name in names:
            if is_column(dataset := file[name]):
                unit, ucd, description = select_column_attributes(dataset.attrs)
                fill_values = [
                    dataset.attrs[k] for k in FILL_VALUE_ATTRIBUTES if k in dataset.attrs
                ]
                table[name.rpartition("/")[2]] = MaskedColumn(
                    values := dataset[()],
                    mask=np.isin(values, np.hstack(fill_values)) if fill_values else False,
                    unit=unit or None,
                    description=description,
                    meta={"ucd": ucd},
                )
    return from_astropy(table)
