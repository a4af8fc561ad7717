"""The exceptions whose messages are shown to users."""

from debias import InferenceError
from features import FeatureError


class InputError(ValueError):
    """Bad input, with a message that names the cause and, where there is one, the fix."""


class MissingMassError(InputError):
    """A job needs stellar masses, and the catalogue has none."""


USER_ERRORS = (InputError, InferenceError, FeatureError)


def get_user_message(error: BaseException) -> str | None:
    """Return the message to show for `error`, or None if it indicates a bug."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, USER_ERRORS) else None
