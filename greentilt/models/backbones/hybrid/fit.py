"""Makes a hybrid's folder. The network is fitted inside the training events, so validation stays free for choices."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.candidates import DEFAULT_POOL
from greentilt.data.events import ends_run, starts_run
from greentilt.data.log import Ragged
from greentilt.models.backbones.hybrid.counts import sales
from greentilt.models.backbones.hybrid.model import NETWORK, histories_of, item_arrays, items_of, shortlists
from greentilt.models.backbones.hybrid.neighbours import Runner, neighbours, similar_titles
from greentilt.models.backbones.hybrid.network import Network, fit_network
from greentilt.models.backbones.hybrid.shortlist import Items, as_if_new
from greentilt.models.backbones.hybrid.titles import TitleIndex, texts_of
from greentilt.models.folder import REFITTED, VALIDATED
from greentilt.store.locations import Location

MOST_QUERIES, MOST_MISSES = 25_000, 300_000  # to fit the network on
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
    users, inner_end = hold_out_last_baskets(activity, n_users, rng)
    index, vectors = TitleIndex.of(texts_of(catalog), sales(activity, inner_end).weight)
    titles = similar_titles(vectors, index.postings, runner)

    def counted(ends: np.ndarray) -> dict[str, np.ndarray]:
        sold = sales(activity, ends)
        return item_arrays(neighbours(activity, ends, sold.weight, titles, runner), sold)

    items = items_of(counted(inner_end), catalog["category"])
    (folder / NETWORK).write_arrays(_network(activity, users, inner_end[users], items, mask_seen, rng)._asdict())
    (folder / "items.parquet").write_frame(catalog[["item_id", "category"]])
    index.write(folder)
    (folder / VALIDATED).write_arrays(counted(activity.train_end))
    if refit:
        (folder / REFITTED).write_arrays(counted(activity.offsets[1:]))


def hold_out_last_baskets(activity: Activity, n_users: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Set aside the last training order of a sample of the users who have two, as the split does with its own.

    Returns:
        Those users, and for every row where the events end that are left.
    """
    rows = activity.rows
    in_training = (np.arange(len(rows)) < activity.train_end[rows]) & (rows < n_users)
    purchases = np.flatnonzero(activity.purchased & in_training)
    basket_ends = purchases[ends_run(activity.baskets[purchases])]
    owners = rows[basket_ends]
    last = np.flatnonzero(ends_run(owners) & ~starts_run(owners))
    last = np.sort(rng.permutation(last)[:MOST_QUERIES])
    ends = activity.train_end.copy()
    ends[owners[last]] = basket_ends[last - 1] + 1
    return owners[last], ends


def _network(
    activity: Activity, users: np.ndarray, ends: np.ndarray, items: Items, mask_seen: bool, rng: np.random.Generator
) -> Network:
    """Fit the network to tell what these users bought between their `ends` and the end of their training events."""
    places = Ragged.from_spans(np.arange(len(activity.items)), ends, activity.train_end[users])
    places = places.where(activity.purchased[places.items])
    targets = Ragged(places.offsets, activity.items[places.items])
    now = activity.days[places.items[places.offsets[:-1]]]
    histories = histories_of(activity, (activity.offsets[users], ends), now, None, mask_seen)
    miss_share = min(MOST_MISSES / max(len(users) * DEFAULT_POOL, 1), 1)
    examples, labels = [], []
    for queries, listed, features in shortlists(items, histories, DEFAULT_POOL):
        hits = pd.Index(listed.pairs).isin(targets.take(queries).pairs)
        kept = hits | (rng.random(len(hits)) < miss_share)
        features, hits = features[kept], hits[kept]
        rows, new = as_if_new(features)
        launched = rng.random(len(rows)) < LAUNCHES
        examples += [features, new[launched]]
        labels += [hits, hits[rows[launched]]]
    return fit_network(np.concatenate(examples), np.concatenate(labels), miss_share, int(rng.integers(2**32)))
