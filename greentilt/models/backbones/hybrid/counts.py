"""What is counted in the events: which items go together, and how much of each sells."""

from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from greentilt.data.activity import Activity
from greentilt.data.log import Ragged, offsets_of, pair_codes
from greentilt.data.sorting import stable_order

WINDOW = 12  # events on either side. It keeps the work linear in the length of a history
SOON, NEAR = 0.5, 0.85  # the decay for each event between two items
VIEW_WEIGHT = 0.3  # of a purchase
USUAL_HISTORY = 20  # events. In a longer history each weighs less, so that a bot has little say
PERIODS = 48  # each holds an equal share of the events
PERIOD_DECAY = 0.75
UNDATED_DECAY = 0.5  # without dates, a purchase is as recent as it is late in its shopper's history


class Sales(NamedTuple):
    """How much of each item sells.

    Attributes:
        weight: (items,) its events, weighted.
        repeat_rate: (items,) the share of its purchases that are a shopper's second or later.
        lately: (periods + 1, items) its share of recent sales when each period begins, and at the end.
        period_ends: (periods,) in days. A log without dates has no periods.
    """

    weight: np.ndarray
    repeat_rate: np.ndarray
    lately: np.ndarray
    period_ends: np.ndarray


def known_events(activity: Activity, ends: np.ndarray, rows: slice = slice(None)) -> tuple[Ragged, np.ndarray]:
    """The places of these rows' events before their `ends`, and the weight of each."""
    starts, ends = activity.offsets[:-1][rows], ends[rows]
    places = Ragged.from_spans(np.arange(starts[0], ends[-1]), starts - starts[0], ends - starts[0])
    by_row = np.sqrt(USUAL_HISTORY / np.maximum(places.lengths, USUAL_HISTORY))
    return places, np.repeat(by_row, places.lengths) * np.where(activity.purchased[places.items], 1, VIEW_WEIGHT)


def co_purchases(activity: Activity, ends: np.ndarray, rows: slice) -> list[csr_array]:
    """How often item j comes soon after item i, soon before it, and near it. Shards of rows add up to the whole."""
    places, weights = known_events(activity, ends, rows)
    items, size = activity.items[places.items], len(activity.item_ids)
    occurrences = offsets_of(np.bincount(items, minlength=size)), stable_order(items)
    room = int(np.minimum(2 * WINDOW * np.diff(occurrences[0]), size).sum())
    offsets, columns, values = np.zeros(size + 1, np.int64), np.empty(room, np.int32), np.empty((room, 3), np.float32)
    _count_pairs(items, places.rows, np.sqrt(weights), *occurrences, offsets, columns, values)
    pattern = columns[: offsets[-1]], offsets.astype(np.int32)  # with wider offsets, SciPy would widen the columns too
    return [csr_array((each.copy(), *pattern), (size, size)) for each in values[: offsets[-1]].T]


def sales(activity: Activity, ends: np.ndarray) -> Sales:
    """The sales among each row's events before its end."""
    places, weights = known_events(activity, ends)
    items, days, size = activity.items[places.items], activity.days[places.items], len(activity.item_ids)
    bought = np.flatnonzero(activity.purchased[places.items])
    buyers = np.bincount(Ragged.from_pairs(places.rows[bought], items[bought], len(places)).items, minlength=size)
    purchases = np.bincount(items[bought], minlength=size)
    if days.any():
        shares = np.arange(1, PERIODS + 1) / PERIODS
        period_ends = np.unique(np.quantile(days, shares, method="inverted_cdf", weights=weights))
        cells = (np.searchsorted(period_ends[:-1], days) + 1) * size + items
        is_first = ~pd.Index(pair_codes(places.rows, cells)).duplicated()  # a shopper counts once in a period
        lately = np.bincount(cells, weights * is_first, (len(period_ends) + 1) * size).reshape(-1, size)
        for period in range(1, len(lately)):
            lately[period] += PERIOD_DECAY * lately[period - 1]
        lately[0] = lately[1]  # nothing precedes the first period
    else:
        later_events = np.repeat(places.lengths, places.lengths) - 1 - places.positions
        period_ends, lately = np.empty(0), np.bincount(items, weights * UNDATED_DECAY**later_events, size)[None]
    lately /= lately.sum(axis=1, keepdims=True)
    weight, repeat_rate = np.bincount(items, weights, size), (purchases - buyers) / (purchases + 3)
    return Sales(weight.astype(np.float32), repeat_rate.astype(np.float32), lately.astype(np.float32), period_ends)


@numba.njit(cache=True, nogil=True)
def _count_pairs(
    items: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    item_offsets: np.ndarray,
    by_item: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    entry_of = np.full(len(offsets), -1)  # where the present item's row holds each column
    soon, near = SOON ** np.arange(WINDOW), NEAR ** np.arange(WINDOW)
    for item in range(len(offsets) - 1):
        end = offsets[item]
        for event in by_item[item_offsets[item] : item_offsets[item + 1]]:
            for other in range(max(event - WINDOW, 0), min(event + WINDOW + 1, len(items))):
                column = items[other]
                if rows[other] == rows[event] and column != item:
                    if entry_of[column] < offsets[item]:
                        entry_of[column], columns[end] = end, column
                        values[end, 0] = values[end, 1] = values[end, 2] = 0
                        end += 1
                    weight, between = weights[event] * weights[other], abs(other - event) - 1
                    values[entry_of[column], 0 if other > event else 1] += weight * soon[between]
                    values[entry_of[column], 2] += weight * near[between]
        offsets[item + 1] = end
