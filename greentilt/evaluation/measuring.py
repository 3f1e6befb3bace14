"""Which items to measure next."""

import numpy as np
import pandas as pd

from greentilt.evaluation.footprint_errors import FootprintErrorModel

NEGLIGIBLE = 1e-9  # of the variance


def worth_measuring(before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, count: int) -> pd.DataFrame:
    """Up to `count` rows of `footprints`, each the one whose measurement narrows the interval most after those above.

    `narrowing` is the share by which the footprints' part of the interval shrinks once the row and all above it are
    measured. The change is taken as linear in the log errors, so its variance does not depend on what is found.
    A measurement removes the item's error, and is a reading of its type's with the item's own part as noise. What
    it adds to the knowledge of the whole catalog is not counted.
    """
    doubt = FootprintErrorModel.of(footprints)
    if not before @ doubt.kg > 0:
        return footprints[:0].assign(narrowing=np.empty(0))
    leverage = doubt.leverage(before, after)
    alone, typed, common = (leverage * doubt.own) ** 2, leverage * doubt.typed, leverage * doubt.common
    information = np.divide(doubt.typed, doubt.own, out=np.zeros(len(alone)), where=doubt.own > 0) ** 2
    type_sums, common_sums = doubt.by_type(typed), common.sum(axis=1)
    precisions = np.ones(len(type_sums))
    variance = alone.sum() + type_sums @ type_sums + common_sums @ common_sums
    alone -= (common**2).sum(axis=0)  # the part of the gain in the common errors that no other measurement changes
    chosen: list[int] = []
    removed: list[float] = []
    while len(chosen) < count:
        now, precision = type_sums[doubt.types], precisions[doubt.types]
        gains = alone + now**2 / precision - (now - typed) ** 2 / (precision + information) + 2 * common_sums @ common
        gains[chosen] = 0
        best = int(gains.argmax())
        if not gains[best] > NEGLIGIBLE * variance:
            break
        chosen.append(best)
        removed.append(gains[best])
        type_sums[doubt.types[best]] -= typed[best]
        precisions[doubt.types[best]] += information[best]
        common_sums -= common[:, best]
    left = np.maximum(1 - np.cumsum(removed) / variance, 0)
    return footprints.iloc[chosen].assign(narrowing=1 - np.sqrt(left))
