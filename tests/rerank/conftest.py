"""Re-rankers and metrics written straight from their definitions, and random cases to try them on."""

import itertools
import math
import statistics
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.registry import registered_parts

ITEMS = 40


def ragged(rows):
    return Ragged(np.cumsum([0, *map(len, rows)]), np.array([*itertools.chain(*rows)], np.int32))


def candidates_of(pools):
    scores = np.array([score for pool in pools for _, score in pool], np.float64)
    return Candidates(ragged([[item for item, _ in pool] for pool in pools]), scores)


def impacts_of(kg, categories=None):
    impacts = Impacts.of(pd.DataFrame({"kg_co2e": kg}), categories=categories)
    return replace(impacts, item_ids=np.array([f"item-{item}" for item in range(len(kg))], object))


def random_case(seed, queries, levels, user_range=8):
    """Few `levels` give many ties. Pools may be short or empty, and a user may have several queries."""
    random = np.random.default_rng(seed)
    impacts = impacts_of(1 + random.integers(0, levels, ITEMS) / levels * 3.7, random.integers(-1, 3, ITEMS))
    pools = []
    for size in random.integers(0, ITEMS, queries):
        scores = np.sort(random.integers(0, levels, size) / levels * 3 - 2)[::-1]
        pools.append(list(zip(random.permutation(ITEMS)[:size].tolist(), scores.tolist(), strict=True)))
    targets = [random.permutation(ITEMS)[: random.integers(1, 15)].tolist() for _ in pools]
    heldout = Heldout(np.sort(random.integers(0, user_range, queries)), candidates_of(pools), ragged(targets))
    return pools, targets, impacts, heldout


def min_max(values):
    return [(x - min(values)) / (max(values) - min(values)) if max(values) > min(values) else 0.0 for x in values]


def scaled(kg, scaling):
    if scaling == "z-score" and max(kg) > min(kg):
        return [(x - statistics.mean(kg)) / statistics.pstdev(kg) for x in kg]
    return min_max({"log": np.log(kg), "rank": rankdata(kg)}.get(scaling, kg))


def values(rule, setting, pool, kg):
    items, scores, carbon = [item for item, _ in pool], [score for _, score in pool], scaled(kg, rule.scaling)
    if rule.name == "linear":
        return [(1 - setting) * s - setting * carbon[i] for i, s in zip(items, min_max(scores), strict=True)]
    if rule.name == "cfars":
        return [(1 - setting) * s + setting * (1 - carbon[i]) for i, s in pool]
    if rule.name == "fhfrs":
        median = statistics.median(kg)
        return [rule.gamma * s - setting * (kg[i] > median or kg[i] == median == max(kg)) for i, s in pool]
    if rule.name == "utility":
        scores = rule.gains(candidates_of([pool]))
    cost = carbon if rule.scaling in ("log", "rank") else kg
    return [s - setting * cost[i] for i, s in zip(items, scores, strict=True)]


def textbook_list(rule, setting, pool, impacts, k):
    """The (item, value) pairs of one query's list."""
    valued = list(zip([item for item, _ in pool], values(rule, setting, pool, impacts.kg.tolist()), strict=True))
    ranked = sorted(valued, key=lambda entry: -entry[1])
    if not rule.like_for_like:
        return ranked[:k]
    shown, kind = [], impacts.categories
    for own in valued[:k]:
        alike = (entry for entry in ranked if kind[entry[0]] == kind[own[0]] and entry not in shown)
        shown.append(own if kind[own[0]] < 0 else next(alike))
    return shown


def textbook_metrics(items, targets, kg, k):
    """NDCG, hit and the mean kg of one list."""
    dcg = sum(1 / math.log2(rank + 2) for rank, item in enumerate(items) if item in targets)
    ideal = sum(1 / math.log2(rank + 2) for rank in range(min(k, len(targets))))
    return dcg / ideal, float(dcg > 0), np.mean([kg[item] for item in items]) if items else 0


@pytest.fixture(scope="session")
def cases():
    """The makers of small inputs. A pool is a list of (item, score) pairs."""
    return SimpleNamespace(ragged=ragged, candidates=candidates_of, impacts=impacts_of, random=random_case)


@pytest.fixture(scope="session")
def textbook():
    return SimpleNamespace(list=textbook_list, metrics=textbook_metrics)


@pytest.fixture
def forget_users_parts():
    """Removes the parts that a test registers, other than built-in ones."""
    before = set(registered_parts)
    yield
    for key in set(registered_parts) - before:
        if not registered_parts[key].is_built_in():
            del registered_parts[key]
