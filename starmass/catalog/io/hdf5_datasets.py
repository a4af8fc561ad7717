"""The datasets of an HDF5 file that can be table columns, and their declared size."""

import math
from collections.abc import Sequence
from typing import Any

from starmass.catalog.io.formats import build_external_data_error
from starmass.catalog.io.size_limits import MAX_VECTOR_LENGTH, TableSize, count_columns
from starmass.errors import InputError


def list_datasets(file: Any, file_name: str) -> dict[str, Any]:
    """Return the 1-D and 2-D datasets by path; raise `InputError` on external data or pickles."""
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    datasets = {}
    for name, link in links.items():
        item: Any = file[name] if isinstance(link, h5py.HardLink) else None
        is_data = isinstance(item, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (is_data and (item.external or item.is_virtual)):
            raise build_external_data_error(file_name)
        if item is not None and "pandas_type" in item.attrs:
            raise InputError(
                f"{file_name} is a pandas store, which keeps names and text as pickles. "
                "Save the table with to_parquet."
            )
        if is_data and item.ndim in (1, 2) and not name.endswith("__table_column_meta__"):
            datasets[name] = item
    return datasets


def is_column(dataset: Any) -> bool:
    return dataset.ndim == 1 or dataset.shape[1] <= MAX_VECTOR_LENGTH


def measure_datasets(datasets: Sequence[Any]) -> TableSize:
    """Return the size of the table that `datasets` make, from their shapes and types alone."""
    lengths, byte_count = [], 0
    for dataset in (d for d in datasets if is_column(d) or d.dtype.names):
        dtype, width = dataset.dtype, math.prod(dataset.shape[1:])
        fields = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
        lengths += [width * math.prod(field.shape) for field in fields]
        # Each unwritten cell of variable-length text is a copy of the fill value.
        fill_value = dataset.fillvalue if dtype.kind == "O" else None
        item_bytes = dtype.itemsize + (len(fill_value) if isinstance(fill_value, bytes) else 0)
        byte_count += item_bytes * max(dataset.size, math.prod(dataset.chunks or ()))
    return TableSize(len(datasets[0]), count_columns(lengths), byte_count)
