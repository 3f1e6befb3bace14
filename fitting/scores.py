"""How well estimates agree with the labels of a shop."""

import numpy as np
import pandas as pd

from greentilt.pcf.benchmark import score

FAR_FACTOR = 5


def shop_scores(items: pd.DataFrame, estimates: pd.DataFrame) -> dict[str, float]:
    """On the labelled items that were not picked for being heavy or unusual. Both tables have the same rows."""
    is_scored = items["picked"].isin(["random", "published"]).to_numpy()
    items, estimates = items[is_scored], estimates[is_scored]
    true, kg = items["label_kg_co2e"].to_numpy(), estimates["kg_co2e"].to_numpy()
    scores = score(true, estimates)
    return {name: scores[name] for name in ("n", "spearman", "median_factor", "coverage")} | {
        "far_off": float(np.mean(abs(np.log(kg / true)) > np.log(FAR_FACTOR))),
        "same_type": float(np.mean(estimates["product_type"].to_numpy() == items["label_type"].to_numpy())),
    }


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean scores of each `group` of shops."""
    groups = scores.groupby("group")
    return groups.mean().assign(n=groups["n"].sum()).round(3)
