import re

import numpy as np
import pandas as pd

from features.web import from_table
from starmass.figures.web import plot_web_map


def plot_filament(ra):
    """Return the map's traces by name, and the length in RA of each drawn segment."""
    points = pd.DataFrame({"ra": ra % 360, "dec": 0.0, "knot": ra == 0})
    galaxies = points.assign(dec=1.0, dist_filament=np.where(ra == 1, np.nan, 5.0))
    figure = plot_web_map(galaxies, from_table(points).slices[0], galaxies["dist_filament"])
    endpoints = np.array(
        re.findall(r"M(.+?),.+?L(.+?),", figure.layout.shapes[0].path), dtype=float
    )
    return {trace.name: trace for trace in figure.data}, np.abs(np.diff(endpoints))


def test_plot_web_map_keeps_filament_across_ra_zero():
    traces, lengths = plot_filament(np.arange(-5, 5.1, 0.5))
    assert lengths.sum() == 10
    assert traces["Knots"].x.tolist() == [0]
    assert traces["No value"].x.tolist() == [1]
    assert traces["Galaxies"].marker.color.tolist() == [5] * 20


def test_plot_web_map_drops_segments_across_map_edge():
    assert plot_filament(np.arange(0, 360, 0.5))[1].max() == 0.5
