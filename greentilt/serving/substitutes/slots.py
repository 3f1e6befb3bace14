"""Like for like: each slot of a list is open only to its item and that item's substitutes."""

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged, offsets_of, pair_codes
from greentilt.rerank.rules.business_rules import BusinessRules
from greentilt.rerank.rules.greedy import EMPTY


def open_to_substitutes(
    candidates: Candidates, substitutes: Ragged, impacts: Impacts, rules: BusinessRules, k: int, barred: Ragged | None
) -> Candidates:
    """`with_substitutes` for the lists of `k` that the rules give these candidates, and the substitutes they allow."""
    ranked, places = candidates.ranked, np.arange(k)
    if rules.shape_lists:
        slots = rules.slots(candidates, len(impacts.item_ids), k).baseline
    else:
        slots = np.where(places < ranked.lengths[:, None], ranked.offsets[:-1, None] + places, EMPTY)
    if rules.allowed is not None:
        substitutes = substitutes.where(rules.allowed[substitutes.items])
    return with_substitutes(candidates, slots, substitutes, (impacts.substitutes or impacts).cost, barred)


def with_substitutes(
    candidates: Candidates, slots: np.ndarray, substitutes: Ragged, cost: np.ndarray, barred: Ragged | None
) -> Candidates:
    """The candidates with a group for each slot, and with the slots' substitutes that the pool lacks.

    Those come last, with the pool's lowest score. An item can fill only one slot, so a substitute of several goes to
    one where it is greener, and then to the one that it is closest to.

    Args:
        candidates: Each query's pool.
        slots: (queries, slots) the index among the candidates of each item of the baseline's list, or `EMPTY`.
        substitutes: Each item's substitutes that may be shown, the closest first.
        cost: (items,) what the re-ranker lowers.
        barred: For each query, the items that must not be added.
    """
    ranked, shown = candidates.ranked, slots[slots != EMPTY]
    queries, pairs, groups = ranked.rows, ranked.pairs, np.full(len(ranked.items), -1, np.int32)
    movable = shown[~candidates.is_pinned[shown]]
    groups[movable] = ranked.positions[movable]

    offers = substitutes.take(ranked.items[movable])
    slot = movable[offers.rows]
    offered = pair_codes(queries[slot], offers.items)
    order = np.lexsort((-slot, offers.positions, cost[offers.items] >= cost[ranked.items[slot]], offered))
    order = order[np.diff(offered[order], prepend=-1) != 0]
    order = np.sort(order[~np.isin(offered[order], pairs[shown])])
    slot, offered, items = slot[order], offered[order], offers.items[order]

    entries = pd.Index(pairs).get_indexer(pd.Index(offered))
    groups[entries[entries >= 0]] = groups[slot[entries >= 0]]
    # A list that is short would take in a new candidate at once, and the baseline would no longer be the scorer's.
    is_new = (entries < 0) & (slots != EMPTY).all(axis=1)[queries[slot]]
    if barred is not None:
        is_new &= ~np.isin(offered, barred.pairs)
    slot, items = slot[is_new], items[is_new]
    last = ranked.offsets[queries[slot] + 1]
    return Candidates(
        Ragged(
            offsets_of(ranked.lengths + np.bincount(queries[slot], minlength=len(ranked))),
            np.insert(ranked.items, last, items),
        ),
        np.insert(candidates.scores, last, candidates.scores[last - 1]),
        None if candidates.pinned is None else np.insert(candidates.pinned, last, False),
        np.insert(groups, last, groups[slot]),
    )
