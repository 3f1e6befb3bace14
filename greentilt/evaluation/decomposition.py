"""Where a saving comes from: greener items of the same category, or other categories."""

import numpy as np


def split_saving(before: np.ndarray, after: np.ndarray, kg: np.ndarray, categories: np.ndarray) -> dict[str, float]:
    """Split the relative change in kg between two exposures into two signed parts that add up to it.

    The kg shown is the sum over categories of exposure times mean footprint. Each factor's change is weighed by the
    average of the other, so neither is taken to happen first. A category that is shown on one side only is all mix.

    Args:
        before: (items,) how often each item is shown by the baseline.
        after: (items,) the same after the method.
        kg: (items,) the footprints.
        categories: (items,) a number per category. Items without one have -1, and each counts as its own category.

    Returns:
        `within`, from the change in the categories' mean footprints, and `mix`, from the change in their exposures.
    """
    groups = np.where(categories < 0, categories.max() + 1 + np.arange(len(categories)), categories)
    shown = np.array([np.bincount(groups, before), np.bincount(groups, after)])
    shown_kg = np.array([np.bincount(groups, before * kg), np.bincount(groups, after * kg)])
    kg_before, kg_after = shown_kg.sum(axis=1)
    if not kg_before > 0:
        return {"within": 0.0, "mix": 0.0}
    on_both_sides = (shown > 0).all(axis=0)
    mean_before, mean_after = shown_kg[:, on_both_sides] / shown[:, on_both_sides]
    within = shown[:, on_both_sides].mean(axis=0) @ (mean_after - mean_before)
    return {"within": float(within / kg_before), "mix": float((kg_after - kg_before - within) / kg_before)}
