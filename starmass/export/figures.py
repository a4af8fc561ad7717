"""A result's figure as a file for a journal, drawn by Plotly in a headless browser."""

import io
import os
import textwrap
from pathlib import Path
from typing import Any

from starmass.errors import InputError
from starmass.result import Result
from starmass.runtime.files import write_atomically

FORMATS = ("pdf", "svg", "png")
DEFAULT_WIDTH_MM = 84.0
WIDTH_RANGE_MM = (60, 300)
PIXELS_PER_MM = 5.5  # of the layout; with FONT it makes the text 7.2 pt at any width
FONT = {"family": "Helvetica, Arial, sans-serif", "color": "black", "size": 14}
CHARACTER_WIDTH_PIXELS = 7.0  # an overestimate of the mean
SIMULATED_LABEL = '<span style="color:#b34700">Simulated data</span>'
PNG_DPI = 600
AXIS_STYLE = {
    "showline": True,
    "mirror": True,
    "ticks": "outside",
    "linecolor": "black",
    "showgrid": False,
}
AXIS_STYLE |= {"gridcolor": "#e6e6e6", "automargin": True, "title": {"font": FONT, "standoff": 6}}


def check_figure_output(path: str | Path, width: float | None = None) -> None:
    """Raise InputError if the format or `width` is invalid, or there is no browser to run."""
    from choreographer.browsers import Chromium

    if Path(path).suffix.lower()[1:] not in FORMATS:
        raise InputError(f"End the figure's name, {Path(path).name}, in .pdf, .svg or .png.")
    if width is not None and not WIDTH_RANGE_MM[0] <= width <= WIDTH_RANGE_MM[1]:
        raise InputError("A figure's width must be from {} to {} mm.".format(*WIDTH_RANGE_MM))
    browser = Chromium.find_browser(skip_local=False)
    if browser and not (Path(browser).is_file() and os.access(browser, os.X_OK)):
        raise InputError(
            f"The browser {browser} is not an executable file. Set BROWSER_PATH to the full path "
            "of Chrome, Chromium or Edge, or unset it."
        )
    if not browser:
        raise InputError(
            "Writing a figure needs Chrome, Chromium or Edge, and none was found. Install one, "
            "run plotly_get_chrome, or name its program in BROWSER_PATH."
        )


def write_figure(result: Result, path: str | Path, width: float | None = None) -> None:
    """Write the figure that a result's page shows, in black on white, with 7 pt text.

    It needs Chrome, Chromium or Edge on this machine, and no network.

    Parameters
    ----------
    result : Result
        Simulated data are labelled in the figure.
    path : str or Path
        Ends in .pdf or .svg, for vectors, or in .png, for 600 dots an inch.
    width : float, optional
        In mm, from 60 to 300. By default 84, one column of a journal.
    """
    import kaleido
    from choreographer import errors

    check_figure_output(path, width)
    if (figure := result.figure()) is None:
        raise InputError("This result has no figure.")
    file_format, width = Path(path).suffix.lower()[1:], width or DEFAULT_WIDTH_MM
    printed = apply_print_style(figure.to_dict(), round(width * PIXELS_PER_MM), result.simulated)
    size = {side: printed["layout"][side] for side in ("width", "height")}
    dpi = PNG_DPI if file_format == "png" else 96  # CSS has 96 pixels an inch
    scale = dpi / 25.4 / PIXELS_PER_MM
    try:  # MathJax would come from the network, and would read a user's $ as a formula
        content = kaleido.calc_fig_sync(
            printed, opts={"format": file_format, "scale": scale, **size}, kopts={"mathjax": False}
        )
    except (
        errors.BrowserClosedError,
        errors.BrowserDepsError,
        errors.BrowserFailedError,
        errors.ChannelClosedError,
        errors.ChromeNotFoundError,
        TimeoutError,
    ) as error:
        cause = next(iter(error.args), "It did not answer.")
        raise InputError(
            f"The browser could not draw {Path(path).name}. {cause} If BROWSER_PATH is set, check "
            "that it names Chrome, Chromium or Edge."
        ) from error
    with write_atomically(path) as temporary_path:
        if file_format == "png":  # with its resolution, so that LaTeX gives it the same width
            from PIL import Image

            Image.open(io.BytesIO(content)).save(temporary_path, "PNG", dpi=(PNG_DPI, PNG_DPI))
        else:
            temporary_path.write_bytes(content)


def apply_print_style(figure: dict[str, Any], width: int, simulated: bool) -> dict[str, Any]:
    """Restyle a page's figure, as a dict, for a width in pixels. Long titles and labels wrap."""
    layout = figure["layout"]
    axes = {name: axis for name, axis in layout.items() if name.startswith(("xaxis", "yaxis"))}
    for trace in figure["data"]:
        trace["type"] = trace["type"].replace("scattergl", "scatter")  # WebGL would be rasterized
        if trace.get("name"):
            trace["name"] = _wrap_text(trace["name"], 0.6 * width)
    row_labels: list = []  # of a forest plot
    for name, axis in axes.items():
        if "ticktext" in axis:
            axis["ticktext"] = [_wrap_text(str(text), 0.42 * width) for text in axis["ticktext"]]
            row_labels += axis["ticktext"] if name[0] == "y" else []
    line_count = 1 + max((text.count("<br>") for text in row_labels), default=0)
    height = max(layout.get("height", 380) * 0.8, 170 + len(row_labels) * max(26, 17 * line_count))
    for name, axis in axes.items():
        low, high = axis.get("domain", (0, 1))
        length = height - 70 if name[0] == "y" else width - (0.45 * width if row_labels else 70)
        if text := axis.get("title", {}).get("text"):
            axis["title"]["text"] = _wrap_text(text, (high - low) * length)
    if simulated:
        titles = [
            axis["title"] for name, axis in axes.items() if name[0] == "x" and "title" in axis
        ]
        title = next((t for t in titles if t.get("text")), None) or layout.setdefault("title", {})
        title["text"] = "<br>".join(filter(None, [title.get("text"), SIMULATED_LABEL]))
    # A legend that is one line on the page may take a line for each entry here.
    legend_count = sum(bool(t.get("name")) and t.get("showlegend", True) for t in figure["data"])
    height += 19 * min(legend_count, 8) * (width < 700) + 20 * simulated
    x_titles = (str(axis.get("title", {}).get("text")) for n, axis in axes.items() if n[0] == "x")
    bottom = 52 + 19 * max((text.count("<br>") for text in x_titles), default=0)
    legend = {"font": {"size": 13}, "bgcolor": "rgba(0,0,0,0)"}
    layout["template"] = {"layout": {"xaxis": AXIS_STYLE, "yaxis": AXIS_STYLE, "legend": legend}}
    layout["margin"] = {"l": 10, "r": 12, "t": layout.get("margin", {}).get("t", 10), "b": bottom}
    layout |= {"width": width, "height": round(height), "font": FONT, "paper_bgcolor": "white"}
    return figure


def _wrap_text(text: str, pixels: float) -> str:
    max_characters = max(12, int(pixels / CHARACTER_WIDTH_PIXELS))
    lines = (
        textwrap.wrap(line, max_characters, break_long_words=False) for line in text.split("<br>")
    )
    return "<br>".join("<br>".join(line) for line in lines)
