"""Matrices, moments and subspaces that the solvers share."""
