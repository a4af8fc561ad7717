"""Coordinates, survey volumes, footprints, groups and patches of sky."""
