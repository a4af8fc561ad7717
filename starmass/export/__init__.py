"""Export of results: tables, figures, the report, and the commands that reproduce them."""
