"""Makes a hybrid's folder. The network is fitted inside the training events, so validation stays free for choices."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.candidates import DEFAULT_POOL
from greentilt.data.events import ends_run
from greentilt.data.log import Ragged, offsets_of
from greentilt.evaluation.metrics import ideal_dcg
from greentilt.models.backbones.hybrid.counts import sales
from greentilt.models.backbones.hybrid.model import NETWORK, histories_of, item_arrays, items_of, shortlists
from greentilt.models.backbones.hybrid.neighbours import Runner, neighbours, similar_titles
from greentilt.models.backbones.hybrid.network import Network, fit_network
from greentilt.models.backbones.hybrid.shortlist import Items, as_if_new
from greentilt.models.backbones.hybrid.titles import TitleIndex, texts_of
from greentilt.models.folder import REFITTED, VALIDATED
from greentilt.store.locations import Location

MOST_QUERIES, MOST_MISSES = 25_000, 300_000  # to fit the network on
MOST_SET_ASIDE = 0.2  # of a shopper's orders, where more than one is
# A log hardly shows how a product sells in its first days. So this share of the examples is also shown as if new.
LAUNCHES = 0.05


def fit_hybrid(
    folder: Location,
    activity: Activity,
    n_users: int,
    catalog: pd.DataFrame,
    mask_seen: bool,
    refit: bool,
    seed: int,
    runner: Runner,
) -> None:
    """Store the network, the title index, and what is known of the items.

    Args:
        folder: The model's.
        activity: The split events.
        n_users: Its first so many rows are shoppers who have bought something.
        catalog: `item_id`, `title`, `brand` and `category` of the activity's items, and then of any others.
        mask_seen: Whether lists hide what a shopper has bought.
        refit: Whether to count the items once more in all events, for the lists that ship.
        seed: Decides the samples and the network's first weights.
        runner: Does the sharded work.
    """
    activity = replace(activity, item_ids=catalog["item_id"].to_numpy(object))
    rng = np.random.default_rng(seed)
    lessons, inner_end = hold_out_last_baskets(activity, n_users, rng), activity.train_end.copy()
    np.minimum.at(inner_end, lessons.users, lessons.starts)
    index, vectors = TitleIndex.of(texts_of(catalog), sales(activity, inner_end).weight)
    titles = similar_titles(vectors, index.postings, runner)

    def counted(ends: np.ndarray) -> dict[str, np.ndarray]:
        sold = sales(activity, ends)
        return item_arrays(neighbours(activity, ends, sold.weight, titles, runner), sold)

    items = items_of(counted(inner_end), catalog["category"])
    (folder / NETWORK).write_arrays(_network(activity, lessons, items, mask_seen, rng)._asdict())
    (folder / "items.parquet").write_frame(catalog[["item_id", "category"]])
    index.write(folder)
    (folder / VALIDATED).write_arrays(counted(activity.train_end))
    if refit:
        (folder / REFITTED).write_arrays(counted(activity.offsets[1:]))


class Lessons(NamedTuple):
    """Training orders that are set aside. Order q is the events of `users[q]` from `starts[q]` to `ends[q]`."""

    users: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def hold_out_last_baskets(activity: Activity, n_users: int, rng: np.random.Generator) -> Lessons:
    """The last training orders of a sample of the users who have two.

    Each gives one order. Where the users are few, one with many orders gives several.
    """
    rows = activity.rows
    in_training = (np.arange(len(rows)) < activity.train_end[rows]) & (rows < n_users)
    purchases = np.flatnonzero(activity.purchased & in_training)
    basket_ends = purchases[ends_run(activity.baskets[purchases])] + 1
    baskets = Ragged(offsets_of(np.bincount(rows[basket_ends - 1], minlength=n_users)), basket_ends)
    users = rng.permutation(np.flatnonzero(baskets.lengths > 1))[:MOST_QUERIES]
    given = np.zeros(n_users, np.int64)
    given[users] = np.clip(baskets.lengths[users] * MOST_SET_ASIDE, 1, MOST_QUERIES // max(len(users), 1))
    chosen = np.flatnonzero(baskets.positions >= (baskets.lengths - given)[baskets.rows])
    return Lessons(baskets.rows[chosen], basket_ends[chosen - 1], basket_ends[chosen])


def _network(activity: Activity, lessons: Lessons, items: Items, mask_seen: bool, rng: np.random.Generator) -> Network:
    users = lessons.users
    places = Ragged.from_spans(np.arange(len(activity.items)), lessons.starts, lessons.ends)
    places = places.where(activity.purchased[places.items])
    targets = Ragged(places.offsets, activity.items[places.items])
    spans = activity.offsets[users], lessons.starts
    histories = histories_of(activity, spans, activity.days[lessons.ends - 1], None, mask_seen)
    miss_share = min(MOST_MISSES / max(len(users) * DEFAULT_POOL, 1), 1)
    worth = 1 / ideal_dcg(targets, 10)  # in NDCG, a hit is worth more in a small order
    examples, labels, weights = [], [], []
    for queries, listed, features in shortlists(items, histories, DEFAULT_POOL):
        hits = pd.Index(listed.pairs).isin(targets.take(queries).pairs)
        kept = hits | (rng.random(len(hits)) < miss_share)
        features, hits, worths = features[kept], hits[kept], worth[queries][listed.rows[kept]]
        rows, new = as_if_new(features)
        launched = rng.random(len(rows)) < LAUNCHES
        examples += [features, new[launched]]
        labels += [hits, hits[rows[launched]]]
        weights += [worths, worths[rows[launched]]]
    return fit_network(
        np.concatenate(examples), np.concatenate(labels), np.concatenate(weights), miss_share, int(rng.integers(2**32))
    )
