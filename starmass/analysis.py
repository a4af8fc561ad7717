"""The `analysis` decorator, which declares an analysis and caches its results."""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from starmass.pipeline.source import hash_input_files
from starmass.registry import ANALYSIS_FUNCTIONS
from starmass.result import AnalysisSpec, Call, Result
from starmass.runtime.hashing import hash_file
from starmass.runtime.store import get_or_compute
from starmass.settings.model import STUDY_GROUPS, freeze_value


class ReportSection(NamedTuple):
    """An analysis's section of the report, which is included if `condition(study)` is true."""

    order: int
    title: str
    condition: Callable[[Any], object] = lambda study: True


@dataclass(frozen=True, eq=False)
class Analysis(AnalysisSpec):
    """An analysis that can be called. Results are cached by settings, options and input files."""

    section: ReportSection | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        arguments = inspect.Signature([*self.parameters.values()]).bind(*args, **kwargs).arguments
        subject = arguments.pop(self.input_kind or "", None)
        options = {
            name: frozen
            for name, value in arguments.items()
            if (frozen := freeze_value(value)) != self.parameters[name].default
        }
        settings, key = None, list[Any]([self.name])
        if self.input_kind == "study":
            subject = subject.restrict_settings(*self.setting_names)
            settings = subject.settings
            key += [subject.key, hash_input_files(settings)]
        elif self.input_kind:
            subject = settings = subject.only(*self.setting_names)
            key += [settings, hash_input_files(settings)]
        key += options.items()
        key += [hash_file(v) for k, v in options.items() if self.options[k].is_file_value(v)]
        inputs = [subject] if self.input_kind else []
        result = get_or_compute(key, lambda: self.compute(*inputs, **options)).value
        return replace(result, call=Call(self, settings, options))


def analysis[**P](
    name: str, *extra_settings: str, setting_names: Iterable[str] = STUDY_GROUPS, **fields: Any
) -> Callable[[Callable[P, Result]], Callable[P, Result]]:
    """Declare an `Analysis` that reads `setting_names` and `extra_settings`.

    Each parameter after the study or the settings is `Annotated` with its `Option`. The analysis
    also needs an entry in `starmass.registry`.
    """

    def declare_analysis(compute: Callable[P, Result]) -> Callable[P, Result]:
        declaration = Analysis(name, compute, (*setting_names, *extra_settings), **fields)
        function = functools.wraps(compute)(lambda *args, **kwargs: declaration(*args, **kwargs))
        vars(function)["analysis"] = declaration
        return function

    return declare_analysis


def get_declaration(function: Callable) -> Analysis:
    return vars(function)["analysis"]


def load_analysis(name: str) -> Analysis:
    """Import the analysis of the command `name`, and no other."""
    return get_declaration(getattr(importlib.import_module("starmass"), ANALYSIS_FUNCTIONS[name]))
