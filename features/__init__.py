"""From a table of galaxies to a design matrix. The cosmic web is in `features.web`."""

import lazy_loader

# The names are declared in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
