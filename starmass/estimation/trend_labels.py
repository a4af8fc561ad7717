"""The phrases by which a check names the slope that it is about."""

from starmass.estimation.trend import Trend


def format_slope_name(trend: Trend) -> str:
    """Return, for example, "excess slope of u_r"."""
    kind = "direct " * (trend.kind == "direct")
    return f"{'excess ' * trend.has_null}{kind}slope of {trend.outcome.name}"


def format_slope_subject(trend: Trend) -> str:
    """Return "the slope of u_r, for log M ≥ 9,", for the middle of a sentence."""
    conditions = trend.format_conditions()
    return f"the {format_slope_name(trend)}{conditions}{',' * bool(conditions)}"


def format_slope_axis_title(trend: Trend, held: list[str] | None = None) -> str:
    """Return "Slope of u_r, for log M ≥ 9 (mag/dex)". `held` replaces the controls' labels."""
    name = format_slope_name(trend)
    return f"{name[0].upper()}{name[1:]}{trend.format_conditions(held)} ({trend.slope_unit})"
