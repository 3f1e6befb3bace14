"""Half the width of a normal distribution's central interval, in standard deviations."""

from statistics import NormalDist

Z_80 = NormalDist().inv_cdf(0.9)  # footprints
Z_95 = NormalDist().inv_cdf(0.975)  # results
