"""Predictive distributions and intervals for a single outcome."""
