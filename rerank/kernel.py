"""The lambda rule, compiled: s = (1 - lambda) * relevance - lambda * carbon (Eq. 1 of the re-ranking paper).

Relevance is min-max scaled per query, carbon over the catalog. Equal values of s keep the original order.

Two facts make a sweep cheap. A candidate with k others ranked above it and no heavier can never enter the list,
which leaves about k * (1 + ln(pool / k)) contenders. And the list barely changes from one lambda to the next,
so it is mended by swaps and never sorted.
"""

import numpy as np
from numba import njit

from greentilt_core.frontier import FIRST_MEASURE as KG
from greentilt_core.frontier import HIT, NDCG, SQUARE, SUM, WITH_BASE, WITH_QUERIES

Array = np.ndarray


@njit(cache=True, inline="always")
def _find_contenders(
    items: Array, scores: Array, carbon: Array, k: int, lightest: Array, item: Array, gain: Array, cost: Array
) -> int:
    """Fill `item`, `gain` (relevance) and `cost` (carbon) with one query's contenders, and count them."""
    count = 0
    lightest[:] = np.inf  # the k lightest so far, ascending
    bar = np.inf
    # Halved, so that the range of any finite scores is finite.
    lowest = np.float64(scores[-1]) / 2
    span = np.float64(scores[0]) / 2 - lowest
    for position in range(len(items)):
        weight = carbon[np.uint32(items[position])]
        if weight < bar:
            item[count] = items[position]
            gain[count] = (np.float64(scores[position]) / 2 - lowest) / span if span > 0 else 0.0
            cost[count] = weight
            count += 1
            for slot in range(k):  # an insertion without branches
                held = lightest[slot]
                lightest[slot] = held if held < weight else weight
                weight = weight if held < weight else held
            bar = lightest[k - 1]
    return count


@njit(cache=True, inline="always")
def _rule(lam: float, gain: float, cost: float) -> float:
    return (1.0 - lam) * gain - lam * cost


@njit(cache=True, inline="always")
def _mend(value: Array, place: Array, item: Array, gain: Array, cost: Array, size: int, count: int) -> bool:
    """Swap contenders until the first `size` are the best. `place` is the original rank. True if any moved."""
    moved = False
    while True:
        floor = value[0]
        for inside in range(1, size):
            floor = value[inside] if value[inside] < floor else floor
        challengers = 0
        for outside in range(size, count):
            challengers += value[np.uint32(outside)] >= floor
        if challengers == 0:
            return moved
        worst, best = 0, size
        for inside in range(1, size):
            worst = inside if _ahead(value, place, worst, inside) else worst
        for outside in range(size + 1, count):
            best = outside if _ahead(value, place, outside, best) else best
        if _ahead(value, place, worst, best):
            return moved
        value[worst], value[best] = value[best], value[worst]
        place[worst], place[best] = place[best], place[worst]
        item[worst], item[best] = item[best], item[worst]
        gain[worst], gain[best] = gain[best], gain[worst]
        cost[worst], cost[best] = cost[best], cost[worst]
        moved = True
        if challengers == 1:
            return moved


@njit(cache=True, inline="always")
def _ahead(value: Array, place: Array, one: int, other: int) -> bool:
    a, b = np.uint32(one), np.uint32(other)
    return (value[a] > value[b]) | ((value[a] == value[b]) & (place[a] < place[b]))


@njit(cache=True, inline="always")
def _rank(value: Array, place: Array, member: int, size: int) -> int:
    rank = 0
    for other in range(size):
        rank += _ahead(value, place, other, member)
    return rank


@njit(cache=True, nogil=True, error_model="numpy")
def rerank(offsets: Array, items: Array, scores: Array, carbon: Array, lam: float, k: int) -> tuple[Array, ...]:
    """The top k of every query: flat offsets, items and values of s."""
    lengths = offsets[1:] - offsets[:-1]
    out_offsets = np.zeros(len(offsets), np.int64)
    out_offsets[1:] = np.cumsum(np.minimum(lengths, k))
    out_items, out_values = np.empty(out_offsets[-1], np.int32), np.empty(out_offsets[-1])
    lightest, value, gain, cost, item, place = _scratch(offsets, k)
    for query in range(len(lengths)):
        start, end = offsets[query], offsets[query + 1]
        if start == end:
            continue
        count = _find_contenders(items[start:end], scores[start:end], carbon, k, lightest, item, gain, cost)
        size = min(count, k)
        for at in range(count):
            place[at] = at
            value[at] = _rule(lam, gain[at], cost[at])
        _mend(value, place, item, gain, cost, size, count)
        for member in range(size):
            slot = out_offsets[query] + _rank(value, place, member, size)
            out_items[slot], out_values[slot] = item[member], value[member]
    return out_offsets, out_items, out_values


@njit(cache=True)
def _scratch(offsets: Array, k: int) -> tuple[Array, Array, Array, Array, Array, Array]:
    width = 0
    for query in range(len(offsets) - 1):
        width = max(width, offsets[query + 1] - offsets[query])
    whole = np.empty(width, np.int64)
    return np.empty(k), np.empty(width), np.empty(width), np.empty(width), whole, whole.copy()


@njit(cache=True, nogil=True, error_model="numpy")
def sweep(
    offsets: Array,
    items: Array,
    scores: Array,
    target_offsets: Array,
    targets: Array,
    ideal_dcg: Array,
    users: Array,
    blocks: Array,
    carbon: Array,
    kg: Array,
    lambdas: Array,
    discounts: Array,
) -> Array:
    """(blocks, metric, moment, lambdas) sums over users. A user's queries are adjacent, and share a block."""
    k = len(discounts)
    moments = np.zeros((blocks[-1] + 1, 3, 4, len(lambdas)))
    totals = np.zeros((3, len(lambdas)))
    lightest, value, gain, cost, item, place = _scratch(offsets, k)
    wanted_by = np.full(len(carbon), -1)
    queries = 0
    for query in range(len(users)):
        start, end = offsets[query], offsets[query + 1]
        queries += 1
        if end > start:
            count = _find_contenders(items[start:end], scores[start:end], carbon, k, lightest, item, gain, cost)
            size = min(count, k)
            for at in range(target_offsets[query], target_offsets[query + 1]):
                wanted_by[targets[at]] = query
            can_hit = False
            for at in range(count):
                place[at] = at
                can_hit |= wanted_by[item[at]] == query
            mean_kg = 0.0
            for step in range(len(lambdas)):
                lam = lambdas[step]
                for at in range(count):
                    value[at] = _rule(lam, gain[at], cost[at])
                if _mend(value, place, item, gain, cost, size, count) or step == 0:
                    mean_kg = 0.0
                    for member in range(size):
                        mean_kg += kg[np.uint32(item[member])]
                    mean_kg /= size
                totals[KG, step] += mean_kg
                if can_hit:
                    dcg = 0.0
                    for member in range(size):
                        if wanted_by[item[member]] == query:
                            dcg += discounts[_rank(value, place, member, size)]
                    totals[NDCG, step] += dcg / ideal_dcg[query]
                    totals[HIT, step] += dcg > 0
        if query + 1 == len(users) or users[query + 1] != users[query]:
            _add_user(moments, blocks[query], totals, queries)
            queries = 0
    return moments


@njit(cache=True, inline="always")
def _add_user(moments: Array, block: int, totals: Array, queries: int) -> None:
    for metric in range(3):
        base = totals[metric, 0]
        for step in range(totals.shape[1]):
            total = totals[metric, step]
            if total != 0:
                moments[block, metric, SUM, step] += total
                moments[block, metric, SQUARE, step] += total * total
                moments[block, metric, WITH_BASE, step] += total * base
                moments[block, metric, WITH_QUERIES, step] += total * queries
                totals[metric, step] = 0
