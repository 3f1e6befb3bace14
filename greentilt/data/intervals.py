"""What intervals rest on. A Z is half the width of a central normal interval, in standard deviations."""

from statistics import NormalDist

Z_80 = NormalDist().inv_cdf(0.9)  # footprints
Z_95 = NormalDist().inv_cdf(0.975)  # results

# Two columns of a footprints table say how far its errors are shared. These hold until measurements tell better.
ASSUMED_SHARING = {
    "type_share": 0.5,  # the part of an estimate's log variance that its whole product type has in common
    "catalog_doubt": 0.4,  # of the level and of the contrast of all estimates, in units of each one's deviation
}
