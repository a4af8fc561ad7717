"""What commands print: results on standard output, progress and most notes on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from starmass.runtime.progress import use_progress_listener

if TYPE_CHECKING:
    import pandas as pd

    from starmass.result import Result


@contextmanager
def show_progress_bar(label: str) -> Iterator[None]:
    """Show a bar on standard error for the work within the block."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(label), total=None)
        with use_progress_listener(
            lambda done, total, _: bar.update(task, completed=done, total=total)
        ):
            yield


def save_result(result: Result, out: Path | None, part: str = "") -> None:
    """Write a result's table to its command's --out, if it was given one."""
    if out:
        from starmass.catalog import write_table
        from starmass.export.tables import prepare_export

        table, units, provenance = prepare_export(result, out.name, part)
        write_table(table, out, units, provenance=provenance)


def print_notes(notes: Iterable[str], stream: TextIO | None = None) -> None:
    for note in notes:
        print(f"Note: {note}", file=stream or sys.stderr)


def print_table(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, na_rep="", float_format="{:.5g}".format))


def print_json(table: pd.DataFrame, **summary: Any) -> None:
    """Print one object: the summary, then the table's rows as `results`."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    print(json.dumps({**summary, "results": rows}, allow_nan=False))
