"""One test user's list at many settings, for the report's slider. The user is not named."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.stored_candidates import read_heldout, user_shards
from greentilt.evaluation.effects import PairedLists, typical_query
from greentilt.jobs.stages.lists import Comparison
from greentilt.store.summary import Example, ExampleItem, ExampleStep

MOST_STEPS = 60
LONGEST_LIST = 30
LONGEST_TEXT = 200


def example(comparison: Comparison, lists: PairedLists, items: pd.DataFrame, settings: np.ndarray) -> Example:
    """The list of a query with a typical saving, from the baseline up.

    Args:
        comparison: The decision's policy, with its candidates.
        lists: What `comparison.lists` returns.
        items: The id, title and category of each of the run's items.
        settings: The ascending settings that were swept.
    """
    policy, impacts = comparison.policy, comparison.impacts
    query = np.array([typical_query(lists, impacts.measures[impacts.objective])])
    steps = {0.0: lists.before.take(query).items, policy.setting or 0.0: lists.after.take(query).items}
    if policy.reranker is not None:
        shard = next(each for each in user_shards(comparison.candidates.facts.users) if lists.users[query[0]] in each)
        heldout = read_heldout(comparison.candidates.folder, "test", shard)
        candidates = heldout.candidates.take(query - np.searchsorted(lists.users, shard.start))
        for setting in np.unique(settings[np.linspace(0, len(settings) - 1, MOST_STEPS).round().astype(int)]).tolist():
            steps[setting] = replace(policy, setting=setting).lists(candidates, impacts, comparison.k).ranked.items
    steps = {setting: steps[setting][:LONGEST_LIST] for setting in sorted(steps)}
    shown, bought = np.unique(np.concatenate(list(steps.values()))), lists.targets.take(query).items

    def describe(item: int) -> ExampleItem:
        texts = {name: items[name].iloc[item][:LONGEST_TEXT] for name in ("item_id", "title", "category")}
        measures = {name: values[item] for name, values in impacts.measures.items() if np.isfinite(values[item])}
        return ExampleItem(**texts, **measures, held_out=item in bought)

    return Example(
        items=[describe(item) for item in shown],
        steps=[ExampleStep(setting=at, list=np.searchsorted(shown, listed).tolist()) for at, listed in steps.items()],
    )
