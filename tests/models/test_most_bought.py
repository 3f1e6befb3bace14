from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.models.most_bought import most_bought_pools


@given(st.lists(st.tuples(st.sampled_from("uvw"), st.sampled_from("abcdef"))), st.integers(1, 7))
def test_a_shoppers_own_counts_come_first_and_popularity_breaks_ties(events, pool):
    frame = pd.DataFrame([*events, *(("u", item) for item in "abc")], columns=["user_id", "item_id"])
    log = split_log(frame, DataSettings(mask_seen=False)).log
    queries, allowed, sold = log.heldout("test", False), np.arange(log.n_items) != 1, Counter(log.train.items)
    pools = most_bought_pools(log, queries, pool, allowed)
    for user, end, items in zip(queries.users, queries.history_end, pools.items, strict=True):
        own = Counter(log.items[log.offsets[user] : end])
        expected = sorted(((own[item], sold[item]) for item in np.flatnonzero(allowed)), reverse=True)[:pool]
        assert [(own[item], sold[item]) for item in items if item >= 0] == expected
