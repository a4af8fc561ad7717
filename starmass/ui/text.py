"""Markdown escaping for user-supplied text, and the badge for simulated results."""

import re

SIMULATED_BADGE = ":orange-badge[:material/science: Simulated data]"

# Text that Markdown turns into a link, an emoji or an icon, even when it is escaped.
AUTOLINK_PATTERN = re.compile(r"://|\bwww\.|\S@\S|:[\w+/-]+[:\[{]", re.IGNORECASE)
FLAG_HINT_PATTERN = re.compile(r" \(--[a-z][^()]*\)")
LEADING_FLAG_PATTERN = re.compile(r"^--([a-z][a-z-]*)")


def format_message(message: object) -> str:
    """Escape a message shared with the CLI, and remove its hints about command-line flags."""
    text = FLAG_HINT_PATTERN.sub("", str(message))
    return escape_markdown(
        LEADING_FLAG_PATTERN.sub(lambda m: f"“{m[1].replace('-', ' ').capitalize()}”", text)
    )


def escape_markdown(text: object) -> str:
    """Escape a user's text, so that Markdown shows it as typed and it can be copied."""
    return " ".join(map(_escape_word, str(text).split()))


def _escape_word(word: str) -> str:
    if not AUTOLINK_PATTERN.search(word):
        return re.sub(r"([\\`*_{}\[\]<>#|~$&!])", r"\\\1", word)
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}"
