"""From declared options to typer's parameters, and from parsed arguments to a Settings."""

import functools
import inspect
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, cast, get_args, get_origin

import typer

from starmass.cli.help import Section
from starmass.errors import InputError
from starmass.settings.model import (
    FIELD_GROUPS,
    OPTIONS,
    SCENARIO_FIELDS,
    Settings,
    expand_field_groups,
)
from starmass.settings.options import Option
from starmass.settings.saved import FIELD_TYPES

JSON_HELP = "Print one JSON object in place of the table."
JsonOption = Annotated[bool, typer.Option("--json", help=JSON_HELP, rich_help_panel=Section.OUTPUT)]
MASS_COLUMN_OPTION = Option("The column that holds the stellar mass.", "COLUMN")
SETTINGS_FILE_OPTION = Option(
    "Start from a settings file; options override it.", "FILE", "--settings"
)
# The help section of a setting, by its name or else by its group.
SETTING_SECTIONS = {
    **dict.fromkeys(("catalog", "sample", "settings_file"), Section.CATALOG),
    **dict.fromkeys(("source", "mass_column"), Section.COLUMNS),
    **dict.fromkeys(("demo_slope", "demo_trend", "demo_seed"), Section.DEMO),
    **dict.fromkeys(("fit", "method", "comparators"), Section.METHOD),
    "trend": Section.OUTCOME,
    "web": Section.WEB,
    "design": Section.FEATURES,
}


def build_parameter(
    name: str, value_type: Any, option: Option, section: Section, default: Any = None
) -> inspect.Parameter:
    """Return the parameter through which typer reads an option. It is None unless it is given."""
    value_type = get_args(value_type)[0] if isinstance(value_type, UnionType) else value_type
    if get_origin(value_type) and value_type != tuple[float, float]:
        value_type = str if option.joined else list[str]
    help_text = option.help + " Repeatable." * (value_type == list[str])
    help_text += f" Default: {default}." * (type(default) in (int, float))
    if option.flag == "":
        annotation = cast(Any, Annotated)[value_type, typer.Argument(help=help_text)]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
    declaration = typer.Option(
        option.get_flag(name), metavar=option.metavar, help=help_text, rich_help_panel=section
    )
    annotation = cast(Any, Annotated)[value_type | None, declaration]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def set_signature(function: Callable, parameters: list[inspect.Parameter]) -> None:
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {p.name: p.annotation for p in parameters}


def read_options(arguments: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Return the value of each of these options that was given."""
    values = {}
    for name, option in options.items():
        if (text := arguments.get(name)) in (None, []):
            continue
        read = option.read or (lambda value: value)
        try:
            is_repeated = isinstance(text, list)
            values[name] = (
                [read(item) for item in text if item != "none"] if is_repeated else read(text)
            )
        except ValueError:
            raise InputError(f"{option.get_flag(name)} must look like {option.metavar}.") from None
    return values


def add_settings_options(
    *setting_names: str, analysis: str = "", writes_table: bool = True
) -> Callable:
    """Replace a command's `settings` parameter by the options of these fields and groups."""
    options = {name: OPTIONS[name] for name in expand_field_groups(*setting_names)}
    options |= {"mass_column": MASS_COLUMN_OPTION} if "mass_scale" in options else {}
    options["settings_file"] = SETTINGS_FILE_OPTION

    def add_options(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            values = read_options({name: arguments.pop(name) for name in options}, options)
            file, settings = values.get("settings_file"), _build_settings(values, analysis)
            check_outputs(arguments, [file, *settings.files().values()], writes_table)
            command(settings=settings, **arguments)

        parameters = [
            p for p in inspect.signature(command).parameters.values() if p.name != "settings"
        ]
        set_signature(run_command, parameters + _build_setting_parameters(options))
        return run_command

    return add_options


def check_outputs(arguments: dict[str, Any], inputs: Iterable[Any], is_table: bool = True) -> None:
    """Raise InputError if an output is unwritable, or is another file that the command names."""
    from starmass.catalog.io.write import check_output
    from starmass.catalog.sources.positions import get_positions_path
    from starmass.runtime.files import check_writable, split_source

    for output in filter(arguments.get, ("out", "modes", "list_path", "figure")):
        named_values = [*inputs, *(value for name, value in arguments.items() if name != output)]
        paths = (split_source(name)[0] for name in named_values if isinstance(name, str | Path))
        other_paths = [path for path in paths if path.name]
        check = check_output if is_table and output != "figure" else check_writable
        check(arguments[output], *other_paths, *map(get_positions_path, other_paths))


def _build_setting_parameters(options: Mapping[str, Option]) -> list[inspect.Parameter]:
    return [
        build_parameter(k, FIELD_TYPES.get(k, str), v, _get_section(k), getattr(Settings, k, None))
        for k, v in options.items()
    ]


def _get_section(name: str) -> Section:
    key = name if name in SETTING_SECTIONS else FIELD_GROUPS[name]
    return SETTING_SECTIONS.get(key, Section.COMMAND)


def _parse_scenario(text: str) -> dict[str, Any]:
    """Parse what follows a scenario's name with the same options as a command's."""
    options, parser = {k: OPTIONS[k] for k in SCENARIO_FIELDS}, typer.Typer(add_completion=False)

    def read_scenario_options(**arguments: Any) -> dict[str, Any]:
        return read_options(arguments, options)

    set_signature(read_scenario_options, _build_setting_parameters(options))
    parser.command(add_help_option=False)(read_scenario_options)
    try:
        argv = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--scenario must look like 'NAME=OPTIONS': {error}.") from None
    return parser(argv, prog_name="--scenario NAME=", standalone_mode=False)


def _build_settings(values: dict[str, Any], analysis: str) -> Settings:
    from starmass.catalog import get_default_source
    from starmass.settings.bundle import read_settings

    file, mass_column = values.pop("settings_file", None), values.pop("mass_column", None)
    source = "demo" if any(name.startswith("demo_") for name in values) else get_default_source()
    base = (
        read_settings(file, replaced=values).seen_by(analysis) if file else Settings(catalog=source)
    )
    if "rules" in values:  # otherwise a file's fixed γ would silently override them
        values.setdefault("gamma", None)
    if "scenarios" in values:
        values["scenarios"] = [(name, _parse_scenario(text)) for name, text in values["scenarios"]]
    roles = dict([*base.roles, *values.pop("roles", ())]) | (
        {"mass": mass_column} if mass_column else {}
    )
    return replace(base, **values, roles=tuple(roles.items()))
