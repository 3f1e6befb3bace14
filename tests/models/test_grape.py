"""GRAPE against its description, written out for one history at a time."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from greentilt.models.batches import event_examples


def layer_output(layer, inputs):
    attention = layer.block.multi_head_attention

    def heads(values):
        return values.view(len(values), 2, -1).transpose(0, 1)

    queries = [heads(query(x)) for query, x in zip([attention.query, *layer.queries], inputs, strict=True)]
    keys = [heads(key(x)) for key, x in zip([attention.key, *layer.keys], inputs, strict=True)]
    maps = torch.stack([query @ key.mT / query.shape[2] ** 0.5 for query in queries for key in keys])
    logits = torch.tensordot(layer.mix.flatten().softmax(0), maps, 1)
    weights = logits.masked_fill(torch.ones_like(logits).triu(1) > 0, -torch.inf).softmax(2)
    mixed = (weights @ heads(attention.value(inputs[0]))).transpose(0, 1).flatten(1)
    return layer.block.feed_forward(attention.LayerNorm(attention.dense(mixed) + inputs[0]))


def states_and_scores(net, history):
    rows = torch.tensor(history + 1).long()
    positions, indicators = (
        net.position_embedding.weight[: len(rows)],
        net.indicator_embedding(net.bins[rows]),
    )
    by_item, by_indicator = (
        net.LayerNorm(net.item_embedding(rows) + positions),
        net.LayerNorm(indicators + positions),
    )
    for item_layer, indicator_layer in zip(net.item_layers, net.indicator_layers, strict=True):
        by_item = layer_output(item_layer, [by_item, net.LayerNorm(positions), net.LayerNorm(indicators)])
        by_indicator = layer_output(indicator_layer, [by_indicator, net.LayerNorm(positions)])
    gate = net.gate(torch.cat([by_item[-1], by_indicator[-1]])).sigmoid()
    scores = gate * (net.item_embedding.weight @ by_item[-1])
    scores = scores + (1 - gate) * (net.indicator_embedding(net.bins) @ by_indicator[-1])
    return by_item[-1], by_indicator[-1], scores[1:]


def test_the_loss_follows_the_description(planted):
    log = planted.random_log(n_users=12, longest=12)
    model = planted.scramble(planted.make_model("grape", log, precision="float32"))
    assert [model.net.item_layers[0].mix.numel(), model.net.indicator_layers[0].mix.numel()] == [9, 4]
    prefixes = event_examples(log, 8)
    rows = [states_and_scores(model.net, log.items[a:b]) for a, b in zip(prefixes.start, prefixes.first, strict=True)]
    by_item, by_indicator, scores = map(torch.stack, zip(*rows, strict=True))
    contrast = F.cross_entropy(F.cosine_similarity(by_item[:, None], by_indicator, dim=2), torch.arange(len(rows)))
    expected = F.cross_entropy(scores, torch.tensor(prefixes.targets(log)).long()) + 0.14 * contrast
    (batch,) = model.batches(log, 10_000, np.random.default_rng(0))
    assert model.loss(log, batch).item() == pytest.approx(expected.item(), rel=1e-5)
