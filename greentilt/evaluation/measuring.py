"""Which items to measure next."""

import numpy as np
import pandas as pd

from greentilt.evaluation.footprint_errors import FootprintErrorModel

NEGLIGIBLE = 1e-9  # a smaller share of the variance is not worth a measurement


def worth_measuring(before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, count: int) -> pd.DataFrame:
    """Greedily pick the items whose measurement would narrow the saving's interval most.

    The saving is taken as linear in the log errors, so its variance does not depend on what a measurement finds.
    A measurement removes the item's error. It is also a reading of its type's error, with the item's own as noise.
    What it tells about the whole catalog is not counted.

    Args:
        before: (items,) how often each item is shown by the baseline.
        after: (items,) the same after the method.
        footprints: A footprints table, in the same order.
        count: The most items to pick.

    Returns:
        Their rows of `footprints`, best first. The column `narrowing` is the share by which the footprints' part of the
        interval shrinks once that row and all above it are measured.
    """
    errors = FootprintErrorModel.of(footprints)
    kg_before = before @ errors.kg
    if not kg_before > 0:
        return footprints[:0].assign(narrowing=np.empty(0))
    slopes = errors.kg * (after - before * (after @ errors.kg / kg_before)) / kg_before  # of the change, by each log kg
    own_variances, type_terms = (slopes * errors.own_sd) ** 2, slopes * errors.type_sd
    common_terms = slopes * errors.common_sd
    information = np.divide(errors.type_sd, errors.own_sd, out=np.zeros(len(slopes)), where=errors.own_sd > 0) ** 2
    type_sums, common_sums = errors.sum_by_type(type_terms), common_terms.sum(axis=1)
    precisions = np.ones(len(type_sums))
    variance = own_variances.sum() + type_sums @ type_sums + common_sums @ common_sums
    fixed_gains = own_variances - (common_terms**2).sum(axis=0)  # the part that no other measurement changes
    removed: dict[int, float] = {}  # the variance that each picked item removes
    while len(removed) < count:
        type_sum, precision = type_sums[errors.types], precisions[errors.types]
        type_variance_left = (type_sum - type_terms) ** 2 / (precision + information)
        gains = fixed_gains + type_sum**2 / precision - type_variance_left + 2 * common_sums @ common_terms
        gains[list(removed)] = 0
        best = int(gains.argmax())
        if not gains[best] > NEGLIGIBLE * variance:
            break
        removed[best] = gains[best]
        type_sums[errors.types[best]] -= type_terms[best]
        precisions[errors.types[best]] += information[best]
        common_sums -= common_terms[:, best]
    share_left = np.maximum(1 - np.cumsum(list(removed.values())) / variance, 0)
    return footprints.iloc[list(removed)].assign(narrowing=1 - np.sqrt(share_left))
