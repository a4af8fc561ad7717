"""Augmented inverse-probability weighting."""
