"""Formatting of lists for messages."""

from collections.abc import Iterable


def format_truncated_list(names: Iterable[str], limit: int = 6) -> str:
    """Join the first `limit` names with commas, and append the count of the others."""
    names = list(names)
    suffix = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + suffix
