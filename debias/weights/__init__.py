"""The pilot fit, propensities, the debiasing program and exact balance."""
