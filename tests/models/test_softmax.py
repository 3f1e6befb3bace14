import numpy as np
import pytest
import torch
import torch.nn.functional as F

from greentilt.data.log import Ragged
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.backbone import Backbone
from greentilt.models.dropout import drop
from greentilt.models.ranking import top_k
from greentilt.models.seeding import seeded
from greentilt.models.settings import TrainSettings
from greentilt.models.softmax import CandidateSampler, cross_entropy
from greentilt.models.training import Trainer


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_chunks_equal_dense_float64(bfloat16, tolerance):
    with seeded(0):
        states, items = torch.randn(75, 8).requires_grad_(), (torch.randn(30_000, 8) / 2).requires_grad_()
        targets, offsets = torch.randint(15_000, (75,)), torch.rand(30_000)
    logits = states.double() @ items.double().T + offsets
    rivals = logits[:, 15_000:].topk(40).indices.flatten().numpy() + 15_000
    excluded = Ragged.from_pairs(np.repeat(np.arange(75) // 2 * 2, 40), rivals, 75)
    logits[excluded.rows, excluded.items] = -torch.inf
    ours, dense = (
        cross_entropy(states, items, targets, offsets, excluded, bfloat16),
        F.cross_entropy(logits, targets),
    )
    assert ours.item() == pytest.approx(dense.item(), rel=tolerance)
    for got, expected in zip(*(torch.autograd.grad(3 * loss, [states, items]) for loss in (ours, dense)), strict=True):
        assert (got - expected).norm() < tolerance * expected.norm()


def test_the_correction_makes_the_sampled_sum_unbiased():
    rng = np.random.default_rng(0)
    counts = 1000 // np.arange(1, 61)
    sampler, total = CandidateSampler(counts, 12), np.zeros(60)
    for _ in range(4000):
        items, offsets = sampler.draw(rng.choice(60, 10, p=counts / counts.sum()), rng)
        total[items] += np.exp(offsets)
    np.testing.assert_allclose(total / 4000, 1, atol=0.1)


@pytest.mark.parametrize("settings", [{"sampled_softmax": 10}, {"precision": "bfloat16"}])
def test_the_cheaper_losses_learn(planted, settings):
    log = planted.ring_log()
    queries = log.heldout("test", True)
    lists = top_k(planted.fit(planted.make_trainer("sasrec", log, epochs=10, **settings)), log, queries, 5).items
    assert ndcg_and_hit(lists, queries.targets, 5)[1].mean() > 0.9


def test_a_million_items_need_no_batch_by_items_array(planted):
    rng = np.random.default_rng(0)
    log = planted.make_log([rng.integers(0, 1_000_000, 8) for _ in range(150)], n_items=1_000_000)
    settings = TrainSettings(size=4, batch_size=400, window=8, validate_every=1)
    trainer = Trainer(Backbone.named("sasrec")().build(settings, log, None, 0), log, 0)
    with torch.profiler.profile(profile_memory=True) as profile:
        assert trainer.run_epoch().ndcg is not None
    table_bytes = 4 * 4 * 1_000_001
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 2 * table_bytes


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_keeps_the_mean(rate):
    layer, ones = torch.nn.Dropout(rate), torch.ones(1001, 333)
    with seeded(0):
        dropped = drop(ones, layer)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert drop(ones, layer.eval()) is ones
