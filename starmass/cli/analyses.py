"""The command of any analysis, which follows from its declaration."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from starmass.analysis import Analysis
from starmass.cli.help import Section
from starmass.cli.options import (
    JSON_HELP,
    add_settings_options,
    build_parameter,
    check_outputs,
    read_options,
    set_signature,
)
from starmass.cli.output import print_json, print_notes, print_table, save_result, show_progress_bar
from starmass.cli.warmup import announce_compilation
from starmass.errors import InputError
from starmass.export.figures import check_figure_output, write_figure
from starmass.pipeline.fit import open_study
from starmass.result import ESTIMATOR_NOTE_CODE, Result
from starmass.settings.model import Settings, check_choices
from starmass.settings.options import Option

OUTPUTS = {
    "out": (Path, Option("Write the table here; the ending sets the format.", "FILE")),
    "part": (str, Option("Give this further table in place of the main one.", "NAME")),
    "as_json": (bool, Option(JSON_HELP, flag="--json")),
}
FIGURE_OUTPUTS = {
    "figure": (Path, Option("Write the figure here, as .pdf, .svg or .png.", "FILE")),
    "figure_width": (float, Option("Default: 84, a journal's column; two are 174.", "MM")),
}


def build_command(analysis: Analysis) -> Callable[..., None]:
    def run_command(settings: Settings | None = None, **arguments: Any) -> None:
        if settings is None:
            check_outputs(arguments, ())
        figure, width = arguments.get("figure"), arguments.get("figure_width")
        if figure:
            check_figure_output(figure, width)
        elif width is not None:
            raise InputError("--figure-width needs --figure FILE.")
        with show_progress_bar(analysis.name.capitalize()), announce_compilation():
            subject = (
                open_study(settings) if settings and analysis.input_kind == "study" else settings
            )
            options = analysis.get_saved_options(settings) if settings else {}
            options |= read_options(arguments, analysis.options)
            result = analysis(*filter(None, [subject]), **options)
        _output_result(analysis, result, arguments["part"], arguments["out"], arguments["as_json"])
        if figure:
            write_figure(result, figure, width)

    parameters = []
    for name, option in analysis.options.items():
        parameter = analysis.parameters[name]
        section = Section.EXECUTION if option.local else Section.COMMAND
        value_type = get_args(parameter.annotation)[0]
        parameters.append(build_parameter(name, value_type, option, section, parameter.default))
    outputs = OUTPUTS | (FIGURE_OUTPUTS if analysis.figure else {})
    parameters += [
        build_parameter(name, value_type, option, Section.OUTPUT)
        for name, (value_type, option) in outputs.items()
    ]
    set_signature(run_command, parameters)
    run_command.__doc__ = str(analysis.compute.__doc__).partition("Parameters\n")[0]
    decorate = add_settings_options(*analysis.setting_names, analysis=analysis.name)
    return decorate(run_command) if analysis.input_kind else run_command


def _output_result(
    analysis: Analysis, result: Result, part: str, out: Path | None, as_json: bool
) -> None:
    """Write the table to any --out, and print it as JSON or above its summary in words."""
    check_choices("part", filter(None, [part]), result.tables)
    saved = result.tables.get(part or analysis.output_table, result.table)
    default_part = analysis.output_table if analysis.output_table in result.tables else ""
    save_result(result, out, part or default_part)
    printed = saved if part and not out else analysis.select_printed_table(result)
    has_rows = printed.shape[1] > 0
    if as_json:
        rows = saved if part else result.table if has_rows else printed.iloc[:0]
        summary: dict = {"notes": result.notes, "summary": result.sentence, "units": result.units}
        summary["note_codes"] = [note.code for note in result.notes]
        summary |= {"out": str(out), "n_written": len(saved)} if out else {}
        print_json(rows, **{**result.counts, **summary, **result.numbers})
        return
    row_notes = [note for note in result.notes if has_rows and note.code == ESTIMATOR_NOTE_CODE]
    print_notes(note for note in result.notes if note not in row_notes)
    if has_rows:
        print(f"{result.sample_description}\n\n" * bool(result.n), end="")
        print_table(printed)
        print_notes(row_notes, sys.stdout)
        for unit in dict.fromkeys(filter(None, map(result.units.get, printed))):
            print(f"In {unit}: {', '.join(c for c in printed if result.units.get(c) == unit)}.")
        print()
    print(result.sentence)
    if not has_rows and (out or not saved.empty):
        print(f"Wrote {len(saved):,} rows to {out}." if out else "--out FILE writes the table.")
