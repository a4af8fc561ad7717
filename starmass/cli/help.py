"""The layout of `--help`: commands and options under headings."""

from enum import StrEnum
from typing import Any

from typer.core import TyperCommand, TyperGroup

from starmass.registry import COMMAND_GROUPS


class Section(StrEnum):
    """The headings of a command's help, in display order."""

    ARGUMENTS = "Arguments"
    COMMAND = "Options"
    CATALOG = "Catalogue"
    OUTCOME = "Outcome"
    OUTPUT = "Output"
    COLUMNS = "Columns and units"
    WEB = "Cosmic web"
    FEATURES = "Features"
    METHOD = "Method"
    DEMO = "Mock survey"
    EXECUTION = "Where the work runs"


class SectionedCommand(TyperCommand):
    """Lists each option under the `Section` in its `rich_help_panel`, without importing rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows: dict[str, list] = {section: [] for section in Section}
        for parameter in self.get_params(ctx):
            section = getattr(parameter, "rich_help_panel", None) or Section.COMMAND
            if parameter.param_type_name == "argument":
                section = Section.ARGUMENTS
            elif parameter.name == "help":
                section = Section.OUTPUT
            rows[section].append(parameter.get_help_record(ctx))
        for heading in filter(rows.get, rows):
            with formatter.section(heading):
                formatter.write_dl(rows[heading])


class SectionedGroup(TyperGroup):
    """Lists the commands under the headings of the registry."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, commands in COMMAND_GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(c.name.ljust(width), c.summary) for c in commands])
