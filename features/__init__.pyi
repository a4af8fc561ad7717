from .design.feature_map import FeatureMap as FeatureMap
from .design.feature_map import FeatureSpec as FeatureSpec
from .design.paper import paper_design as paper_design
from .errors import FeatureError as FeatureError
from .geometry.patches import sky_patches as sky_patches
