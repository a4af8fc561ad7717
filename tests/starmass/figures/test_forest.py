import pandas as pd
import pytest

from starmass import Settings, estimate_mass, estimate_slope, open_study
from starmass.analysis import get_declaration
from starmass.figures.forest import plot_forest
from starmass.runtime.progress import use_progress_listener


@pytest.mark.parametrize("analysis", [estimate_mass, estimate_slope])
def test_forest_figures_plot_partial_results(analysis):
    figures, plot = [], get_declaration(analysis).figure
    with use_progress_listener(
        lambda done, total, build_partial: figures.append(plot(build_partial()))
    ):
        analysis(open_study(Settings(knots=0, rules=["1se", "min-cv"], comparators=(), seed=41)))
    point_counts = [
        sum(len(trace.x) for trace in figure.data if trace.mode == "markers") for figure in figures
    ]
    assert point_counts[1] == point_counts[0] + 1 > 1


def test_plot_forest_draws_each_interval_on_line_of_its_label():
    table = pd.DataFrame({"estimate": [1, 2, 3], "lower": [0, 1.5, 1], "upper": [4, 3, 3.5]})
    figure = plot_forest(table, "dex", labels=["a", "a", "b"], series=["x", "y", "x"])
    first, second = figure.data
    assert figure.layout.yaxis.ticktext == ("a", "b")
    assert (first.x - first.error_x.arrayminus).tolist() == [0, 1]
    assert (first.x + first.error_x.array).tolist() == [4, 3.5]
    assert first.y[0] < 0 < second.y[0] < 0.5 < first.y[1] == 1
