"""One test user's list at many settings, for the report's slider. The user is not named."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.indicators import Impacts
from greentilt.evaluation.decision import Curve
from greentilt.evaluation.effects import Paired, typical_query
from greentilt.jobs.stages.candidates import read_heldout

MOST_STEPS = 60
LONGEST_LIST = 30
LONGEST_TEXT = 200


def example(curve: Curve, lists: Paired, items: pd.DataFrame, impacts: Impacts, k: int) -> dict[str, Any]:
    """`steps` run from the untouched list up. Each has a setting and its list, as positions in `items`."""
    query = np.array([typical_query(lists, impacts.cost)])
    steps = {0.0: lists.before.take(query).items, curve.setting or 0.0: lists.after.take(query).items}
    if curve.policy.rule is not None:
        users = next(shard for shard in curve.ranked.shards if lists.users[query[0]] in shard)
        heldout = read_heldout(curve.ranked.candidates.folder, "test", users)
        candidates = heldout.candidates.take(query - np.searchsorted(lists.users, users.start))
        grid = curve.points["setting"].unique()
        for setting in grid[np.linspace(0, len(grid) - 1, MOST_STEPS).round().astype(int)].tolist():
            steps[setting] = replace(curve.policy, setting=setting).lists(candidates, impacts, k).ranked.items
    steps = {setting: steps[setting][:LONGEST_LIST] for setting in sorted(steps)}
    shown, bought = np.unique(np.concatenate(list(steps.values()))), lists.targets.take(query).items
    return {
        "items": [
            {name: items[name].iloc[item][:LONGEST_TEXT] for name in ("item_id", "title", "category")}
            | {name: float(values[item]) for name, values in impacts.measures.items() if np.isfinite(values[item])}
            | {"held_out": bool(item in bought)}
            for item in shown
        ],
        "steps": [{"setting": at, "list": np.searchsorted(shown, listed).tolist()} for at, listed in steps.items()],
    }
