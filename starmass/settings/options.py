"""How a setting, or a parameter of an analysis, is written on a command line."""

import csv
import io
import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

MASS_CONDITION_PATTERN = re.compile(r"\s*mass\s*([<>])(=?)\s*([\d.]+(?:[eE]\+?\d+)?)\s*")


@dataclass(frozen=True)
class Option:
    """The command-line option of a setting or a parameter. A sequence makes it repeatable.

    Attributes
    ----------
    help, metavar : str
        As `--help` shows them.
    flag : str, optional
        By default the parameter's own name. An empty one makes the option positional.
    read, write : callable, optional
        Parse one occurrence of the option, and format one.
    joined : bool
        One occurrence holds the whole sequence.
    keywords : tuple of str, optional
        If given, any other value names a file.
    local : bool
        It only selects where the work runs, and is left out of "Reproduce this".
    """

    help: str
    metavar: str | None = None
    flag: str | None = None
    read: Callable[[str], Any] | None = None
    write: Callable[[Any], str] = str
    joined: bool = False
    keywords: tuple[str, ...] | None = None
    local: bool = False

    def get_flag(self, name: str) -> str:
        return "--" + name.replace("_", "-") if self.flag is None else self.flag

    def is_file_value(self, value: object) -> bool:
        return self.keywords is not None and value not in (None, *self.keywords)

    def to_arguments(self, name: str, value: Any) -> list[str]:
        """Return the command-line arguments that set `value`."""
        flag = self.get_flag(name)
        if value is True or not flag:
            return [flag or str(value)]
        if self.joined or not isinstance(value, tuple):
            return [flag, self.write(value)]
        if isinstance(value[0] if value else None, float | int):  # a range
            return [flag, *map(str, value)]
        return [argument for item in value or ["none"] for argument in (flag, self.write(item))]


SCHEDULER_OPTION = Option(
    "Run on this Dask scheduler, not on the local cores.", "ADDRESS", local=True
)
WORKERS_OPTION = Option("Local cores. Default: all.", "N", local=True)
CHECKPOINT_OPTION = Option("Keep finished work here, not in the cache.", "FILE", local=True)


def format_arguments(values: Iterable[tuple[str, Any]], options: Mapping[str, Option]) -> str:
    """Return the options that set these values, quoted for a shell."""
    return shlex.join(
        argument for name, value in values for argument in options[name].to_arguments(name, value)
    )


def build_joiner(separator: str) -> Callable[[Iterable], str]:
    return lambda parts: separator.join(map(str, parts))


def parse_pair(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_change(text: str) -> tuple[str, float]:
    name, change = text.rsplit("=", 1)
    return name, float(change)


def parse_cut(text: str) -> tuple[str, float, float]:
    """Read COLUMN:LOW:HIGH, or a condition, which is the range from 1 to 1 of its value."""
    if match := MASS_CONDITION_PATTERN.fullmatch(text):  # a limit, which allows for missing masses
        end = math.inf if match[1] == ">" else -math.inf
        bound = float(match[3]) if match[2] else math.nextafter(float(match[3]), end)
        return "mass", min(bound, end), max(bound, end)
    if text.count(":") < 2 and set(text) & set("<=>"):
        return text, 1.0, 1.0
    name, low, high = text.rsplit(":", 2)
    return name, float(low or "-inf"), float(high or "inf")


def format_cut(cut: tuple[str, float, float]) -> str:
    is_condition = cut[1:] == (1, 1) and set(cut[0]) & set("<=>") and ":" not in cut[0]
    return cut[0] if is_condition else ":".join(map(str, cut))


def parse_polygon(text: str) -> list[tuple[float, float]]:
    return [(float(ra), float(dec)) for ra, dec in (vertex.split(",") for vertex in text.split())]


def parse_names(text: str) -> list[str]:
    """Split at the commas that are not within quotes or parentheses."""
    names: list[str] = []
    for part in next(csv.reader([text])):
        is_open = names and names[-1].count("(") > names[-1].count(")")
        names.append(f"{names.pop()},{part}" if is_open else part)
    return [name.strip() for name in names if name.strip()]


def format_names_as_csv(names: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()
