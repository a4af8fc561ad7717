"""Messages attached to a result."""

from typing import Literal, Self

Severity = Literal["info", "warning"]


class Note(str):
    """A sentence for the reader, with a code and a severity for programs.

    A note is a string, and compares, hashes and prints as its text.

    Parameters
    ----------
    text : str
        The sentence. Its wording may change between releases.
    code : str
        A stable name for the kind of note, such as ``"widened"``.
    severity : {"info", "warning"}
        A warning changes how the result should be interpreted.
    """

    code: str
    severity: Severity

    def __new__(cls, text: str, code: str, severity: Severity = "info") -> Self:
        if severity not in ("info", "warning"):
            raise ValueError(f"severity must be 'info' or 'warning', not {severity!r}.")
        note = super().__new__(cls, text)
        note.code, note.severity = code, severity
        return note

    def __reduce__(self) -> tuple[type, tuple[str, str, Severity]]:
        return type(self), (str(self), self.code, self.severity)
