"""The script and configuration that save a chart as SVG, in the dashboard and in a report."""

from importlib.resources import files
from typing import Any

SVG_SCRIPT = files(__package__).joinpath("svg.js").read_text(encoding="utf-8")


def build_file_stem(name: str, simulated: bool) -> str:
    """Return the stem of a download. SVG_SCRIPT labels a figure if it has the prefix."""
    return f"simulated_{name}" if simulated else name


def build_chart_config(stem: str) -> dict[str, Any]:
    return {"displaylogo": False, "toImageButtonOptions": {"format": "svg", "filename": stem}}
