import numpy as np
import pytest

from starmass.catalog import load_catalog
from starmass.catalog.columns.units import parse_unit
from starmass.errors import InputError
from tests.starmass.catalog.sample_files import load_content
from tests.starmass.catalog.sample_tables import DISTANCE, LOG_MASS, build_from_columns


def test_load_catalog_parses_sexagesimal_positions(tmp_path):
    text = "Name;RAJ2000;DEJ2000;logM*\n;h:m:s;d:m:s;\nNGC 1;12:30:00;-00 30 36;10.5\n"
    table = load_content(tmp_path / "a", text + "NGC 2;01:00:36;+10 06 00;9.5\n")
    assert table["id"].tolist() == ["NGC 1", "NGC 2"]
    np.testing.assert_allclose(table[["ra", "dec"]], [[187.5, -0.51], [15.15, 10.1]])


def test_load_catalog_extracts_unit_from_cells(tmp_path):
    path = tmp_path / "a.csv"
    text = "logMass,rmag,ra,d_fil,x\n10.5,17.3 mag,10.5°,500 kpc,1\n11,,20°,1.5e3{},2\n"
    path.write_text(text.format("kpc"), encoding="utf-8")
    result = load_catalog(path).table[["rmag", "ra", "dist_filament"]]
    np.testing.assert_allclose(result, [[17.3, 10.5, 0.5], [np.nan, 20, 1.5]])

    path.write_text(text.format(" pc"), encoding="utf-8")
    with pytest.raises(InputError, match=r"d_fil cannot be .* 500 kpc, 1.5e3 pc"):
        load_catalog(path)


@pytest.mark.parametrize(
    ("text", "target", "factor", "scale"),
    [
        *((t, "solMass", 4, None) for t in ("Msun/h^2", "solMass / h2", "h⁻² M☉", "solMass.h-2")),
        *((t, "solMass", 2e10, None) for t in ("1e10 Msun/h", "10^{10} h^{-1} M_\\odot")),
        *((t, "solMass", 1, "log10") for t in ("[solMass]", "dex(solMass)", "log Msun", "dex")),
        *(
            (t, "solMass", 1e10, None)
            for t in ("10+10solMass", "10¹⁰ M☉", "1010 Msun", "Msun*1e10")
        ),
        *((f"{10**k} solMass", "solMass", 10**k, None) for k in range(1, 8)),
        ("2.5x10+10solMass", "solMass", 2.5e10, None),
        ("GMsun", "solMass", 1e9, None),
        ("log10(M*/[Msun/h^2])", "solMass", 4, "log10"),
        *((t, "Mpc", 1e-3, None) for t in ("1000 pc", "10-3Mpc", "10**-3 Mpc", ".001 Mpc")),
        ("100kpc", "Mpc", 0.1, None),
        ("comoving Mpc/h", "Mpc", 2, None),
        ("log(Msun/h**2)", "solMass", 4, "log10"),
        ("ln(Msun)", "solMass", 1, "ln"),
        ("h70^-2 Msun", "solMass", 1.96, None),
        *((t, "Mpc", 2, None) for t in ("Mpc/h", "Mpc / h", "h-1 Mpc", "cMpc/h", "Mpc / littleh")),
        ("kpc/h", "Mpc", 0.002, None),
        ("h", "deg", 15, None),
    ],
)
def test_parse_unit_accepts_astronomical_spellings(text, target, factor, scale):
    assert parse_unit(text, target, "50,0.3") == (pytest.approx(factor), scale)


def test_build_catalog_takes_h_from_cosmology():
    columns = {"logM [Msun/h^2]": LOG_MASS, "d_fil_mpc_h": DISTANCE}
    for options, h in (
        ({}, 0.6774),
        ({"cosmology": "70,0.3"}, 0.7),
        ({"cosmology": "wmap7"}, 0.704),
    ):
        table = build_from_columns(columns, **options).table
        np.testing.assert_allclose(table["log_mass"], LOG_MASS - 2 * np.log10(h))
        np.testing.assert_allclose(table["dist_filament"], DISTANCE / h)
    with pytest.raises(InputError, match="no cosmology"):
        build_from_columns(columns, cosmology="0.7")


def test_merge_sexagesimal_columns_joins_positions():
    parts = {"RAh": [12, 1], "RAm": [30, 0], "RAs": [0, 36.0], "DE-": ["-", "+"]}
    table = build_from_columns(
        {"logM": [9.0, 10]} | parts | {"DEd": [0, 10], "DEm": [30, 6], "DEs": [36, 0]}
    ).table
    np.testing.assert_allclose(table.iloc[:, 2:], [[187.5, -0.51], [15.15, 10.1]])
