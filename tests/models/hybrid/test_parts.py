"""The hybrid's arithmetic, beside slow textbook forms of it."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from scipy.special import expit

from greentilt.data.activity import Activity
from greentilt.data.log import offsets_of
from greentilt.models.backbones.hybrid import counts, neighbours, shortlist, titles
from greentilt.models.backbones.hybrid.model import histories_of, item_arrays, items_of, shortlists
from greentilt.models.backbones.hybrid.network import Network, fit_network, loss_gradients, probabilities
from greentilt.models.backbones.hybrid.sparse import best_of_product

ITEMS = 9
HISTORIES = st.lists(st.lists(st.integers(0, ITEMS - 1), min_size=1, max_size=30), min_size=1, max_size=6)


class InProcess:
    def map(self, label, work, shards):
        return list(map(work, shards))

    def map_reduce(self, label, split, shards, combine):
        return [combine(index, pieces) for index, pieces in enumerate(zip(*map(split, shards), strict=True))]


def activity_of(histories, n_items=ITEMS, basket=1):
    offsets, items = offsets_of(np.array(list(map(len, histories)))), np.concatenate(histories).astype(np.int32)
    baskets = np.concatenate(
        [start + np.arange(len(h)) // basket for start, h in zip(offsets, histories, strict=False)]
    )
    details = baskets.astype(np.int32), np.ones(len(items), bool), np.zeros(len(items))
    return Activity(np.arange(n_items), offsets, items, *details, offsets[1:], offsets[1:])


def matrix_of(activity):
    sold, size = counts.sales(activity, activity.train_end), len(activity.item_ids)
    return neighbours.neighbours(activity, activity.train_end, sold.weight, csr_array((size, size)), InProcess()), sold


@given(HISTORIES)
def test_co_purchases_equal_a_loop_over_all_pairs(histories):
    expected = np.zeros((3, ITEMS, ITEMS))
    for history in histories:
        weight = min(counts.USUAL_HISTORY / len(history), 1) ** 0.5
        for a, first in enumerate(history):
            for b, second in enumerate(history):
                if first != second and abs(a - b) <= counts.WINDOW:
                    expected[0 if b > a else 1, first, second] += weight * counts.SOON ** (abs(a - b) - 1)
                    expected[2, first, second] += weight * counts.NEAR ** (abs(a - b) - 1)
    activity = activity_of(histories)
    found = counts.co_purchases(activity, activity.train_end, slice(None))
    np.testing.assert_allclose([each.toarray() for each in found], expected, rtol=1e-5)


@given(HISTORIES, st.integers(1, 40))
def test_shards_of_users_add_up_to_the_whole(histories, shard_events):
    whole = matrix_of(activity_of(histories))[0].toarray()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "SHARD_EVENTS", shard_events)
        patch.setattr(neighbours, "BLOCK_ITEMS", 4)
        np.testing.assert_allclose(matrix_of(activity_of(histories))[0].toarray(), whole, rtol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_a_cut_product_holds_the_largest_entries_of_the_whole_one(seed, keep):
    random = np.random.default_rng(seed)
    left, right = (random.integers(0, 3, shape) * random.integers(0, 2, shape) for shape in ((7, 5), (5, 35)))
    expected = left @ right
    np.fill_diagonal(expected, 0)
    np.put_along_axis(expected, np.argsort(-expected, kind="stable")[:, keep:], 0, axis=1)
    assert (best_of_product(csr_array(left), csr_array(right), keep, np.arange(7)).toarray() == expected).all()


def test_titles_are_compared_by_their_rare_words():
    texts = pd.Series(["Green tea, 50 bags", "GREEN TEA loose", "green soap", "", "緑茶", "茶 cup"], dtype="str")
    index, vectors = titles.TitleIndex.of(texts, np.zeros(len(texts)))
    words = [["green", "tea", "50", "bags"], ["green", "tea", "loose"], ["green", "soap"], [], "緑茶", ["茶", "cup"]]
    frequency = Counter(word for each in words for word in each)
    table = pd.DataFrame([{word: np.log(1 + 6 / frequency[word]) for word in each} for each in words]).fillna(0)
    unit = table.div(np.linalg.norm(table, axis=1), axis=0).fillna(0).to_numpy()
    expected = (unit @ unit.T * (1 - np.eye(6))) ** 2
    found = neighbours.similar_titles(vectors, index.postings, InProcess())
    np.testing.assert_allclose(found.toarray(), expected, rtol=1e-5)
    np.testing.assert_allclose(index.vectors(texts[:2] + " unheard").toarray(), vectors[:2].toarray())


def test_a_bot_and_a_common_word_cost_in_proportion_to_their_size():
    size = 20_000
    bot = activity_of([np.arange(size)], size)
    assert counts.co_purchases(bot, bot.train_end, slice(None))[0].nnz <= 2 * counts.WINDOW * size
    index, _ = titles.TitleIndex.of(pd.Series([f"mug {n}" for n in range(size)], dtype="str"), np.zeros(size))
    assert np.diff(index.postings.indptr).max() == titles.ITEMS_PER_WORD


@given(HISTORIES, st.integers(1, 3), st.booleans())
def test_features_equal_dense_products_with_the_decayed_history(histories, basket, mask_seen):
    activity = activity_of(histories, basket=basket)
    matrix, sold = matrix_of(activity)
    items = items_of(item_arrays(matrix, sold), pd.Series([""] * ITEMS))
    queries = histories_of(
        activity, (activity.offsets[:-1], activity.train_end), np.zeros(len(histories)), None, mask_seen
    )
    ((_, listed, features),) = shortlists(items, queries, 100)
    by_kind = matrix.toarray().reshape(ITEMS, neighbours.KINDS, ITEMS)
    for row, history in enumerate(histories):
        found, described = (each[listed.rows == row] for each in (listed.items, features))
        assert sorted(found) == sorted(set(range(ITEMS)) - set(history if mask_seen else ()))
        ages = (len(history) - 1) // basket - np.arange(len(history)) // basket
        weights = (shortlist.LONG_DECAY**ages > shortlist.FAINTEST) / np.sqrt(np.bincount(ages)[ages])
        for place, decay in enumerate((shortlist.SHORT_DECAY, shortlist.LONG_DECAY)):
            expected = np.einsum("e,ekj->jk", weights * decay**ages, by_kind[history])[found]
            np.testing.assert_allclose(described[:, place : shortlist.OWN : 2] ** 2, expected, rtol=1e-4, atol=1e-9)
        for place, decay in enumerate(shortlist.OWN_DECAYS):
            share = np.bincount(history, decay**ages, ITEMS) / (decay ** np.arange(ages[0] + 1)).sum()
            np.testing.assert_allclose(described[:, shortlist.OWN + place] ** 2, share[found], rtol=1e-4, atol=1e-9)


def test_the_networks_gradient_equals_finite_differences():
    random = np.random.default_rng(0)
    shapes = (4, 3), 3, 3, 4, 1
    network, features = Network(*(random.normal(size=shape) for shape in shapes)), random.normal(size=(20, 4))
    hits, weights = random.random(20) < 0.4, random.random(20)

    def loss(name, flat):
        w = network._replace(**{name: flat.reshape(getattr(network, name).shape)})
        logits = np.maximum(features @ w.hidden + w.hidden_bias, 0) @ w.output + features @ w.direct + w.bias
        return np.mean(weights * (np.logaddexp(0, logits) - hits * logits))

    for name, gradient in loss_gradients(network, features, hits, weights)._asdict().items():
        expected = approx_fprime(getattr(network, name).ravel(), lambda flat, name=name: loss(name, flat))
        np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-5)


def test_the_network_recovers_planted_probabilities_from_weighted_and_sampled_examples():
    random = np.random.default_rng(0)
    features = np.zeros((300_000, shortlist.N_FEATURES), np.float32)
    features[:, :3] = random.normal(5, 2, (len(features), 3))
    truth = expit(0.5 * features[:, 0] - np.abs(features[:, 1] - 5) - 5)
    hits = random.random(len(truth)) < truth
    kept = hits | (random.random(len(truth)) < 0.2)
    found = probabilities(fit_network(features[kept], hits[kept], np.where(hits, 0.5, 1)[kept], 0.2, 0), features)
    assert found.sum() == pytest.approx(truth.sum(), rel=0.03)
    assert np.abs(found - truth).mean() < 0.1 * truth.mean()
