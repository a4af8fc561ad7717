"""Monte Carlo studies: draw data with a known truth, and measure each method's coverage."""

from starmass.simulation.designs import Design
from starmass.simulation.engine import simulate, stream_runs, tabulate_runs
from starmass.simulation.methods import Method, methods_of
from starmass.simulation.planted import Planted
from starmass.simulation.summary import summarize
