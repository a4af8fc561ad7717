"""ASCII transliteration, for FITS headers and consoles without Unicode."""

import codecs
import sys
import unicodedata
from typing import Any

SYMBOLS = {"−": "-", "–": "-", "—": "--", "☉": "sun", "≤": "<=", "≥": ">=", "≈": "~", "±": "+/-"}
SYMBOLS |= {"×": "x", "°": "deg", "→": "->", "√": "sqrt", "“": '"', "”": '"', "’": "'", "∞": "inf"}


def to_ascii(text: str) -> str:
    """Transliterate `text`, so that −2 M☉ becomes -2 Msun, γ gamma and ö o."""
    letters = unicodedata.normalize("NFKD", text.replace("²", "^2").replace("³", "^3"))
    return "".join(
        c if c.isascii() else _transliterate_character(c)
        for c in letters
        if not unicodedata.combining(c)
    )


def _transliterate_character(character: str) -> str:
    name = unicodedata.name(character, "")
    greek = name.split()[-1].lower().replace("lamda", "lambda") if "GREEK" in name else "?"
    return SYMBOLS.get(character, greek.title() if character.isupper() else greek)


def _handle_encode_error(error: Any) -> tuple[str, int]:
    return to_ascii(error.object[error.start : error.end]), error.end


def enable_console_transliteration() -> None:
    """Make the standard streams transliterate characters that they cannot encode."""
    codecs.register_error("transliterate", _handle_encode_error)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure") and not stream.encoding.lower().startswith("utf"):
            stream.reconfigure(errors="transliterate")
