"""Scores on which nothing can be measured are refused, and honest ones are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.own_scores import check_scores
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.errors import InputError


def check(hit_ranks, size=50, pool=None, k=10):
    """Each row of `hit_ranks` holds the places of one user's held-out items."""
    users = np.arange(len(hit_ranks))
    items = np.tile(np.arange(size), len(users))
    candidates = pd.DataFrame({"user": users.repeat(size), "item": items, "score": 1 / (1 + items)})
    heldout = pd.DataFrame({"user": users.repeat(hit_ranks.shape[1]), "item": hit_ranks.ravel()})
    check_scores(read_candidates(candidates), read_heldout(heldout), pool, k)


def drawn(users, power, seed=0, hits=1):
    chance = np.arange(1, 51.0) ** -power
    return np.random.default_rng(seed).choice(50, (users, hits), p=chance / chance.sum())


@pytest.mark.parametrize(
    ("hit_ranks", "options", "message"),
    [
        (np.tile(np.arange(4), (3, 1)), {"size": 4}, "every candidate is a held-out item"),
        (np.zeros((3, 1), int), {"size": 10}, "no user has more than 10 candidates"),
        (np.zeros((3, 1), int), {"pool": 10}, "no user has more than 10 candidates"),
        (drawn(400, 0), {}, "400 users no better than chance"),
        (drawn(400, 0, hits=5), {}, "no better than chance"),
        (49 - drawn(400, 0.6), {}, "worse than chance"),
        (np.full((40, 1), 45), {"pool": 20}, "no user's held-out item is among"),
    ],
)
def test_each_cause_is_named(hit_ranks, options, message):
    with pytest.raises(InputError, match=f"{message}.*Nothing can be measured"):
        check(hit_ranks, **options)


@settings(max_examples=30)
@given(st.integers(2, 300), st.integers(0, 10**6))
def test_an_honest_sample_of_any_size_passes(users, seed):
    check(drawn(users, 0.6, seed))


def test_a_weak_signal_passes_where_the_sample_shows_it():
    check(drawn(5000, 0.1))
