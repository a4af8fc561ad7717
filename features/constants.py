"""Physical constants, in a module that is fast to import."""

SPEED_OF_LIGHT = 299_792.458  # km/s
