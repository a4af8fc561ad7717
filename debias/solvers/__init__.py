"""Lasso paths, the scaled Lasso, logistic regression and the primal program."""
