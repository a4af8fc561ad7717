"""The result type that every output is built from, and the record of the call that produced it."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import pandas as pd

from debias import Note
from debias.inference.excess import ExcessInterval
from starmass.settings.model import Settings, check_choices, to_name_tuple
from starmass.settings.options import Option
from starmass.settings.saved import validate_setting

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from debias import Interval

INTERVAL_FIELDS = ("estimate", "std_error", "lower", "upper")
NULL_FIELDS = ("measured_estimate", "null_estimate", "null_scatter")
ESTIMATOR_NOTE_CODE = "estimator"  # notes with this code are shown directly under the rows


@dataclass(frozen=True, eq=False)
class Result:
    """The result of an analysis. Each of its `numbers` and `tables` is an attribute too.

    Attributes
    ----------
    table : DataFrame
        The rows that `--out` writes and `--json` lists.
    sentence : str
        The finding in words.
    units : mapping of str to str
        The units of the columns, as astropy spells them.
    notes : tuple of Note
        What the reader should know. Each is a string with a `code` and a `severity`.
    numbers : mapping
        The values that are in no row.
    tables : mapping of str to DataFrame
        Further tables, which `--part NAME` gives.
    n, n_missing, d : int
        The sample's galaxies, those without a mass, and its features.
    simulated : bool
        Whether any of the data are simulated.
    call : Call
        The analysis, settings and options that gave this result.
    """

    table: pd.DataFrame
    sentence: str = ""
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    numbers: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    n: int = 0
    n_missing: int = 0
    d: int = 0
    simulated: bool = False
    call: Call | None = field(default=None, repr=False)

    def __getattr__(self, name: str) -> Any:
        attributes = {**vars(self).get("numbers", {}), **vars(self).get("tables", {})}
        if name not in attributes:
            raise AttributeError(f"This result has no {name!r}.")
        return attributes[name]

    @property
    def about(self) -> Result:
        """The result itself, with the sample's counts and the notes."""
        return self

    results = about

    @property
    def counts(self) -> dict[str, int]:
        return {"n": self.n, "n_missing": self.n_missing, "d": self.d}

    @property
    def sample_description(self) -> str:
        features = f"; {self.d:,} features" if self.d else ""
        missing = f", {self.n_missing:,} without a mass" * (self.n_missing < self.n)
        return f"{self.n:,} galaxies{missing}{features}."

    def first(self, question: str) -> Any:
        """Return the headline row of a question, that of the first method, as a named tuple."""
        check_choices("question", [question], to_name_tuple(self.table.get("question", ())))
        return next(row for row in self.table.itertuples(index=False) if row.question == question)

    def figure(self) -> Figure | None:
        """Return the Plotly figure that the page and the report show, if there is one."""
        plot = self.call.analysis.figure if self.call else None
        return plot(self) if plot else None

    def add_notes(self, notes: Iterable[Note]) -> Result:
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))


@dataclass(frozen=True, eq=False)
class AnalysisSpec:
    """The declaration of an analysis, from which its command and downloads are derived.

    Attributes
    ----------
    name : str
        The name of its command and its downloads.
    compute : callable
        A function of a study, of settings or of neither, and of the analysis's options.
    setting_names : sequence of str
        The groups and fields of `Settings` that it reads. All others are at their defaults.
    figure : callable, optional
        Plots a complete or partial result.
    printed_columns : sequence of str or callable, optional
        The columns that the command and the report print, or a function from the table to the
        printed table. By default all; if empty, the table is only written to a file.
    output_table : str
        The key in `Result.tables` of the table that `--out` writes, if not the main table.
    unit_columns : bool
        Whether `--out` adds unit columns to a format that has no unit metadata.
    """

    name: str
    compute: Callable[..., Result]
    setting_names: Sequence[str]
    figure: Callable[[Result], Figure] | None = None
    printed_columns: Sequence[str] | Callable | None = None
    output_table: str = ""
    unit_columns: bool = True

    @functools.cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.compute).parameters

    @property
    def input_kind(self) -> str | None:
        """The first parameter of `compute`: "study", "settings" or None for neither."""
        return next((name for name in ("study", "settings") if name in self.parameters), None)

    @property
    def options(self) -> dict[str, Option]:
        parameters = (p for p in self.parameters.values() if p.name != self.input_kind)
        return {p.name: get_args(p.annotation)[1] for p in parameters}

    def get_saved_options(self, settings: Settings) -> dict[str, Any]:
        """Return the options that its page had when the settings were saved."""
        view = dict(settings.view)
        return {
            name: validate_setting(name, get_args(self.parameters[name].annotation)[0], view[key])
            for name, option in self.options.items()
            if (key := f"{self.name}.{name}") in view
            and not option.local
            and option.keywords is None
        }

    def select_printed_table(self, result: Result) -> Any:
        """Return the `printed_columns` of a result's table, without the empty ones."""
        if callable(columns := self.printed_columns):
            return columns(result.table)
        table = result.table if columns is None else result.table.filter(columns)
        return table.dropna(axis=1, how="all")


class Call(NamedTuple):
    """One call of an analysis. `options` holds those that differ from their defaults."""

    analysis: AnalysisSpec
    settings: Settings | None
    options: Mapping[str, Any]


def get_interval_fields(interval: Interval) -> dict[str, float]:
    """Return the five fields of an interval and, for an `ExcessInterval`, the `NULL_FIELDS`."""
    fields = {name: float(getattr(interval, name)) for name in (*INTERVAL_FIELDS, "p_value")}
    if isinstance(interval, ExcessInterval):
        values = interval.measured.estimate, interval.null.mean(), interval.null.std(ddof=1)
        fields |= dict(zip(NULL_FIELDS, map(float, values), strict=True))
    return fields
