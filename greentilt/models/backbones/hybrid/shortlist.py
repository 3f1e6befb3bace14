"""A query's shortlist of items, and the features of each: the input of the network."""

from typing import NamedTuple

import numba
import numpy as np

from greentilt.models.backbones.hybrid.counts import PERIOD_DECAY, VIEW_WEIGHT, Sales
from greentilt.models.backbones.hybrid.neighbours import KINDS, LIKE_TITLE
from greentilt.models.backbones.hybrid.sparse import Parts, move_best_to_front

BLEND = 1.0, 0.5, 1.0, 1.0, 0.15, 0.3  # of the kinds of neighbours. It only decides which of them are shortlisted
SHORT_DECAY, LONG_DECAY = 0.35, 0.8  # of a history, for each basket
OWN_DECAYS = 0.5, 0.8, 0.95, 1.0  # of a shopper's purchases of the item itself
FOLLOWED_EVENTS, COUNTED_EVENTS = 100, 3000  # the latest of a history, so that a bot's costs no more than others
FAINTEST = 0.02  # an event that has decayed further is not followed to its neighbours
BESTSELLER_SHARE = 0.4  # of the pool
FORTNIGHT = 14
FEW_SOLD, FEW_LATELY, LOW_BLEND = map(np.float32, (0.5, 0.05, 0.003))  # added before a logarithm is taken
FAINT_CLAIM = np.float32(1e-20)  # keeps a blend above 0, which marks an item as found

# The features. The first are each kind of neighbour under the short and the long decay.
OWN = 2 * KINDS
OWN_SHORT, OWN_MEDIUM, OWN_LONG, OWN_EVER = range(OWN, OWN + 4)  # the share of baskets that held it, by `OWN_DECAYS`
OWN_ALONE = OWN + 4  # as OWN_LONG, but a small basket counts for more
VIEWED, FRESH_IN_BASKETS, FRESH_IN_DAYS, FIRST_MET, TIMES_BOUGHT = range(OWN + 5, OWN + 10)
SOLD, SOLD_LATELY, SOLD_JUST_NOW, REPEAT_RATE, BLENDED, RECENT_CATEGORY, USUAL_CATEGORY = range(OWN + 10, OWN + 17)
BASKETS, BASKET_SIZE, REPEAT_SHARE = range(OWN + 17, OWN + 20)  # the same for a whole query
N_FEATURES = REPEAT_SHARE + 1


class Items(NamedTuple):
    """What is known of the items.

    Attributes:
        neighbours: The parts of the matrix of `neighbours`.
        sales: How much they sell.
        bestsellers: (periods + 1, items) their indices by `sales.lately`, best first.
        categories: (items,) a number for each category, and -1 for none.
    """

    neighbours: Parts
    sales: Sales
    bestsellers: np.ndarray
    categories: np.ndarray


class Histories(NamedTuple):
    """Query q knows the events from `starts[q]` to `ends[q]` of an `Activity`, and the sales before the day `now[q]`.

    It may not be shown `barred[barred_offsets[q]:barred_offsets[q + 1]]`, nor with `mask_seen` what it has bought.
    """

    items: np.ndarray
    baskets: np.ndarray
    purchased: np.ndarray
    days: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    now: np.ndarray
    barred_offsets: np.ndarray
    barred: np.ndarray
    mask_seen: bool


class Scratch(NamedTuple):
    """Room for one query's work. It is left as it was found, so a query costs only as much as it touches."""

    allowed: np.ndarray
    blocked: np.ndarray  # (items,) what this query may not be shown
    blend: np.ndarray  # (items,) each one's claim as a neighbour
    habit: np.ndarray  # (items,) each one's claim as the shopper's own
    own: np.ndarray  # (items, 9) the features from OWN to FIRST_MET
    slot: np.ndarray  # (items,) its place in the shortlist, or -1
    found: np.ndarray  # the items with a blend
    owned: np.ndarray  # the items with a habit
    followed: np.ndarray  # (FOLLOWED_EVENTS, 2) the short and the long weight of the latest events, latest first
    category_share: np.ndarray  # (categories + 1, 2) the same, summed by category

    @staticmethod
    def of(allowed: np.ndarray, categories: np.ndarray) -> Scratch:
        """For the items that are `allowed` or not."""
        size = len(allowed)
        by_item = (np.zeros(shape, np.float32) for shape in (size, size, (size, TIMES_BOUGHT - OWN)))
        lists = (np.full(size + 1, -1, np.int32) for _ in range(3))
        shares = (np.zeros((rows, 2), np.float32) for rows in (FOLLOWED_EVENTS, categories.max() + 2))
        return Scratch(allowed.copy(), ~allowed, *by_item, *lists, *shares)


def as_if_new(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates would be shortlisted by their title alone, and the features of each had it never been sold."""
    by_title = [2 * LIKE_TITLE, 2 * LIKE_TITLE + 1]  # under the short and the long decay
    rows = np.flatnonzero((features[:, by_title[1]] > 0) & (features[:, FRESH_IN_BASKETS] == 0))
    new = features[rows]
    new[:, np.setdiff1d(np.arange(RECENT_CATEGORY), by_title)] = 0
    new[:, [SOLD, SOLD_LATELY, SOLD_JUST_NOW]] = np.log([FEW_SOLD, FEW_LATELY, FEW_SOLD])
    new[:, BLENDED] = np.log(BLEND[LIKE_TITLE] * (new[:, by_title] ** 2).sum(axis=1) + LOW_BLEND)
    return rows, new


def longest_shortlist(pool: int, n_items: int) -> int:
    """It holds up to `pool` neighbours, as many of the shopper's own items, and some bestsellers."""
    return min(2 * pool + int(BESTSELLER_SHARE * pool) + 1, n_items)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def write_shortlists(
    items: Items,
    histories: Histories,
    queries: np.ndarray,
    pool: int,
    scratch: Scratch,
    offsets: np.ndarray,
    listed: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write the shortlist of each of `queries` into `listed` and `features`, and where it ends into `offsets`.

    A shortlist has at least `pool` items, if so many may be shown.
    """
    for row, query in enumerate(queries):
        start, end = histories.starts[query], histories.ends[query]
        barred = histories.barred[histories.barred_offsets[query] : histories.barred_offsets[query + 1]]
        for item in barred:
            scratch.blocked[item] = True
        for event in range(start, end if histories.mask_seen else start):
            scratch.blocked[histories.items[event]] |= histories.purchased[event]
        events = min(end - start, COUNTED_EVENTS)
        n_owned, n_followed, baskets = _read_history(histories, end - events, end, scratch)
        followed = histories.items[end - n_followed : end][::-1]
        n_found = _blend_neighbours(items, followed, scratch)
        period = np.searchsorted(items.sales.period_ends, histories.now[query])
        first = offsets[row]
        last = first + _pick(n_found, n_owned, items.bestsellers[period], pool, scratch, listed[first:])
        offsets[row + 1] = last
        described = features[first:last]
        _describe(items, listed[first:last], followed, baskets, period, scratch, described)
        of_query = np.log1p(baskets), np.log1p(events / max(baskets, 1)), 1 - (n_owned + 1) / (events + 1)
        for place, item in enumerate(listed[first:last]):
            described[place, BASKETS], described[place, BASKET_SIZE], described[place, REPEAT_SHARE] = of_query
            scratch.slot[item] = -1
        for item in scratch.found[:n_found]:
            scratch.blend[item] = 0
        for item in scratch.owned[:n_owned]:
            scratch.habit[item] = 0
            scratch.own[item].fill(0)
            scratch.category_share[items.categories[item]].fill(0)
        for item in barred:
            scratch.blocked[item] = not scratch.allowed[item]
        for item in histories.items[start : end if histories.mask_seen else start]:
            scratch.blocked[item] = not scratch.allowed[item]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _read_history(histories: Histories, start: int, end: int, scratch: Scratch) -> tuple[int, int, int]:
    """Fill `habit`, `own`, `owned` and `followed`. Returns the numbers of own items, followed events and baskets."""
    n_owned = n_followed = age = 0
    last_day = histories.days[end - 1]
    while end > start:
        first = end - 1
        while first > start and histories.baskets[first - 1] == histories.baskets[end - 1]:
            first -= 1
        short, long, lasting = SHORT_DECAY**age, LONG_DECAY**age, OWN_DECAYS[OWN_LONG - OWN] ** age + 0.1
        for event in range(end - 1, first - 1, -1):
            item, weight = histories.items[event], 1.0 if histories.purchased[event] else VIEW_WEIGHT
            if scratch.habit[item] == 0:
                scratch.owned[n_owned] = item
                n_owned += 1
                scratch.own[item, FRESH_IN_BASKETS - OWN] = 1 / np.sqrt(1 + age)
                scratch.own[item, FRESH_IN_DAYS - OWN] = 1 / (
                    1 + max(last_day - histories.days[event], 0.0) / FORTNIGHT
                )
            scratch.own[item, FIRST_MET - OWN] = np.log1p(age)
            scratch.habit[item] += weight * lasting
            if histories.purchased[event]:
                for place, decay in enumerate(OWN_DECAYS):
                    scratch.own[item, place] += decay**age
                scratch.own[item, OWN_ALONE - OWN] += OWN_DECAYS[OWN_LONG - OWN] ** age / np.sqrt(end - first)
            else:
                scratch.own[item, VIEWED - OWN] += long
            if n_followed < FOLLOWED_EVENTS and long > FAINTEST:
                weight /= np.sqrt(end - first)
                scratch.followed[n_followed, 0], scratch.followed[n_followed, 1] = weight * short, weight * long
                n_followed += 1
        end, age = first, age + 1
    return n_owned, n_followed, age


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _blend_neighbours(items: Items, followed: np.ndarray, scratch: Scratch) -> int:
    """Fill `blend` and `found`, and return the number found."""
    offsets, columns, values = items.neighbours
    blend, blocked, found, n_found = scratch.blend, scratch.blocked, scratch.found, 0
    for place, source in enumerate(followed):
        for kind in range(KINDS):
            weight = np.float32(BLEND[kind] * (scratch.followed[place, 0] + scratch.followed[place, 1]))
            for entry in range(offsets[source * KINDS + kind], offsets[source * KINDS + kind + 1]):
                item = np.uint32(columns[entry])
                if not blocked[item]:
                    found[n_found] = item
                    n_found += blend[item] == 0
                    blend[item] += weight * values[entry] + FAINT_CLAIM
    return n_found


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _pick(n_found: int, n_owned: int, bestsellers: np.ndarray, pool: int, scratch: Scratch, listed: np.ndarray) -> int:
    """Fill `listed` and `slot` with the best neighbours, own items and bestsellers, and return their number."""
    slot, blocked, owned = scratch.slot, scratch.blocked, scratch.owned[:n_owned]
    count = move_best_to_front(scratch.found[:n_found], scratch.blend, pool)
    for place in range(count):
        listed[place], slot[scratch.found[place]] = scratch.found[place], place
    for item in owned:
        if blocked[item]:
            scratch.habit[item] = 0
    for item in owned[: move_best_to_front(owned, scratch.habit, pool)]:
        if not blocked[item] and slot[item] < 0:
            listed[count], slot[item] = item, count
            count += 1
    offered = 0
    for item in bestsellers:
        if count >= pool and offered >= BESTSELLER_SHARE * pool:
            break
        if not blocked[item]:
            offered += 1
            if slot[item] < 0:
                listed[count], slot[item] = item, count
                count += 1
    return count


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    items: Items,
    listed: np.ndarray,
    followed: np.ndarray,
    baskets: int,
    period: int,
    scratch: Scratch,
    features: np.ndarray,
) -> None:
    """Fill the features that differ within a query. Sums are taken by their square root, to tame the large ones."""
    offsets, columns, values = items.neighbours
    sales, slot, own, shares = items.sales, scratch.slot, scratch.own, scratch.category_share
    features.fill(0)
    total = 1e-9
    for place, source in enumerate(followed):
        short, long = scratch.followed[place, 0], scratch.followed[place, 1]
        shares[items.categories[source], 0] += short
        shares[items.categories[source], 1] += long
        total += long
        for kind in range(KINDS):
            for entry in range(offsets[source * KINDS + kind], offsets[source * KINDS + kind + 1]):
                row = slot[np.uint32(columns[entry])]
                if row >= 0:
                    features[row, 2 * kind] += short * values[entry]
                    features[row, 2 * kind + 1] += long * values[entry]
    for place, decay in enumerate((*OWN_DECAYS, OWN_DECAYS[OWN_LONG - OWN])):
        most = max((1 - decay**baskets) / (1 - decay) if decay < 1 else baskets, 1.0)
        for row, item in enumerate(listed):
            features[row, OWN + place] = own[item, place] / most
    for row, item in enumerate(listed):
        for feature in range(VIEWED):
            features[row, feature] = np.sqrt(features[row, feature])
        for feature in range(VIEWED, TIMES_BOUGHT):
            features[row, feature] = own[item, feature - OWN]
        features[row, TIMES_BOUGHT] = np.log1p(own[item, OWN_EVER - OWN])
        features[row, SOLD] = np.log(sales.weight[item] + FEW_SOLD)
        features[row, SOLD_LATELY] = np.log(np.float32(sales.lately[period, item] * len(sales.weight)) + FEW_LATELY)
        last_period = (sales.lately[period, item] - PERIOD_DECAY * sales.lately[max(period - 1, 0), item]) / (
            1 - PERIOD_DECAY
        )
        features[row, SOLD_JUST_NOW] = np.log(np.float32(max(last_period, 0) * len(sales.weight)) + FEW_SOLD)
        features[row, REPEAT_RATE] = sales.repeat_rate[item]
        features[row, BLENDED] = np.log(scratch.blend[item] + LOW_BLEND)
        category = items.categories[item]
        if category >= 0:
            features[row, RECENT_CATEGORY] = np.sqrt(shares[category, 0] / total)
            features[row, USUAL_CATEGORY] = np.sqrt(shares[category, 1] / total)
