"""The exceptions of this package."""


class InferenceError(ValueError):
    """The requested estimate is undefined for these data or settings."""


class UnidentifiedError(InferenceError):
    """The query involves columns that are collinear among the rows with an outcome."""


class InfeasibleError(InferenceError):
    """No weights balance the query to within the requested γ."""


class ConvergenceError(InferenceError):
    """The program may have a solution, but the solver did not reach it."""
