"""The command and the Python that reproduce a call of an analysis. Both omit directories."""

import re
from pathlib import Path
from typing import Any

from starmass.result import Call
from starmass.settings.model import OPTIONS, expand_field_groups
from starmass.settings.options import format_arguments
from starmass.settings.saved import strip_local_paths


def build_shell_command(call: Call, part: str = "") -> str:
    """Return the shell line that gives the call's table, or one of its further tables."""
    analysis, settings = call.analysis, _get_changed_settings(call)
    arguments = [
        format_arguments(_get_portable_options(call).items(), analysis.options),
        format_arguments(settings.items(), OPTIONS),
    ]
    arguments += [f"--part {part}"] if part else []
    arguments += [f"--out {analysis.name}.csv"] if analysis.printed_columns == () else []
    return " ".join(filter(None, ["starmass", analysis.name, *arguments]))


def build_python_script(call: Call, part: str = "") -> str:
    """Return the program that gives the same table."""
    input_kind, name = call.analysis.input_kind, call.analysis.compute.__name__
    arguments = [
        *filter(None, [input_kind]),
        *(f"{k}={v!r}" for k, v in _get_portable_options(call).items()),
    ]
    names, statements = [name], []
    if input_kind:
        fields = "".join(f"    {k}={v!r},\n" for k, v in _get_changed_settings(call).items())
        names, statements = [name, "Settings"], [f"settings = Settings(\n{fields})"]
    if input_kind == "study":
        names, statements = [*names, "open_study"], [*statements, "study = open_study(settings)"]
    statements += [
        f"table = {name}({', '.join(arguments)}).{f'tables[{part!r}]' if part else 'table'}"
    ]
    imports = ["from math import inf"] * bool(re.search(r"\binf\b", "".join(statements)))
    imports += [f"from starmass import {', '.join(sorted(names))}"]
    return "\n".join([*imports, "", *statements, "print(table.to_string())"])


def list_required_files(call: Call) -> list[str]:
    """Return the files that both expect in the working directory."""
    settings = call.settings.only(*call.analysis.setting_names) if call.settings else None
    options = _get_portable_options(call)
    paths = [v for k, v in options.items() if call.analysis.options[k].is_file_value(v)]
    return sorted(
        {Path(v).name for v in (*paths, *(settings.files().values() if settings else ()))}
    )


def _get_changed_settings(call: Call) -> dict[str, Any]:
    changes = strip_local_paths(call.settings).changes() if call.settings else {}
    return {
        k: v for k, v in changes.items() if k in expand_field_groups(*call.analysis.setting_names)
    }


def _get_portable_options(call: Call) -> dict[str, Any]:
    declared = call.analysis.options
    return {
        name: f"./{Path(value).name}" if declared[name].is_file_value(value) else value
        for name, value in call.options.items()
        if not declared[name].local
    }
