"""Settings with most fields changed, for round-trip tests."""

from starmass.settings.model import Settings

FULL_SETTINGS = Settings(
    catalog="paper",
    demo_slope=-0.02,
    roles=(("id", "a=b"), ("mass", "M*")),
    mass_scale="log10",
    distances="traced",
    bandwidth=1.5,
    slice_width=0.01,
    z_range=(0.4, 0.41),
    cuts=(("u:g", -float("inf"), 2.5), ("r", 17.0, 20.0)),
    lasso=((-10.0, 0.0), (10.0, 0.0), (0.0, 5.5)),
    covariates=("it's, odd", "$(r)"),
    degree=2,
    knots=0,
    prune=0.9,
    learners=("nb", "lr"),
    rules=("min-cv",),
    comparators=(),
    gamma=0.1,
    level=0.9,
    seed=7,
    galaxy="0012345678901234567890",
    kind="direct",
)
