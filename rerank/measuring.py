"""Which items to measure next."""

import numpy as np
import pandas as pd

from rerank.doubt import Doubt

NEGLIGIBLE = 1e-9  # of the variance


def worth_measuring(before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, count: int) -> pd.DataFrame:
    """Up to `count` rows of `footprints`, each the one whose measurement narrows the interval most after those above.

    `narrowing` is the share by which the footprints' part of the interval shrinks once the row and all above it are
    measured. The change is taken as linear in the log errors, so its variance does not depend on what is found.
    A measurement removes the item's error, and is a reading of its type's with the item's own part as noise.
    """
    doubt = Doubt.of(footprints)
    if not before @ doubt.kg > 0:
        return footprints[:0].assign(narrowing=np.empty(0))
    leverage = doubt.leverage(before, after)
    through_type, alone = leverage * doubt.shared, (leverage * doubt.own) ** 2
    information = np.divide(doubt.shared, doubt.own, out=np.zeros(len(alone)), where=doubt.own > 0) ** 2
    type_leverage = doubt.by_type(through_type)
    type_precision = np.ones(len(type_leverage))
    variance = type_leverage @ type_leverage + alone.sum()

    def gain_of(rows: np.ndarray) -> np.ndarray:
        now, precision = type_leverage[doubt.types[rows]], type_precision[doubt.types[rows]]
        return alone[rows] + now**2 / precision - (now - through_type[rows]) ** 2 / (precision + information[rows])

    gains = gain_of(np.arange(len(alone)))
    chosen: list[int] = []
    removed: list[float] = []
    while len(chosen) < count and gains.max() > NEGLIGIBLE * variance:
        best = int(gains.argmax())
        chosen.append(best)
        removed.append(gains[best])
        type_leverage[doubt.types[best]] -= through_type[best]
        type_precision[doubt.types[best]] += information[best]
        siblings = np.flatnonzero(doubt.types == doubt.types[best])
        gains[siblings] = gain_of(siblings)
        gains[chosen] = 0
    left = np.maximum(1 - np.cumsum(removed) / variance, 0)
    return footprints.iloc[chosen].assign(narrowing=1 - np.sqrt(left))
