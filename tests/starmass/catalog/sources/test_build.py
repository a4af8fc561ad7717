import numpy as np
import pytest

from starmass.catalog import Question, build_catalog
from starmass.catalog.columns.summary import build_reading_note, require_redshift
from starmass.errors import InputError
from tests.starmass.catalog.sample_tables import (
    FILLERS,
    LOG_MASS,
    NOISE,
    REDSHIFT,
    build_from_columns,
    draw_mass_derived_column,
    draw_survey,
)

SPELLINGS = {
    "logMass": ["Mstar", "SMASS", "stellar_mass", "c1"],
    "ra": ["RAJ2000", "ra_j2000", "c2"],
    "dec": ["DEdeg", "Decl", "c3"],
    "z": ["zspec", "Z_GAMA", "redshift", "c4"],
    "d_fil": ["Dskel", "dist_to_filament", "c5"],
    "gmag": ["MAG_G", "g_petro", "c6"],
    "rmag": ["MAG_R", "r_petro", "c7"],
}
UNIT_CONVERSIONS = {
    "logMass": [("Msun", lambda v: 10**v), ("ln(Msun)", lambda v: v * np.log(10))],
    "ra": [("h", lambda v: v / 15)],
    "z": [("km/s", lambda v: v * 299_792.458)],
    "d_fil": [("kpc", lambda v: v * 1000), ("kpc/h", lambda v: v * 677.4)],
}
UNIT_CONVERSIONS["logMass"] += [("1e10 Msun", lambda v: 10 ** (v - 10))]


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.slow
def test_build_catalog_is_invariant_to_names_order_and_units(seed):
    """Rename and reorder columns, change units, add mass-derived columns, answer each Question."""
    rng = np.random.default_rng(seed)
    table, mass = draw_survey(rng)
    clean = build_catalog(table, "a.csv")
    fillers = dict(zip(("q0", "q1"), rng.choice([*FILLERS], 2), strict=True))
    added = {
        name: draw_mass_derived_column(table, mass, filler, rng) for name, filler in fillers.items()
    }
    names, units = {c: rng.choice([c, *SPELLINGS[c]]) for c in SPELLINGS}, {}
    for column in (column for column in UNIT_CONVERSIONS if rng.random() < 0.5):
        units[column], convert = UNIT_CONVERSIONS[column][
            rng.integers(len(UNIT_CONVERSIONS[column]))
        ]
        table[column] = convert(table[column])
        names[column] = "mass" if names[column] == "logMass" else names[column]
        names[column] += f" [{units[column]}]" * int(rng.integers(2))
    table = table.assign(**added).rename(columns=names)
    table = table[rng.permutation(table.columns)]

    roles = dict(clean.roles)
    truth = {
        "roles": {role: names.get(column) for role, column in roles.items()},
        "units": {role: units.get(column, "log(Msun)") for role, column in roles.items()},
    }
    answers = {"roles": {}, "units": {}}
    for _ in range(8):
        try:
            catalog = build_catalog(table, "a.csv", **{k: v.items() for k, v in answers.items()})
            require_redshift(catalog)
            break
        except Question as question:
            answer = truth[question.setting][question.role]
            assert answer in question.choices or question.role == "mass"
            answers[question.setting][question.role] = answer
    else:
        pytest.fail("the questions do not end")

    summary = build_reading_note(catalog)
    for role, column in roles.items():
        if role in dict(catalog.roles):
            name = clean.column(column)
            assert catalog.table[name].tolist() == pytest.approx(
                clean.table[name].tolist(), nan_ok=True
            )
        else:  # only a meaningless name is missed, and the summary does not claim it
            assert names[column][0] == "c" and f"{role} =" not in summary
    assert {names["gmag"], names["rmag"]} < set(catalog.covariates)
    # Shuffled values have the right distribution, so only a regression on a recognised r
    # magnitude detects them. No other fill method may leak, whatever the column names.
    leaked = {filler for name, filler in fillers.items() if name in catalog.covariates}
    assert leaked <= ({"shuffled"} if names["rmag"] == "c7" else set())


def test_build_catalog_renames_standard_name_without_role():
    catalog = build_from_columns(
        {"mass": LOG_MASS, "redshift": NOISE, "zz": REDSHIFT}, roles=[("redshift", "zz")]
    )
    np.testing.assert_array_equal(
        catalog.table[["redshift", "redshift (file)"]].T, [REDSHIFT, NOISE]
    )


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"mass": [-9999.0] * 3}, [], "every value in mass is missing"),
        ({"mass": ["10.5 dex"] * 3}, [], "holds text"),
        ({"mass": LOG_MASS, "dec": 180 + NOISE}, [], "outside -90 to 90"),
        ({"mass": LOG_MASS}, [("weight", "mass")], "no role weight"),
        ({"mass": LOG_MASS}, [("ra", "mass"), ("dec", "mass")], "two roles"),
        ({"mass": LOG_MASS}, [("ra", "alpha")], "no column alpha"),
    ],
)
def test_build_catalog_rejects_invalid_roles(columns, roles, message):
    with pytest.raises(InputError, match=message):
        build_from_columns(columns, roles=roles)


@pytest.mark.filterwarnings("error")
def test_build_catalog_consolidates_wide_table():
    catalog = build_from_columns({"mass": LOG_MASS} | {f"c{k}": NOISE + k for k in range(120)})
    assert catalog.table.assign(added=0).shape == (200, 123)


def test_build_catalog_digest_depends_on_every_cell():
    other = NOISE.copy()
    other[77] = np.nextafter(other[77], 9)
    digests = [
        build_from_columns({"mass": LOG_MASS, "x": x}).digest for x in (NOISE, NOISE.copy(), other)
    ]
    assert digests[0] == digests[1] != digests[2]
