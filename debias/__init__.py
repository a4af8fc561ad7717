"""Debiased inference for linear models with many columns and missing outcomes."""

import lazy_loader

# The names are declared in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
