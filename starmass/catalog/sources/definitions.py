"""Columns that the user defines by expressions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from starmass.catalog.columns.expressions import Operand, parse_expression
from starmass.catalog.columns.roles import RENAMED_COLUMN_SUFFIX
from starmass.catalog.columns.variables import MASS_KEYWORD, read_variable
from starmass.catalog.model import Catalog
from starmass.catalog.schema import (
    ENVIRONMENT_LABELS,
    REASON_DISTRIBUTION_SHIFT,
    REASON_FILL_VALUE,
    REASON_HALO_MASS,
    REASON_MASS_DERIVED,
    STANDARD_COLUMNS,
)
from starmass.catalog.sources.source_table import SourceTable
from starmass.errors import InputError

MAX_DEFINITIONS, MAX_NAME_LENGTH = 100, 60
REASON_DEFINED = "defined after the covariates were chosen"
INHERITED_REASONS = (REASON_FILL_VALUE, REASON_HALO_MASS, REASON_DISTRIBUTION_SHIFT)
POSITION_ROLES = ("ra", "dec", "redshift")
MEASURED_COLUMNS = ("dist_filament", "dist_knot", "dist_mode", *ENVIRONMENT_LABELS)


def check_definitions(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return up to 100 expressions by name. Each may use only the names before it."""
    definitions = [(name.strip(), text.strip()) for name, text in pairs]
    if len(definitions) > MAX_DEFINITIONS:
        raise InputError(
            f"At most {MAX_DEFINITIONS} columns can be defined, not {len(definitions)}."
        )
    names = [name for name, _ in definitions]
    for index, (name, text) in enumerate(definitions):
        if not name.isidentifier() or len(name) > MAX_NAME_LENGTH:
            raise InputError(
                f"A defined column needs a name of up to {MAX_NAME_LENGTH} letters, digits and "
                f"underscores, unlike {name[:80]!r}."
            )
        if name in names[:index]:
            raise InputError(f"{name} is defined twice.")
        if later := set(parse_expression(text).names) & set(names[index:]):
            raise InputError(
                f"The definition of {name} uses {min(later)}, which is not defined before it. "
                "Give a new column a new name."
            )
    return dict(definitions)


def define_source_columns(table: SourceTable, definitions: Mapping[str, str]) -> pd.DataFrame:
    """Add the definitions that need only the file, so that they can have roles and be bands."""
    defined: dict[str, Operand] = {}

    def read_column(name: str) -> Operand:
        if name in defined:
            return defined[name]
        if name not in table.raw:
            return Operand(table.read_role(name))
        return Operand(table.numeric.get(name, table.raw[name]), table.metadata[name].unit)

    for name, text in definitions.items():
        if name in table.raw:
            raise InputError(f"{table.name} has a column {name} already. Define another name.")
        expression = parse_expression(text)
        absent = {*expression.names} - {*table.raw, *defined}
        if all(role in POSITION_ROLES and role in table.candidates for role in absent):
            values = expression.evaluate(read_column, len(table.raw), table.cosmology)
            defined[name] = Operand(_require_values(name, values), expression.unit)
    table.attrs["units"] |= {name: "mag" for name in defined if defined[name].unit == "mag"}
    return table.add_columns({name: operand.values for name, operand in defined.items()})


def define_catalog_columns(catalog: Catalog, definitions: Mapping[str, str]) -> Catalog:
    """Add the other definitions, and mark every defined column that derives from the mass.

    One that needs a distance or density yet to be measured is computed whenever it is read.
    """
    catalog = replace(catalog, definitions=tuple(definitions.items()))
    # The number of definitions that are evaluated on each read of a column not yet in the table.
    pending = {name: 0 for name in MEASURED_COLUMNS if name not in catalog.table}
    for name, text in definitions.items():
        sources = parse_expression(text).names
        if name not in catalog.raw and name in (*catalog.table, *STANDARD_COLUMNS, *pending):
            raise InputError(f"{name} is the name of a standard column. Define another name.")
        if pending.keys() & {*sources}:
            pending[name] = 1 + sum(pending.get(source, 0) for source in sources)
            if pending[name] > MAX_DEFINITIONS:
                raise InputError(f"{name} nests more than {MAX_DEFINITIONS} definitions.")
        elif name not in catalog.raw:
            catalog = add_expression_column(catalog, name)
            _require_values(name, catalog.table[name].to_numpy())
        elif name not in dict(catalog.roles).values():
            catalog = _inherit_exclusion(catalog, name, sources)
    return catalog


def add_expression_column(catalog: Catalog, text: str) -> Catalog:
    """Add the variable `text` to the table, under that name. It is not a default covariate."""
    variable = read_variable(catalog, catalog.table, text)
    if variable.is_text:
        raise InputError(f"Column {text} of {catalog.name} holds no numbers.")
    units = (*catalog.schema.stated_units, *[(text, variable.unit)] * bool(variable.unit))
    catalog = replace(
        catalog,
        table=catalog.table.assign(**{text: variable.values}),
        schema=replace(catalog.schema, stated_units=units),
        left_out=catalog.left_out | {text: REASON_DEFINED},
    )
    return _inherit_exclusion(catalog, text, variable.sources)


def _inherit_exclusion(catalog: Catalog, name: str, sources: Iterable[str]) -> Catalog:
    """Leave a column out of the covariates if one of its sources would leak the mass."""
    mass_names = (dict(catalog.roles).get("mass"), catalog.schema.outcome.name, MASS_KEYWORD)
    reasons = {catalog.left_out.get(source) for source in sources}
    if set(sources) & set(mass_names) - {*catalog.left_out, *catalog.covariates}:
        reasons.add(REASON_MASS_DERIVED)
    if not (inherited := [r for r in (REASON_MASS_DERIVED, *INHERITED_REASONS) if r in reasons]):
        return catalog
    name = name if name in catalog.table else name + RENAMED_COLUMN_SUFFIX
    covariates = tuple(column for column in catalog.covariates if column != name)
    return replace(catalog, covariates=covariates, left_out=catalog.left_out | {name: inherited[0]})


def _require_values(name: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).all():
        raise InputError(f"The definition of {name} gives no galaxy a value. Check its logarithms.")
    return values
