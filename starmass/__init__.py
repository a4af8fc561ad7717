"""Stellar masses and the filament test for galaxy surveys.

Each name loads on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "errors": ("InputError",),
    "settings": ("Settings",),
    "saved": ("read_settings",),
    "catalog": ("load_catalog", "write_table"),
    "study": ("open_catalog", "open_sample", "open_study", "estimate_mass", "estimate_slope"),
    "study.predict": ("predict_masses",),
    "study.whatif": ("estimate_what_if",),
    "study.scenarios": ("compare_scenarios",),
    "study.curve": ("binned_curve",),
    "study.sensitivity": ("slope_sensitivity",),
    "study.variations": ("slope_variations",),
    "study.covariates": ("covariate_slopes",),
    "study.power": ("slope_power",),
    "study.groups": ("compare_groups",),
    "study.scan": ("scan_redshifts",),
    "study.inside": ("diagnose",),
    "study.paper": ("reproduce",),
    "lessons": ("lesson",),
    "export.report": ("write_report",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'starmass' has no attribute {name!r}")
    return getattr(importlib.import_module(f"starmass.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
