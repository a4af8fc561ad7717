"""The base class of every public estimator."""

import inspect
from typing import Any, ClassVar

from sklearn import exceptions
from sklearn.base import BaseEstimator

from debias.errors import InferenceError


class NotFittedError(InferenceError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


class CheckedEstimator(BaseEstimator):
    """Raises NotFittedError when one of `_FITTED_ATTRIBUTES` is read before `fit` has set it."""

    _FITTED_ATTRIBUTES: ClassVar[tuple[str, ...]]
    __dir__ = object.__dir__  # scikit-learn's evaluates every property, which would fit models

    def __sklearn_is_fitted__(self) -> bool:
        return vars(self).keys() >= set(self._FITTED_ATTRIBUTES)

    def __getattr__(self, name: str) -> Any:
        if name not in self._FITTED_ATTRIBUTES:
            return object.__getattribute__(self, name)
        parameters = inspect.signature(self.fit).parameters.values()
        required = ", ".join(each.name for each in parameters if each.default is each.empty)
        raise NotFittedError(
            f"This {type(self).__name__} is not fitted; call fit({required}) first."
        )
