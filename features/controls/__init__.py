"""The columns that a slope holds fixed."""
