"""The command line: one command for each analysis, and the others in `commands`."""

import atexit
import gc
import importlib
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from starmass import __version__
from starmass.cli.help import SectionedCommand, SectionedGroup
from starmass.errors import get_user_message
from starmass.registry import ANALYSIS_FUNCTIONS, COMMANDS
from starmass.transliteration import enable_console_transliteration

DESCRIPTION = """Stellar masses and the filament test for galaxy surveys, with honest intervals.

With no command, starmass opens the dashboard."""


def load_command(name: str) -> Callable[..., None]:
    if name not in ANALYSIS_FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.commands.{name}"), name)
    from starmass.analysis import load_analysis
    from starmass.cli.analyses import build_command

    return build_command(load_analysis(name))


def build_app(selected: str) -> typer.Typer:
    """Return the application. Only the `selected` command is imported; the others are stubs."""
    app = typer.Typer(
        cls=SectionedGroup,
        help=DESCRIPTION,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        function = load_command(name) if name == selected else lambda: None
        app.command(name, cls=SectionedCommand)(function)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 2 and one message on bad input."""
    enable_console_transliteration()
    warnings.filterwarnings("ignore", "DataFrame is highly fragmented")  # a large table, not copied
    argv = list(sys.argv[1:] if arguments is None else arguments)
    if argv == ["--version"]:
        print(f"starmass {__version__}")
        sys.exit(0)
    if not argv or (argv[0].startswith("--") and argv[0] != "--help"):
        argv.insert(0, "app")
    if argv[0] != "app":
        # Full collections during the imports free nothing, and cost 10% of a short command.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)  # nor does the collection at exit need to visit the modules
    try:
        build_app(argv[0])(argv, prog_name="starmass")
    except Exception as error:
        if (message := get_user_message(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
