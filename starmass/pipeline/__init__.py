"""The stages from settings to a fit: source → web → sample → design → fit."""
