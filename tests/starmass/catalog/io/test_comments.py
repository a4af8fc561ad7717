import numpy as np
import pytest

from starmass.catalog import load_catalog, read_table

NAMES = ["id", "ra", "d_fil", "logmstar"]
MASS_UNIT = "log(Msun/h^2)"
HEADERS = [
    "id ra d_fil logmstar\n# - deg h^-1 Mpc log Msun / h^2",
    'id ra d_fil logmstar\n# "" "deg" "Mpc / h" "log(Msun / h^2)"',
    f"id ra d_fil logmstar\n# - deg Mpc/h {MASS_UNIT}",
    f"# units: none deg Mpc/h {MASS_UNIT}\nid ra d_fil logmstar",
    "# id ra d_fil logmstar\n# [] [deg] [h^-1 Mpc] [log Msun / h^2]",
    f"# id ra [deg] d_fil [Mpc / h] logmstar [{MASS_UNIT}]",
    f"id ra (deg) d_fil (Mpc/h) logmstar ({MASS_UNIT})",
    f"# Columns: id, ra [deg], d_fil [Mpc/h], logmstar [{MASS_UNIT}]",
    f"# (1) id (2) ra (3) d_fil [Mpc/h] (4) logmstar [{MASS_UNIT}]",
    f"# 0:id 1:ra 2:d_fil [Mpc/h] 3:logmstar [{MASS_UNIT}]",
    f"# 0 id\n# 1 ra\n# 2 d_fil Mpc/h\n# 3 logmstar {MASS_UNIT}",
    f"# My four best columns\n# Column 1: id\n# Column 2: ra (J2000)\n"
    f"# Column 3: d_fil  Distance in Mpc/h\n# Column 4: logmstar  Stellar mass [{MASS_UNIT}]",
    f"# d_fil: to the nearest filament [Mpc/h]\n# logmstar in {MASS_UNIT}\nid ra d_fil logmstar",
    f"# Units: d_fil=Mpc/h, logmstar={MASS_UNIT}\nid ra d_fil logmstar",
]
ROWS = "\n1 150.5 1.5 9.5\n2 151.5 2.5 10.5\n"


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("header", HEADERS)
def test_load_catalog_applies_names_and_units_from_comments(tmp_path, header, separator):
    (path := tmp_path / "a").write_text(header + ROWS.replace(" ", separator))
    catalog = load_catalog(path, cosmology="50,0.3")
    assert list(catalog.raw) == NAMES
    np.testing.assert_allclose(catalog.table["dist_filament"], [3, 5])
    np.testing.assert_allclose(catalog.table["log_mass"], np.log10(4) + np.array([9.5, 10.5]))


def test_read_table_parses_commented_unit_row_with_empty_cells(tmp_path):
    text = "id,ra,d_fil,logmstar\n#,,kpc," + ROWS.replace(" ", ",")
    (path := tmp_path / "a").write_text(text)
    assert read_table(path).attrs["units"] == {"d_fil": "kpc"}


@pytest.mark.parametrize(
    "comment", ["cut at 5 Mpc", "d_fil is not in this paper", "1. A note\n# 2. Another", "ra d_fil"]
)
def test_read_table_ignores_prose_comments(tmp_path, comment):
    (path := tmp_path / "a").write_text(f"id ra d_fil logmstar\n# {comment}{ROWS}")
    table = read_table(path)
    assert (list(table), table.attrs["units"]) == (NAMES, {})


def test_read_table_warns_of_unit_row_with_wrong_length(tmp_path):
    (path := tmp_path / "a").write_text(f"id ra d_fil logmstar\n# deg Mpc/h dex{ROWS}")
    [note] = read_table(path).attrs["notes"]
    assert (note.code, note.severity) == ("units_unmatched", "warning")
