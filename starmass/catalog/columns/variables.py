"""Parsing of an outcome, a control or a split: a column, a colour or a condition."""

import math
import operator
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from starmass.catalog.columns.expressions import MAX_EXPRESSION_LENGTH, Operand, parse_expression
from starmass.catalog.model import Catalog
from starmass.catalog.schema import ENVIRONMENT_LABELS, REASON_FILL_VALUE, STANDARD_COLUMNS
from starmass.errors import InputError
from starmass.formatting import format_name_list

MASS_KEYWORD = "mass"
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
COMPARISONS |= {"==": operator.eq, "=": operator.eq}
COMPARISON_SYMBOLS = {">=": "<≥", "<=": ">≤", ">": "≤>", "<": "≥<", "==": "≠=", "=": "≠="}
CONDITION_PATTERN = re.compile(rf"(.+?)({'|'.join(COMPARISONS)})(.+)", re.DOTALL)
COMPOUND_PATTERN = re.compile(r"(?i)[&|!~<>=]|\b(and|or|not)\b")
MAX_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Variable:
    """A quantity for each galaxy of a table.

    Attributes
    ----------
    label : str
        As in the middle of a sentence.
    values : Series of shape (n,)
        Floats, or categories for text; NaN where unknown. A condition gives 0 or 1.
    sources : tuple of str
        The columns that it comes from.
    unit : str
        As astropy spells it.
    condition_labels : (str, str), optional
        Of a condition: the labels of the galaxies that fail it, and for those that meet it.
    is_formula : bool
        Whether an expression computed it.
    """

    label: str
    values: pd.Series
    sources: tuple[str, ...]
    unit: str = ""
    condition_labels: tuple[str, ...] = ()
    is_formula: bool = False

    @property
    def is_column(self) -> bool:
        """Whether it is its one source, unchanged."""
        return len(self.sources) == 1 and not (self.is_condition or self.is_formula)

    @property
    def is_condition(self) -> bool:
        return bool(self.condition_labels)

    @property
    def is_text(self) -> bool:
        return isinstance(self.values.dtype, pd.CategoricalDtype)

    def build_equality_condition(self, value: object) -> Variable:
        text = value if self.is_text else f"{value:g}"
        return self._build_condition(self.values == value, "=", text)

    def build_comparison(self, sign: str, text: str) -> Variable:
        """Return the condition `values <sign> text`."""
        if self.is_text:
            classes = {name.lower(): name for name in self.values.cat.categories}
            if COMPARISONS[sign] is not operator.eq or text.lower() not in classes:
                raise InputError(
                    f"{self.label} holds text: {format_name_list([*classes.values()], 8)}. "
                    f"Write a class as {self.label}={next(iter(classes.values()), 'NAME')}."
                )
            return self.build_equality_condition(classes[text.lower()])
        threshold = float(pd.to_numeric(text.replace("−", "-"), errors="coerce"))
        if not math.isfinite(threshold):
            raise InputError(f"{self.label} is compared with {text!r}, which is not a number.")
        is_true = COMPARISONS[sign](self.values, threshold)
        return self._build_condition(is_true, sign, f"{threshold:g}")

    def _build_condition(self, is_true: pd.Series, sign: str, value: object) -> Variable:
        values = is_true.astype(float).where(self.values.notna())
        labels = tuple(f"{self.label} {symbol} {value}" for symbol in COMPARISON_SYMBOLS[sign])
        return Variable(labels[1], values.rename(labels[1]), self.sources, "", labels)


def read_variable(catalog: Catalog, table: pd.DataFrame, text: str) -> Variable:
    """Read a column's name, an expression such as "u-r", or a condition such as "u-r>1.5".

    "mass" is the stellar mass. A column of text may have up to 30 classes, whatever their case and
    padding, and "MORPH=E" picks one. `table` holds rows of the catalogue, under their index there.
    Nothing is evaluated as code.
    """
    if _is_column(catalog, text) or _is_column(catalog, text := text.strip()):
        return _read_column(catalog, table, text)
    if (definition := dict(catalog.definitions).get(text)) is not None:
        return _evaluate_expression(catalog, table, definition, text)
    if len(text) <= MAX_EXPRESSION_LENGTH:
        if difference := _read_difference(catalog, table, text):
            return difference
        # A comparison with a number or a class. This form needs no quotes around names.
        if (parts := CONDITION_PATTERN.fullmatch(text)) and not COMPOUND_PATTERN.search(parts[1]):
            name, value = parts[1].strip(), parts[3].strip()
            is_text = name in catalog.raw and not pd.api.types.is_numeric_dtype(catalog.raw[name])
            is_number = pd.notna(pd.to_numeric(value.replace("−", "-"), errors="coerce"))
            if is_number or (is_text and not COMPOUND_PATTERN.search(value)):
                return read_variable(catalog, table, name).build_comparison(
                    parts[2], value.strip("'\"")
                )
        if not is_expression(catalog, text):
            return _read_column(catalog, table, text)
    return _evaluate_expression(catalog, table, text, text)


def is_expression(catalog: Catalog, text: str) -> bool:
    """Return whether `text` must be computed, and is not the name, right or wrong, of a column."""
    has_operator = set(text) & set("()+-−*/^≤≥`") or COMPOUND_PATTERN.search(text)
    return not _is_column(catalog, text) and bool(has_operator or text in dict(catalog.definitions))


def append_threshold(name: str, threshold: float | None) -> str:
    return name if threshold is None else f"{name}>{threshold:.12g}"


def split_threshold(catalog: Catalog, text: str) -> tuple[str, float | None]:
    """Undo `append_threshold`. Any other text is returned whole."""
    name, _, suffix = text.rpartition(">")
    threshold = float(pd.to_numeric(suffix, errors="coerce"))
    is_split = name and math.isfinite(threshold) and not _is_column(catalog, text)
    return (name.strip(), threshold) if is_split else (text, None)


def list_variable_columns(catalog: Catalog) -> list[str]:
    """Return the columns that describe a galaxy: covariates, other numbers, and classes."""
    roles = {*dict(catalog.roles).values()}
    numeric = [
        name for name in (*catalog.covariates, *catalog.table) if name not in STANDARD_COLUMNS
    ]
    text = [
        name
        for name, column in catalog.raw.items()
        if name not in roles
        and name not in catalog.table
        and 1 < column.head(1000).astype("str").nunique() <= MAX_CLASSES
    ]
    defined = [name for name, _ in catalog.definitions if name not in roles]
    return [*dict.fromkeys([*defined, *numeric, *text])]


def to_categorical(column: pd.Series) -> pd.Series:
    """Return text as categories, each under its first spelling in the alphabet; a blank is NaN."""
    text = column.astype("str").str.strip().replace("", None)
    spellings = sorted(text.dropna().unique(), key=lambda name: (name.lower(), name))
    names = {name.lower(): name for name in reversed(spellings)}
    categories = [*names.values()][::-1]
    return text.str.lower().map(names).astype(pd.CategoricalDtype(categories))


def _is_column(catalog: Catalog, name: str) -> bool:
    return name in catalog.table or name in catalog.raw or name in dict(catalog.roles).values()


def _read_difference(catalog: Catalog, table: pd.DataFrame, text: str) -> Variable | None:
    """Read "A-B", where A and B are columns whose names may hold any character."""
    for dash in re.finditer("[-−]", text):
        names = text[: dash.start()].strip(), text[dash.end() :].strip()
        if all(name == MASS_KEYWORD or _is_column(catalog, name) for name in names):
            first, second = (_read_column(catalog, table, name) for name in names)
            if first.is_text or second.is_text:
                raise InputError(f"{text} subtracts a column of text.")
            units = {term.unit.partition("(")[0] for term in (first, second)}
            label, unit = f"{first.label} − {second.label}", units.pop() * (not units)
            sources = first.sources + second.sources
            return Variable(label, (first.values - second.values).rename(label), sources, unit)
    return None


def _evaluate_expression(catalog: Catalog, table: pd.DataFrame, text: str, label: str) -> Variable:
    expression, sources = parse_expression(text), dict[str, None]()
    standard_names = {column: catalog.column(column) for _, column in catalog.roles}

    def read_operand(name: str) -> Operand:
        variable = (
            read_variable(catalog, table, name)
            if name.isidentifier()
            else _read_column(catalog, table, name)
        )
        sources.update(dict.fromkeys(variable.sources))
        if variable.is_text:
            return Operand(variable.values)
        values = variable.values.to_numpy()
        if name in standard_names and pd.api.types.is_numeric_dtype(catalog.raw[name]):
            # As in a definition, a column under its name in the file has the file's unit.
            original = catalog.raw[name].loc[table.index].to_numpy(float, na_value=np.nan)
            return Operand(np.where(np.isnan(values), np.nan, original))
        return Operand(values, variable.unit)

    values = pd.Series(
        expression.evaluate(read_operand, len(table), catalog.cosmology), table.index
    )
    if not sources:
        raise InputError(f"{text!r} names no column.")
    labels = (f"not ({label})", label) * expression.is_condition
    return Variable(label, values.rename(label), (*sources,), expression.unit, labels, True)


def _read_column(catalog: Catalog, table: pd.DataFrame, name: str) -> Variable:
    mass = catalog.schema.outcome.name
    if name in catalog.raw and name not in (*catalog.table, *dict(catalog.roles).values()):
        column = catalog.raw[name].loc[table.index]
        if column.head(10_000).nunique() > 10 * MAX_CLASSES or (
            len((classes := to_categorical(column)).cat.categories) > MAX_CLASSES
        ):
            raise InputError(f"{name} holds text, with more than {MAX_CLASSES} different values.")
        return Variable(name, classes, (name,))
    name = catalog.column(mass if name == MASS_KEYWORD and name not in catalog.table else name)
    if name == mass:
        catalog.require_mass()
    if name == "id":
        raise InputError("The ids are labels, and measure nothing.")
    values, spec = table[name].astype(float), catalog.schema[name]
    if catalog.left_out.get(name) == REASON_FILL_VALUE:
        values = values.where(table[mass].notna())
    unit = spec.unit or ("dex" if name.lower().startswith("log") else "")
    label = ENVIRONMENT_LABELS.get(name, spec.label)
    return Variable(label, values.where(np.isfinite(values)), (name,), unit)
