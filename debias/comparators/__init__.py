"""The four methods that Zhang, Giessing & Chen compare with. They use only rows with an outcome."""

from debias.comparators.estimator import COMPARATORS, DATA_MODES, Comparator
