"""The cosmic web: filaments, knots and modes, and distances to them."""

from features.web.cosmic_web import CosmicWeb
from features.web.disperse import from_disperse, is_disperse
from features.web.geometry import choose_geometry
from features.web.skeleton import Skeleton
from features.web.sliced_web import SlicedWeb
from features.web.spatial_web import SpatialWeb
from features.web.tables import from_table
from features.web.tracing import trace
from features.web.tracing3d import trace_3d, trace_box

__all__ = [
    "CosmicWeb",
    "Skeleton",
    "SlicedWeb",
    "SpatialWeb",
    "choose_geometry",
    "from_disperse",
    "from_table",
    "is_disperse",
    "trace",
    "trace_3d",
    "trace_box",
]
