"""Where a saving comes from: greener items of the same category, or other categories."""

import numpy as np


def split_saving(before: np.ndarray, after: np.ndarray, kg: np.ndarray, categories: np.ndarray) -> dict[str, float]:
    """Two signed parts that add up to the relative change in kg between two exposures.

    The kg shown is the sum over categories of exposure times mean footprint. `within` is the change in the means,
    at the average of the two exposures; `mix` is the change in the exposures, at the average of the two means.
    So neither is taken to happen first. A category that is shown on one side only is all mix. Items without
    a category (-1) are not known to be alike, so each is one of its own.
    """
    groups = np.where(categories < 0, categories.max() + 1 + np.arange(len(categories)), categories)
    shown, shown_kg = (np.array([np.bincount(groups, side * weight) for side in (before, after)]) for weight in (1, kg))
    total = shown_kg[0].sum()
    if not total > 0:
        return {"within": 0.0, "mix": 0.0}
    both = (shown > 0).all(axis=0)
    old_mean, new_mean = shown_kg[:, both] / shown[:, both]
    within = shown[:, both].mean(axis=0) @ (new_mean - old_mean)
    return {"within": float(within / total), "mix": float((shown_kg[1].sum() - total - within) / total)}
