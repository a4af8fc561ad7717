"""The errors that this package raises for bad input."""


class FeatureError(ValueError):
    """Input that no features can be built from, with a message that names the cause."""


class TooSparseError(FeatureError):
    """Too few positions to trace filaments on."""
