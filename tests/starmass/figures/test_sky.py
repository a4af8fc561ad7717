import numpy as np
import pandas as pd

from starmass.figures.sky import MAX_PLOTTED_POINTS, plot_sky_map, wrap_ra_to_axis


def make_sky_table(ra):
    mass = np.where(np.arange(len(ra)) % 4, 11.0, np.nan)
    return pd.DataFrame({"id": "<b>", "ra": ra, "dec": 0.0, "log_mass": mass})


def test_plot_sky_map_wraps_field_across_ra_zero_and_reverses_axis():
    figure = plot_sky_map(make_sky_table(np.linspace(-10, 10, 40) % 360))
    assert figure.layout.xaxis.autorange == "reversed"
    assert wrap_ra_to_axis(figure, [350, 10]).tolist() == [-10, 10]
    assert figure.layout.xaxis.labelalias["−10"] == "350"
    assert [len(trace.x) for trace in figure.data] == [30, 10]
    assert figure.data[0].text[0] == "&lt;b&gt;"


def test_plot_sky_map_subsamples_large_catalog_and_labels_legend():
    figure = plot_sky_map(make_sky_table(np.linspace(0, 360, 200_000, endpoint=False)))
    assert sum(len(trace.x) for trace in figure.data) == MAX_PLOTTED_POINTS
    assert "of 200,000" in figure.layout.legend.title.text
