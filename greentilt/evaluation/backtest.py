"""The back-test: re-rank as if the measured footprints were unknown, then compare the claim with them."""

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN
from greentilt.evaluation.uncertainty import change_interval
from greentilt.store.summary import BackTest


def back_test(
    before: np.ndarray, after: np.ndarray, hidden: pd.DataFrame, truth: pd.DataFrame, sampling_error: float, seed: int
) -> BackTest:
    """The claimed and the true change in the mean kg of a shown item. Only the hidden items count in either.

    Args:
        before: Each item's exposure in the baseline's lists.
        after: Its exposure after re-ranking on `hidden`.
        hidden: The items' footprints, with estimates in place of measurements.
        truth: Their footprints with the measurements.
        sampling_error: The standard error of the change, over users.
        seed: Of the interval's draws.
    """
    tested = (truth["source"] == OWN).to_numpy() & (hidden["source"] != OWN).to_numpy()
    share = float(before @ tested / (before.sum() or 1))
    claimed = low = high = true = None
    if share and after @ tested:
        before, after = (side * tested / (side @ tested) for side in (before, after))
        claimed, true = (float(after @ kg / (before @ kg) - 1) for kg in (hidden["kg_expected"], truth["kg_expected"]))
        low, high = change_interval(before, after, hidden, float(np.nan_to_num(sampling_error)), seed)
    return BackTest(hidden=int(tested.sum()), measured_share=share, claimed=claimed, low=low, high=high, true=true)
