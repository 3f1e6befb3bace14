"""The back-test: re-rank as if the measured footprints were unknown, then compare the claim with them."""

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.footprints import OWN, with_median
from greentilt.data.indicators import KG
from greentilt.data.tables.read import Table
from greentilt.evaluation.uncertainty import change_interval
from greentilt.jobs.stages.footprints import estimated_with_hidden, hides_folds
from greentilt.pcf import catalog
from greentilt.store.cache import StageCache

WORTH_TESTING = 0.05  # the share of items to be estimated, below which a back-test is not made unasked


def wants_back_test(items: Table, config: Config) -> bool:
    """Unasked, only where the estimator starts anyway, and can make the hidden estimates in the same go."""
    if not config.methods or KG not in config.indicators:
        return False
    if config.backtest is not None:
        return config.backtest
    return hides_folds(config) and catalog.needs_estimate(items.frame).mean() >= WORTH_TESTING


def hidden_footprints(store: StageCache, items: Table, reference: Table | None, config: Config) -> pd.DataFrame | None:
    """The catalog's footprints, with measured ones replaced by estimates that never saw them; None for too few.

    `calibrated` hides them all, a fold at a time, and has done so already in `catalog_footprints(back_test=True)`.
    """
    folds = catalog.hiding_folds(items.frame)
    if (folds == catalog.NO_FOLD).all():
        return None
    return with_median(estimated_with_hidden(store, items, reference, folds, config))


def back_test(
    before: np.ndarray, after: np.ndarray, hidden: pd.DataFrame, truth: pd.DataFrame, sampling_error: float, seed: int
) -> dict:
    """The claimed and the true change in the mean kg of a shown item, among the items that were hidden.

    The exposures come from re-ranking on `hidden`, and both tables are in their order. Only the hidden items have a
    truth, so both changes leave the others out. They are None if either side shows no hidden item.
    """
    known = (truth["source"] == OWN).to_numpy() & (hidden["source"] != OWN).to_numpy()
    share = float(before @ known / (before.sum() or 1))
    facts: dict = {"hidden": int(known.sum()), "measured_share": share}
    if not (share and after @ known):
        return facts | dict.fromkeys(("claimed", "low", "high", "true"))
    before, after = (side * known / (side @ known) for side in (before, after))
    claimed, true = (float(after @ kg / (before @ kg) - 1) for kg in (hidden["kg_expected"], truth["kg_expected"]))
    low, high = change_interval(before, after, hidden, float(np.nan_to_num(sampling_error)), seed)
    return facts | {"claimed": claimed, "low": low, "high": high, "true": true}
