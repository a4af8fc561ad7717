"""The one frozen object that describes an analysis."""

import copy
import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from starmass.errors import InputError
from starmass.published import PUBLISHED_CATALOGS
from starmass.settings import options
from starmass.settings.options import Option, build_joiner

BUILT_IN_CATALOGS = ("demo", *PUBLISHED_CATALOGS)
SLOPE_KINDS = ("total", "direct")
DEMO_TRENDS = ("linear", "flattening")
SLOPE_SCALES = {
    "log": ("dex/dex", "dex per tenfold distance"),
    "linear": ("dex/Mpc", "dex per Mpc"),
}
UNCHECKED_FRAME = "unchecked"
MIN_SHUFFLES, MAX_SHUFFLES = 3, 200
MAX_LASSO_VERTICES, MAX_CUTS, MAX_SCENARIOS, MAX_SCENARIO_NAME_LENGTH = 2000, 200, 8, 40


def _setting(
    default: Any, group: str, help: str, metavar: str, flag: str = "", **kwargs: Any
) -> Any:
    """Declare a setting with its option. `group` is the stage of the pipeline that reads it."""
    return field(default=default, metadata={group: Option(help, metavar, flag or None, **kwargs)})


@dataclass(frozen=True)
class Settings:
    """Everything that determines a result: the cache key, the saved analysis and the link.

    Each field is one of the commands' shared options. Change one with `dataclasses.replace`.
    Lists, arrays and dicts are stored as tuples, and paths as text.
    """

    # fmt: off
    catalog: str = _setting("demo", "source", "The catalogue. Default: paper once cached, else "
        "demo.", "|".join(["FILE", *PUBLISHED_CATALOGS, "demo"]), keywords=BUILT_IN_CATALOGS)
    demo_slope: float = _setting(-0.01, "source", "Use demo, with this dex/Mpc planted.", "SLOPE")
    demo_trend: str = _setting("linear", "source", "Use demo, in this shape.", "linear|flattening")
    demo_seed: int = _setting(0, "source", "Use demo, in this draw.", "N")
    roles: tuple[tuple[str, str], ...] = _setting((), "source", "Correct the role of a column, "
        "such as id=NAME.", "ROLE=COLUMN", "--role", read=options.parse_pair,
        write=build_joiner("="))
    mass_scale: str | None = _setting(None, "source", "Of the mass column.", "linear|log10|ln")
    units: tuple[tuple[str, str], ...] = _setting((), "source", "State the unit of a role's column,"
        " such as ra=h.", "ROLE=UNIT", "--unit", read=options.parse_pair, write=build_joiner("="))
    limits: str | None = _setting(None, "source", "What a mass such as <9.5 counts as.",
        "missing|value")
    cosmology: str = _setting("Planck15", "source", "For distances, and for units with h.", "NAME")
    joins: tuple[str, ...] = _setting((), "source", "Add another table's columns, by a shared id "
        "or else on the sky.", "FILE", "--join", keywords=())
    join_on: str = _setting("auto", "source", "What pairs the rows.", "auto|sky|COLUMN|OURS=THEIRS")
    join_radius: float = _setting(1.0, "source", "The radius of a match on the sky.", "ARCSEC")
    join_duplicates: str | None = _setting(None, "source", "For a galaxy with several matching "
        "rows.", "first|missing")
    join_names: str | None = _setting(None, "source", "For a column that both tables have, with "
        "other values.", "keep|replace|both")
    definitions: tuple[tuple[str, str], ...] = _setting((), "source", "Add a column, such as "
        "'M_r=r-distmod(redshift)'.", "NAME=EXPRESSION", "--define", read=options.parse_pair,
        write=build_joiner("="))

    distances: str = _setting("auto", "web", "Where distances to filaments come from.",
        "auto|catalog|traced|FILE", keywords=("auto", "catalog", "traced"))
    filament_frame: str = _setting("auto", "web", "The frame of a file of 3-D filaments: a unit "
        "such as Mpc/h, a factor to Mpc, a cosmology such as 70,0.3, or disperse for its default. "
        "auto fits it to the galaxies, and unchecked takes the file as it is.",
        "auto|UNIT|FACTOR|COSMOLOGY")
    fingers_of_god: str = _setting("auto", "web", "Whether groups are compressed along the line of "
        "sight, for distances to a file of 3-D filaments.", "auto|keep|compress")
    geometry: str = _setting("auto", "web", "How the web is traced.", "auto|3d|slices")
    box_size: float | None = _setting(None, "web", "The side of a periodic box of x, y, z.", "MPC")
    positions: str | None = _setting(None, "web", "Denser positions to trace on.", "FILE",
        keywords=())
    bandwidth: float | None = _setting(None, "web", "The smoothing for tracing: degrees in "
        "slices, and Mpc in 3-D.", "SIZE")
    slice_width: float = _setting(0.005, "web", "The slices of redshift to trace in.", "DZ")
    slice_offset: float = _setting(0.0, "web", "Shift their edges by F of a width.", "F")
    tracers: str = _setting("groups", "web", "What the web is traced on: one point for each "
        "group, or every galaxy.", "groups|galaxies")
    shuffles: int | None = _setting(None, "web", "The shuffled skies whose mean slope is "
        "subtracted. Default: 16, and fewer for large surveys; 0 subtracts nothing.", "N")
    rough_redshifts: str = _setting("auto", "web", "The galaxies whose redshifts are too rough for "
        "the web, such as 'r>19.4'. auto reads stated errors and flags.", "auto|none|CONDITION")

    z_range: tuple[float, float] | None = _setting(None, "sample", "Keep these redshifts.", "A B")
    cuts: tuple[tuple[str, float, float], ...] = _setting((), "sample", "Keep a range of a column, "
        "where an empty end is open; or a condition.", "COLUMN:LOW:HIGH", "--cut",
        read=options.parse_cut, write=options.format_cut)
    lasso: tuple[tuple[float, float], ...] = _setting((), "sample", "Keep this polygon of sky, in "
        "degrees.", "'RA,DEC RA,DEC ...'", read=options.parse_polygon, joined=True,
        write=lambda vertices: " ".join(map(build_joiner(","), vertices)))

    covariates: tuple[str, ...] | None = _setting(None, "design", "The columns that predict mass.",
        "A,B,C", read=options.parse_names, write=options.format_names_as_csv, joined=True)
    degree: int = _setting(3, "design", "The degree of the splines.", "N")
    knots: int = _setting(4, "design", "Knots for each spline; 0 for straight lines.", "N")
    prune: float = _setting(0.9, "design", "Drop terms more correlated than R.", "R")
    scale: str = _setting("log", "design", "Per tenfold distance, or per Mpc.", "log|linear")

    outcome: str | None = _setting(None, "trend", "A column, or a condition on one such as "
        "'u_r>1.5', in place of the mass.", "COLUMN")
    hold: tuple[str, ...] = _setting(("environment",), "trend", "Also hold fixed: density, "
        "clusters, mass, everything or a column. nothing removes the default, environment.", "WHAT")
    weights: str | None = _setting(None, "trend", "A column of survey weights.", "COLUMN")

    seed: int = _setting(0, "fit", "The seed of everything random.", "N")

    learners: tuple[str, ...] = _setting(("lr",), "method", "The model of which masses are missing:"
        " lr (default), nb, rf, svm or nn; add cal to calibrate it.", "NAME", "--learner")
    rules: tuple[str, ...] = _setting(("1se",), "method", "How to choose γ: 1se (default), min-cv "
        "or min-feasible.", "NAME", "--rule")
    gamma: float | None = _setting(None, "method", "A fixed γ/n in place of the rules.", "G")
    level: float = _setting(0.95, "method", "The confidence level.", "P")

    comparators: tuple[str, ...] | None = _setting(None, "question", "Another method to show: "
        "refit (default for a mass), dl-jav, dl-vdg, r-proj or none.", "NAME", "--comparator")
    galaxy: str | None = _setting(None, "question", "The galaxy, inside the cuts or not.", "ID")
    populations: str | None = _setting(None, "question", "What divides the populations: a column, "
        "a condition such as 'u_r>1.5', or mass.", "COLUMN", "--by")
    edges: tuple[float, ...] = _setting((), "question", "Where to cut that column.", "A,B,C",
        read=lambda text: [*map(float, text.split(","))], write=build_joiner(","), joined=True)
    kind: str = _setting("total", "question", "direct holds the covariates fixed.", "total|direct")
    what_if: tuple[tuple[str, float], ...] = _setting((), "question", "Change the galaxy: "
        "brightness=0.5 (mag brighter), g-r=0.1 (mag redder), dist_filament=-10 (Mpc), or any "
        "covariate.", "NAME=AMOUNT", "--change", read=options.parse_change, write=build_joiner("="))
    scenarios: tuple[tuple[str, tuple[tuple[str, Any], ...]], ...] = _setting((), "question",
        "A name, and the options that set it apart, such as 'Bright=--cut modelMag_r::20'.",
        "'NAME=OPTIONS'", "--scenario", read=lambda text: text.partition("=")[::2],
        write=lambda pinned: f"{pinned[0]}={options.format_arguments(pinned[1], OPTIONS)}")
    view: tuple[tuple[str, Any], ...] = _setting((), "view", "What the pages' own controls show. "
        "ANALYSIS.OPTION is also that command's default.", "NAME=VALUE")
    # fmt: on

    def __post_init__(self) -> None:
        vars(self).update({name: freeze_value(value) for name, value in vars(self).items()})
        for name in ("learners", "rules", "comparators", "covariates", "hold"):
            if (selected := getattr(self, name)) is not None:
                object.__setattr__(self, name, to_name_tuple(selected))
        if isinstance(self.joins, str):
            object.__setattr__(self, "joins", (self.joins,))
        cuts = (
            options.parse_cut(cut) if isinstance(cut, str) and set(cut) & set("<=>") else cut
            for cut in self.cuts
        )
        object.__setattr__(self, "cuts", tuple(cuts))
        object.__setattr__(self, "hold", add_default_hold(self.hold))
        if isinstance(self.galaxy, int):
            object.__setattr__(self, "galaxy", str(self.galaxy))

        _require(
            isinstance(self.catalog, str),
            f"catalog must be {', '.join(BUILT_IN_CATALOGS)} or a path, not a "
            f"{type(self.catalog).__name__}. Save a table with write_table.",
        )
        cut_count = len(self.cuts)
        _require(cut_count <= MAX_CUTS, f"A sample takes at most {MAX_CUTS} cuts, not {cut_count}.")
        for cut in (*self.cuts, ("redshift", *(self.z_range or (0.0, 0.0)))):
            _require(
                isinstance(cut, tuple) and len(cut) == 3 and None not in cut,
                "cuts must be a list of (column, low, high), and z_range (low, high), with -inf "
                f"or inf for an open end, not {cut!r}.",
            )
            column, low, high = cut
            _require(low <= high, f"The range of {column} must go from low to high: {low}, {high}.")
        _require(
            not self.lasso or 3 <= len(self.lasso) <= MAX_LASSO_VERTICES,
            f"A lasso needs from 3 to {MAX_LASSO_VERTICES:,} corners, not {len(self.lasso):,}.",
        )
        _require(bool(self.learners and self.rules), "Choose at least one learner and one rule.")
        self._check_field("level", 0 < self.level < 1, "between 0 and 1")
        for name in ("seed", "demo_seed"):
            self._check_field(name, 0 <= getattr(self, name) < 2**32, "from 0 to 2³² − 1")
        self._check_field("slice_offset", 0 <= self.slice_offset < 1, "at least 0 and under 1")
        check_choices("geometry", [self.geometry], ("auto", "3d", "slices"))
        check_choices(
            "treatment of fingers of god", [self.fingers_of_god], ("auto", "keep", "compress")
        )
        check_choices("kind of tracer", [self.tracers], ("groups", "galaxies"))
        self._check_field(
            "shuffles",
            not self.shuffles or MIN_SHUFFLES <= self.shuffles <= MAX_SHUFFLES,
            f"0, or from {MIN_SHUFFLES} to {MAX_SHUFFLES}",
        )
        check_choices("scale", [self.scale], SLOPE_SCALES)
        check_choices("shape of trend", [self.demo_trend], DEMO_TRENDS)
        self._check_field("demo_slope", abs(self.demo_slope) <= 1, "from -1 to 1 dex/Mpc")
        for name, value in (("gamma", self.gamma), ("bandwidth", self.bandwidth)):
            self._check_field(name, value is None or 0 < value < math.inf, "above 0")
        check_choices("kind of slope", [self.kind], SLOPE_KINDS)
        if self.mass_scale is not None:
            check_choices("mass scale", [self.mass_scale], ("linear", "log10", "ln"))
        for name, change in self.what_if:
            _require(abs(change) < 1e30, f"The change in {name} must be a number, not {change}.")
        self._check_scenarios()

    def _check_field(self, name: str, is_valid: bool, requirement: str) -> None:
        _require(is_valid, f"{name} must be {requirement}, not {getattr(self, name)}.")

    def _check_scenarios(self) -> None:
        names = [name for name, _ in self.scenarios]
        _require(
            len(names) <= MAX_SCENARIOS,
            f"At most {MAX_SCENARIOS} scenarios can be pinned, not {len(names)}.",
        )
        for name, values in self.scenarios:
            _require(names.count(name) == 1, f"Two scenarios have the name {name!r}.")
            _require(
                0 < len(name.strip()) <= MAX_SCENARIO_NAME_LENGTH and "=" not in name,
                f"A scenario's name needs from 1 to {MAX_SCENARIO_NAME_LENGTH} characters "
                f"and no = sign, unlike {name[:80]!r}.",
            )
            check_choices("setting of a scenario", dict(values), SCENARIO_FIELDS)
            self.scenario(name)

    def as_scenario(self) -> tuple[tuple[str, Any], ...]:
        """Return the fields that a scenario sets and that differ from their defaults."""
        return tuple(item for item in self.changes().items() if item[0] in SCENARIO_FIELDS)

    def pin(self, name: str) -> Settings:
        """Return these settings with their present state kept as a scenario."""
        return replace(self, scenarios=(*self.scenarios, (name, self.as_scenario())))

    def scenario(self, name: str) -> Settings:
        """Return a scenario's settings. What it could set, and does not, is at the default."""
        defaults = {name: getattr(Settings, name) for name in SCENARIO_FIELDS}
        return replace(self, **defaults | dict(dict(self.scenarios)[name]), scenarios=())

    def changes(self) -> dict[str, Any]:
        """Return the catalogue, and every other field that differs from its default."""
        return {k: v for k, v in vars(self).items() if k == "catalog" or v != getattr(Settings, k)}

    def only(self, *names: str) -> Settings:
        """Return these settings with all but the named fields and groups at their defaults."""
        restricted, kept_fields = copy.copy(self), expand_field_groups(*names)
        vars(restricted).update({k: getattr(Settings, k) for k in OPTIONS if k not in kept_fields})
        return restricted

    def seen_by(self, analysis: str) -> Settings:
        """Return these settings with the learner, rule and kind that one analysis's page chose."""
        view = dict(self.view)
        saved = {name: view.get(f"{analysis}.{name}") for name in ("learners", "rules", "kind")}
        selected: dict[str, Any] = {name: str(value) for name, value in saved.items() if value}
        return replace(self, **selected) if selected else self

    def files(self) -> dict[str, str]:
        """Return the path of each local file by its field, or for `joins` by "join1", "join2", …"""
        fields = {name: value for name, value in vars(self).items() if name != "joins"}
        paths = {
            name: value for name, value in fields.items() if OPTIONS[name].is_file_value(value)
        }
        return paths | {f"join{number}": path for number, path in enumerate(self.joins, 1)}

    def replace_files(self, paths: Mapping[str, Any]) -> Settings:
        """Return these settings with other paths, under the keys that `files` gives."""
        joins = [paths.get(f"join{number}", path) for number, path in enumerate(self.joins, 1)]
        changes: dict[str, Any] = {name: paths[name] for name in paths if name in OPTIONS}
        return replace(self, joins=tuple(joins), **changes)


OPTIONS: dict[str, Option] = {
    each.name: option for each in fields(Settings) for option in each.metadata.values()
}
FIELD_GROUPS = {each.name: group for each in fields(Settings) for group in each.metadata}


def expand_field_groups(*names: str) -> list[str]:
    """Return the fields that these names of fields and of groups stand for."""
    return [name for name, group in FIELD_GROUPS.items() if name in names or group in names]


STUDY_GROUPS = ("source", "web", "sample", "design", "fit", "method")
# The fields that a scenario sets. All share the catalogue, distances, galaxy and units.
SCENARIO_FIELDS = [
    name
    for name in expand_field_groups(
        "demo_slope", "demo_trend", *STUDY_GROUPS[2:], "kind", "what_if"
    )
    if name not in ("scale", "level")
]


def to_name_tuple(selected: str | Iterable[str]) -> tuple[str, ...]:
    """Return one name or several as a tuple without repeats."""
    return (selected,) if isinstance(selected, str) else tuple(dict.fromkeys(selected))


def add_default_hold(hold: str | Iterable[str]) -> tuple[str, ...]:
    """Put "environment" before the names of `hold`, unless "nothing" is among them."""
    names = to_name_tuple(hold)
    return names if "nothing" in names else to_name_tuple(["environment", *names])


def check_choices(label: str, selected: Iterable[str], choices: Collection[str]) -> None:
    """Raise InputError if a name in `selected` is not in `choices`."""
    for name in selected:
        _require(
            name in choices, f"There is no {label} {name!r}. Choose from {', '.join(choices)}."
        )


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def freeze_value(value: Any) -> Any:
    """Convert `value` to a hashable, JSON-serializable equivalent."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return freeze_value(list(value.items()))
    if isinstance(value, list | tuple):
        return tuple(freeze_value(item) for item in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
