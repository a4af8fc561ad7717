"""The trend's specification, the choice of estimator, and the mass model."""
