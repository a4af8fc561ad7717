"""Settings as text: the settings file and the link."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from starmass.errors import InputError
from starmass.settings.model import (
    OPTIONS,
    SCENARIO_FIELDS,
    UNCHECKED_FRAME,
    Settings,
    check_choices,
)

VERSION = 3
# The defaults of each format version that differ from the current ones.
UNSHUFFLED = {"tracers": "galaxies", "shuffles": 0, "rough_redshifts": "none"}
FORMER_DEFAULTS: dict[int, dict[str, Any]] = {
    1: {"scale": "linear", "geometry": "slices", **UNSHUFFLED},
    2: UNSHUFFLED,
    3: {},
}
MAX_FILE_BYTES = 1_000_000
SERVED = "served"  # in a link: the file that the server was started with
PRIVATE = "private"  # in a link: a file that only the link's maker has
FIELD_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Settings)}
TEXT_FIELDS = {name for name, value_type in FIELD_TYPES.items() if value_type in (str, str | None)}

Scalar = bool | int | float | str | None
InputHashes = dict[str, dict[str, str]]  # for each field that names a file: SHA-256 by file name


def to_json(settings: Settings, inputs: InputHashes | None = None) -> str:
    """Return the text of a settings file."""
    values = {"version": VERSION, **settings.changes()} | ({"inputs": inputs} if inputs else {})
    return json.dumps(values, ensure_ascii=False) + "\n"


def from_json(text: str | bytes) -> Settings:
    """Read the text of a settings file."""
    return parse_settings_file(text)[0]


def parse_settings_file(text: str | bytes) -> tuple[Settings, InputHashes]:
    """Return the settings in a settings file, and what it records of their inputs."""
    if len(text) > MAX_FILE_BYTES:
        raise InputError("That is too large to be a settings file (limit: 1 MB).")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The settings file is not JSON: {error}.") from None
    if not isinstance(values, dict):
        raise InputError(f'The settings file must be a JSON object with "version": {VERSION}.')
    inputs = (
        validate_setting("inputs", InputHashes, values.pop("inputs")) if "inputs" in values else {}
    )
    return _build_settings(_upgrade_values(values.pop("version", None), values)), inputs


def strip_local_paths(settings: Settings) -> Settings:
    """Reduce each path to its file name, so that shared settings reveal no directory."""
    relative_paths: dict[str, str] = {}
    for field, path in settings.files().items():
        relative_path = f"./{Path(path).name}"
        relative_paths[field] = (
            f"./{field}/{Path(path).name}"
            if relative_path in relative_paths.values()
            else relative_path
        )
    return settings.replace_files(relative_paths)


def strip_table_selector(source: str) -> str:
    """Return ``FILE[N]`` without its table selector. The file system is not consulted."""
    return re.sub(r"\[[^\[\]/\\]+\]$", "", source)


def to_link(settings: Settings, served: Settings) -> dict[str, str]:
    """Return the query parameters of a link to a server that was started with `served`."""
    aliases = {
        name: SERVED if path == served.files().get(name) else _build_path_alias(path)
        for name, path in settings.files().items()
    }
    values: dict[str, Any] = {"version": VERSION} | settings.replace_files(aliases).changes()
    return {
        name: value if name in TEXT_FIELDS else json.dumps(value, separators=(",", ":"))
        for name, value in values.items()
    }


def _build_path_alias(path: str) -> str:
    """Return the alias of a visitor's file in a link, which hides its name and directory."""
    file = strip_table_selector(path)
    digest = hashlib.sha256("/".join(Path(file).parts[-2:]).encode()).hexdigest()
    return f"{PRIVATE}-{digest[:12]}{path.removeprefix(file)}"


def from_link(
    parameters: Mapping[str, str], served: Settings, visitor_files: Iterable[Path] = ()
) -> Settings:
    """Restore the settings of a link, which can name only `served`'s or `visitor_files`."""
    try:
        values = {
            name: text if name in TEXT_FIELDS else json.loads(text)
            for name, text in parameters.items()
            if name in (*FIELD_TYPES, "version")
        }
    except ValueError, RecursionError:
        raise InputError("The link is damaged: it may have been cut short.") from None
    if values:  # links of version 1 do not say so
        values = _upgrade_values(values.pop("version", 1), values)
    settings = _build_settings(values if "catalog" in values else served.changes() | values)
    files, aliases = {}, {_build_path_alias(str(path)): str(path) for path in visitor_files}
    for name, value in settings.files().items():
        alias = strip_table_selector(value)
        is_inherited = (name if name in FIELD_TYPES else "joins") not in values
        if is_inherited or (value == SERVED and name in served.files()):
            files[name] = served.files()[name]
        elif alias in aliases:
            files[name] = aliases[alias] + value.removeprefix(alias)
        else:
            raise InputError(
                "This address was made with an uploaded file, which a link cannot carry, and which "
                "this browser does not have here. Upload it, and open the address again."
            )
    return settings.replace_files(files)


def _upgrade_values(version: object, values: dict[str, Any]) -> dict[str, Any]:
    """Convert the `values` of a format `version` to their current equivalents."""
    if not isinstance(version, int) or version not in FORMER_DEFAULTS:
        raise InputError(
            f'Saved settings need a "version" from 1 to {VERSION}. A higher one needs a newer '
            "starmass."
        )
    values = FORMER_DEFAULTS[version] | values
    if version < 3:
        values = _validate_types(values, FIELD_TYPES)
        if OPTIONS["distances"].is_file_value(values.get("distances")):
            values.setdefault("filament_frame", UNCHECKED_FRAME)
        if "hold" in values:
            values["hold"] = _upgrade_hold(values["hold"])
        if isinstance(hold := dict(values.get("view", ())).get("groups.hold"), tuple):
            values["view"] = (
                *(dict(values["view"]) | {"groups.hold": _upgrade_hold(hold)}).items(),
            )
    return values


def _upgrade_hold(hold: tuple[str, ...]) -> tuple[str, ...]:
    """Before version 3 `hold` replaced the default, to which it now adds."""
    return hold if {"environment", "everything", "nothing"} & set(hold) else ("nothing", *hold)


def _build_settings(values: dict[str, Any]) -> Settings:
    values = _validate_types(values, FIELD_TYPES)
    if scenarios := values.get("scenarios"):
        values["scenarios"] = [
            (name, _validate_types(dict(items), SCENARIO_FIELDS)) for name, items in scenarios
        ]
    return Settings(**values)


def _validate_types(values: dict[str, Any], allowed_names: Collection[str]) -> dict[str, Any]:
    check_choices("setting", values, allowed_names)
    value_types = FIELD_TYPES | {"view": tuple[tuple[str, Scalar | tuple[Scalar, ...]], ...]}
    return {
        name: validate_setting(name, value_types[name], value) for name, value in values.items()
    }


def validate_setting(name: str, value_type: Any, value: Any) -> Any:
    """Return `value` converted to `value_type`, or raise InputError."""
    from pydantic import TypeAdapter, ValidationError  # slow to import, and seldom needed

    try:
        return TypeAdapter(value_type).validate_python(value)
    except ValidationError as error:
        raise InputError(f"The setting {name} is wrong: {error.errors()[0]['msg']}.") from None
