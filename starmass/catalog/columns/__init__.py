"""What a table's columns mean: roles, units, missing values and covariates."""
