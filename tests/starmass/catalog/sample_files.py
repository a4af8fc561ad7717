"""File contents and writers shared by the reader tests."""

import h5py
import numpy as np
import pandas as pd
from astropy.io import fits, votable
from astropy.table import Table

from starmass.catalog import load_catalog

MASSES = pd.DataFrame({"objID": ["a", "b", "c"], "logMstar": [10.5, np.nan, 9.25]})
JOINED = MASSES.assign(rmag=[17.5, 18.5, 19.5])


def save_fits(path, tables):
    hdus = [fits.BinTableHDU(Table.from_pandas(table), name=name) for name, table in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)


def save_votable(path, tables):
    document = votable.tree.VOTableFile()
    document.resources.append(resource := votable.tree.Resource())
    for name, table in tables.items():
        element = votable.tree.TableElement.from_table(document, Table.from_pandas(table))
        element.name = name
        resource.tables.append(element)
    document.to_xml(str(path))


def save_columns(path, tables):
    with h5py.File(path, "w") as file:
        for name, table in tables.items():
            group = file.create_group(name)
            for column, values in table.items():
                group[column] = values.tolist()


def assert_frames_equal(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_like=True, check_dtype=False)


RULE = "-" * 80
README = f"""Title: Three galaxies
{"=" * 80}
Byte-by-byte Description of file: other.dat table*.dat
{RULE}
   Bytes Format Units     Label    Explanations
{RULE}
   1-  1 A1     ---       objID    Name
   2-  6 F5.2   [solMass] logMstar ? Stellar mass
       7 A1     ---       DE-      Sign
{RULE}
"""
IDS = ["11804634251234567891", "1237648675603808635", "0042", "9223372036854775809"]
HEADER = ["specObjID", "ra", "dec", "logMass", "flux"]
ROWS = [
    [IDS[0], "150.25", "-0.5", "10.5", "1234.5"],
    [IDS[1], "151.5", "2.25", "-9999", "12.25"],
    [IDS[2], "152.75", "3.5", "11.25", "-9999"],
    [IDS[3], "153.0", "4.75", "9.75", "3.5"],
]
EXPECTED = pd.DataFrame(
    {
        "id": IDS,
        "log_mass": [10.5, np.nan, 11.25, 9.75],
        "ra": [150.25, 151.5, 152.75, 153.0],
        "dec": [-0.5, 2.25, 3.5, 4.75],
        "flux": [1234.5, 12.25, np.nan, 3.5],
    }
)


def format_rows(separator=",", rows=(HEADER, *ROWS), template="{}"):
    return "".join(separator.join(map(template.format, row)) + "\n" for row in rows)


CSV = format_rows()


def load_content(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_catalog(path).table


SPECIAL_IDS = [
    "11804634251234567891",
    "007",
    "=1+1",
    "+12 345",
    "'=x",
    'a,"b"',
    "Boötes I",
    "#5",
    "1e5",
]
TABLE = pd.DataFrame(
    {"id": SPECIAL_IDS, "log_mass": [np.nan, *np.random.default_rng(0).normal(10, 1, 8)]}
)
