"""Formatting of numbers, intervals and lists for sentences."""

import math
from collections.abc import Sequence
from typing import Any

HEADLINES = {
    -1: "Galaxies nearer to filaments are more massive",
    0: "No trend of mass with distance is detected",
    1: "Galaxies nearer to filaments are less massive",
}
MEASURED_HEADLINES = HEADLINES | {
    -1: "As measured, galaxies are more massive near these filaments",
    1: "As measured, galaxies are less massive near these filaments",
}
VERDICTS = {-1: "heavier near filaments", 0: "no slope detected", 1: "lighter near filaments"}


def get_significant_sign(interval: Any) -> int:
    """Return the sign of an estimate whose interval excludes zero, or else 0."""
    return int(interval.lower > 0) - int(interval.upper < 0)


def format_percent(level: float) -> str:
    return f"{100 * level:g}%"


def format_p_value(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def count_decimal_places(magnitude: float, digits: int = 2) -> int:
    """Return the decimal places that show `digits` significant digits; negative if large."""
    return digits - 1 - math.floor(math.log10(abs(magnitude))) if magnitude else 0


def format_rounded(value: float, error: float | None = None) -> str:
    """Return `value` to two significant digits or, signed, to two digits of `error`."""
    decimals = count_decimal_places(error or value)
    text = f"{round(value, decimals):{'+' if error else ''},.{max(decimals, 0)}f}"
    return text.replace("-", "−")


def format_interval(interval: Any, unit: str, level: float) -> str:
    """Return, for example, "−0.15 dex, with a 95% interval of −0.18 to −0.12 (p < 0.0001)"."""
    estimate, lower, upper = (
        format_rounded(value, interval.std_error)
        for value in (interval.estimate, interval.lower, interval.upper)
    )
    p_value = format_p_value(interval.p_value)
    percent = format_percent(level)
    return f"{estimate} {unit}, with a {percent} interval of {lower} to {upper} ({p_value})"


def describe_slope(interval: Any, unit: str, level: float, sky_count: int, kind: str = "") -> str:
    """Return the sentence that gives a slope and, with shuffled skies, the two that it compares."""
    text = format_interval(interval, unit, level)
    if not sky_count:
        return f"The {kind}slope is {text}."
    measured, null = (
        format_rounded(value, interval.std_error)
        for value in (interval.measured_estimate, interval.null_estimate)
    )
    return (
        f"The {kind}excess slope is {text}. That is {measured} on the real sky, less {null} on "
        f"{sky_count} skies with the groups shuffled."
    )


def format_missing_masses(n: int, n_missing: int) -> str:
    """Return ", 120 (12%) without a mass", or "" if none of the `n` galaxies has one."""
    return f", {n_missing:,} ({n_missing / n:.0%}) without a mass" * bool(n_missing < n)


def format_name_list(names: Sequence[str], max_count: int = 4) -> str:
    """Return, for example, "a, b and c"."""
    if len(names) > max_count:
        names = [*names[: max_count - 1], f"{len(names) - max_count + 1} more columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
