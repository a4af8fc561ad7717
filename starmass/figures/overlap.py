"""The unmeasured galaxies among the measured ones, under each answer's sources."""

from plotly.graph_objects import Figure

from starmass.figures import theme
from starmass.figures.forest import combine_panels
from starmass.result import Result

STATUS_LABELS = {
    "measured": "Measured",
    "interpolated": "Unmeasured, interpolated",
    "extrapolated": "Unmeasured, extrapolated",
}
STATUS_STYLES = ((theme.GREY, "circle"), (theme.BLUE, "diamond"), (theme.ORANGE, "x"))
MAX_POINTS, MIN_STATUS_POINTS = 3000, 150


def plot_overlap(result: Result) -> Figure:
    """Draw the galaxies by status, and the fraction of each answer that each status carries."""
    x_title, y_title = map(theme.escape_plotly_text, (result.x_label, result.y_label))
    points, bars = theme.create_figure(x_title, y_title), theme.create_figure("Share of the answer")
    galaxies, table = result.galaxies, result.table
    answers = [theme.escape_plotly_text(name[0].upper() + name[1:]) for name in table["answer"]]
    for (status, label), (colour, symbol) in zip(STATUS_LABELS.items(), STATUS_STYLES, strict=True):
        rows = galaxies[galaxies["status"] == status]
        count = max(MIN_STATUS_POINTS, MAX_POINTS * len(rows) // len(galaxies))
        rows = rows.sample(min(count, len(rows)), random_state=0)
        marker = {"color": colour, "symbol": symbol, "size": 4.5, "opacity": 0.6}
        points.add_scatter(
            x=rows["x"], y=rows["y"], mode="markers", marker=marker, name=label, showlegend=False
        )
        text = [f"{value:.0%}" if value >= 0.05 else "" for value in table[status]]
        style = {"orientation": "h", "marker_color": colour, "textposition": "inside"}
        bars.add_bar(x=table[status], y=answers, text=text, name=label, **style)
    figure = combine_panels(
        [points, bars],
        560,
        yaxis={"domain": [0, 0.64]},
        yaxis2={"domain": [0.8, 1], "autorange": "reversed"},
        xaxis2={"range": [0, 1], "tickformat": ".0%"},
    )
    return figure.update_layout(barmode="stack")
