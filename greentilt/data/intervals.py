"""The constants that intervals rest on.

`Z_80` and `Z_95` are half the width of a central normal interval, in standard deviations.

Two columns of a footprints table say how far its errors are shared. `ASSUMED_SHARING` holds their values for a catalog
without measurements:

- `type_share` is the part of an estimate's log variance that its whole product type has in common.
- `catalog_doubt` is the uncertainty that all estimates share, both about their level and about the contrast between
  light and heavy items. Its unit is each estimate's own standard deviation.
"""

from statistics import NormalDist

Z_80 = NormalDist().inv_cdf(0.9)  # for footprints
Z_95 = NormalDist().inv_cdf(0.975)  # for results

ASSUMED_SHARING = {"type_share": 0.5, "catalog_doubt": 0.4}
