"""Lists under pins, caps and strengths, against a textbook version that makes one list at a time."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.rules import slots
from greentilt.rerank.rules.business_rules import BusinessRules, Caps

K = 6


def textbook_ruled(pool, own_pins, values, groups, pins, caps, k):
    """One list. `values` and `groups` are by item, `pins` by slot, and a cap is each item's class with the limit."""

    def fits(item, shown):
        return item not in shown and all(
            classes[item] < 0 or Counter(classes[each] for each in shown)[classes[item]] < most
            for classes, most in caps
        )

    pins = {slot: item for slot, item in sorted(pins.items()) if slot < k}
    baseline = []
    for item in (item for item in pool if item not in pins.values()):
        if len(baseline) < k - len(pins) and (item in own_pins or fits(item, [*pins.values(), *baseline])):
            baseline.append(item)
    listed = baseline
    if values is not None:
        listed = [item if item in own_pins or groups[item] < 0 else None for item in baseline]
        for slot in (slot for slot, item in enumerate(listed) if item is None):
            shown = [*pins.values(), *(item for item in listed if item is not None)]
            rivals = [item for item in pool if groups[item] == groups[baseline[slot]] and fits(item, shown)]
            if not rivals:
                listed = baseline
                break
            listed[slot] = max(rivals, key=values.__getitem__)
    for slot, item in pins.items():
        listed.insert(slot, item)
    return listed


def rows(lists):
    return [row.tolist() for row in np.split(lists.ranked.items, lists.ranked.offsets[1:-1])]


def test_a_list_worked_by_hand(cases):
    """Items 0 to 2 are one brand, and the later items are the lighter ones. Item 5 is sponsored."""
    impacts, candidates = cases.impacts([6.0, 5, 4, 3, 2, 9]), cases.candidates([[(i, 5 - i) for i in range(5)]] * 2)
    caps = Caps.of([(np.array([0, 0, 0, 1, 1, 1]), 2)], 6)
    rules = BusinessRules(pins=np.array([-1, 5]), caps=caps, strengths=np.array([0.0, 1.0]))
    baseline, green = rules.lists(LambdaRule(), candidates, impacts, [0, 1], 4, np.arange(2))
    assert rows(baseline) == [[0, 5, 1, 3]] * 2
    assert rows(green) == [[0, 5, 1, 3], [4, 5, 2, 1]]


@pytest.mark.parametrize("seed", range(40))
def test_lists_equal_the_textbooks(seed, cases, textbook, monkeypatch):
    monkeypatch.setattr(slots, "MAX_INTERPRETED", 0 if seed % 2 else np.inf)
    random = np.random.default_rng(seed)
    pools, _, impacts, heldout = cases.random(seed, 30, levels=[3, 1000][seed % 3 > 0])
    rule, n_items, candidates = LambdaRule(like_for_like=seed % 4 > 1), len(impacts.kg), heldout.candidates
    own_pins = random.integers(0, 3, len(pools)) * (seed % 5 == 0)
    if own_pins.any():
        candidates = replace(candidates, pinned=candidates.ranked.positions < own_pins[candidates.ranked.rows])
    pinned = random.integers(0, 4)
    pins = dict(zip(*(random.permutation(size)[:pinned].tolist() for size in (K + 1, n_items)), strict=True))
    caps = [(random.integers(-1, 5, n_items), random.integers(1, 3)) for _ in range(random.integers(0, 3))]
    factors = random.choice([0, 0.5, 1, 3], 8)
    rules = BusinessRules(None, np.array([pins.get(at, -1) for at in range(K + 1)]), Caps.of(caps, n_items), factors)
    groups = impacts.categories if rule.like_for_like else np.zeros(n_items)
    settings = [0, 0.2, 0.6]
    for setting, lists in zip(
        settings, rules.lists(rule, candidates, impacts, settings, K, heldout.users), strict=True
    ):
        for pool, n_own, user, listed in zip(pools, own_pins, heldout.users, rows(lists), strict=True):
            items, strength = [item for item, _ in pool], min(setting * factors[user], 1)
            values = dict(textbook.list(LambdaRule(), strength, pool[n_own:], impacts, n_items)) if strength else None
            assert listed == textbook_ruled(items, items[:n_own], values, groups, pins, caps, K)
    assert rows(next(rules.lists(None, candidates, impacts, [0], K))) == [
        textbook_ruled([item for item, _ in pool], [item for item, _ in pool[:n_own]], None, groups, pins, caps, K)
        for pool, n_own in zip(pools, own_pins, strict=True)
    ]


@pytest.mark.parametrize("like_for_like", [False, True])
def test_rules_that_bind_nothing_give_the_kernels_lists(cases, like_for_like):
    _, _, impacts, heldout = cases.random(0, 200, levels=5)
    rule, idle = LambdaRule(like_for_like=like_for_like), BusinessRules(strengths=np.ones(8))
    ruled = next(idle.lists(rule, heldout.candidates, impacts, [0.5], K, heldout.users))
    plain = rule.rerank(heldout.candidates, impacts, 0.5, K)
    assert rows(ruled) == rows(plain)
    assert ruled.scores == pytest.approx(plain.scores)
