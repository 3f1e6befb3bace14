import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from greentilt.models.backbone import Backbone
from greentilt.models.batches import UnseenItems, causal_examples, event_examples, shuffled
from greentilt.models.settings import TrainSettings


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 12), st.integers(1, 30))
def test_causal_pieces_hold_every_target_once(planted, lengths, window, batch_size):
    log = planted.make_log([np.arange(length) for length in [*lengths, 5]])
    batches = shuffled(causal_examples(log, window), batch_size, np.random.default_rng(0))
    targets = []
    for batch in batches:
        assert len(batch)
        for user, start, first, end in zip(batch.users, batch.start, batch.first, batch.end, strict=True):
            assert log.offsets[user] <= start < first < end <= log.train_end[user]
            assert end - 1 - start <= window
            assert start == log.offsets[user] or first - start >= window / 2
            targets.extend(range(first, end))
    assert sorted(targets) == event_examples(log, window).first.tolist()


def test_memory_follows_the_events(planted):
    rng = np.random.default_rng(0)
    log = planted.make_log([rng.integers(0, 50, 1000) for _ in range(10)])
    pieces = causal_examples(log, 50)
    assert (pieces.end - pieces.start).sum() < 2.1 * len(log.items)
    assert np.isfinite(planted.make_trainer("sasrec", log, window=50).run_epoch().loss)


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=12), min_size=1, max_size=5))
def test_negatives_are_uniform_over_the_unseen(planted, histories):
    log = planted.make_log(histories, n_items=6, held_out=0)
    drawn = UnseenItems(log).draw(np.arange(log.n_users), 6000, np.random.default_rng(0))
    for history, items in zip(histories, drawn, strict=True):
        unseen = sorted(set(range(6)) - set(history)) or list(range(6))
        assert np.unique(items).tolist() == unseen
        np.testing.assert_allclose(np.bincount(items)[unseen] / 6000, 1 / len(unseen), atol=0.03)


def test_an_epoch_of_a_per_user_model_keeps_its_number_of_steps_on_a_large_log():
    bpr = Backbone.named("bpr")()
    steps = [events // bpr.schedule(TrainSettings(), events).batch_size for events in (200_000, 1_000_000, 5_000_000)]
    assert steps == [24, 24, 24]
    assert bpr.schedule(TrainSettings(batch_size=100), 5_000_000).batch_size == 100
