"""The network that reads is the one that was fitted, and no item's reading depends on the items beside it."""

import numpy as np
import pandas as pd
import pytest
import torch

from greentilt.pcf.library.load import read_types
from greentilt.pcf.reading import network, reader
from greentilt.pcf.reading.amounts import log_ratios, stated_amounts, typical_amounts
from greentilt.pcf.reading.tokens import PLACES
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.weights import ReaderWeights

ITEMS = pd.DataFrame(
    [
        ("Stainless steel water bottle with straw and brush, 750 ml, pack of 2", "Sports > Bottles", "Acme", "Blue"),
        ("Mug", "", "", ""),
        ("", "", "", ""),
        ("Kinderfahrradhelm", "Sport", "", ""),
        ("不锈钢保温杯", "", "", ""),
        ("Samsung 55 inch TV " + "with a stand " * 20, "Electronics", "Samsung", ""),
        ("Qzx", "", "", ""),
    ],
    columns=["title", "category", "brand", "detail"],
)
CLOSE = {"rtol": 1e-3, "atol": 1e-3}


@pytest.fixture(scope="module")
def outputs():
    """Computes all that the network says with one module, from the items' texts with some changes."""
    types, fitted = read_types(), ReaderWeights.load()
    encoder = reader.TextEncoder(types, fitted.vocabulary)
    learnt = pd.DataFrame(fitted.arrays["types"], fitted.type_names).reindex(types["name"], fill_value=0)
    arrays = fitted.arrays | {"types": learnt.to_numpy(np.float32), "kernels": network.mixing_kernels(PLACES)}
    rows = np.random.default_rng(0).integers(len(types), size=(len(ITEMS), 5))
    ratios = log_ratios(stated_amounts(ITEMS["title"])[:, None], typical_amounts(types)[rows])

    def compute(xp, change=lambda texts: texts):
        def convert(values):
            return xp.asarray(values.astype(np.int64 if values.dtype.kind == "i" else np.float32))

        weights = {name: convert(values) for name, values in arrays.items()}
        texts = network.Texts(*map(convert, change(encoder.encode(ITEMS))))
        described = network.Types(*map(convert, encoder.types))
        vectors = network.type_vectors(xp, weights, described, described.bags @ weights["words"][described.words])
        summary = network.summarise(xp, weights, texts)
        return [
            network.type_log_odds(xp, weights, texts, summary, vectors),
            *network.sizes(xp, weights, summary, vectors, convert(rows), convert(ratios)),
            network.untyped_measures(weights, summary),
        ]

    return compute


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.asarray(one), other, equal_nan=False, **CLOSE)


def test_numpy_and_torch_agree(outputs):
    assert_close(outputs(torch), outputs(np))


def test_padding_changes_nothing(outputs):
    def padded(texts):
        wider = (np.pad(values, ((0, 0), (0, 5)), constant_values=-(values is texts.type)) for values in texts)
        return network.Texts(*wider)

    assert_close(outputs(np, padded), outputs(np, lambda texts: texts.trimmed(np.arange(len(ITEMS)))))


@pytest.mark.parametrize(("chunk_rows", "batch_rows"), [(1, 1), (5, 2)])
def test_an_item_is_read_alike_in_any_batch_and_order(monkeypatch, chunk_rows, batch_rows):
    shipped = reader.reader_of(EstimateSettings())
    together = shipped.read(ITEMS)
    monkeypatch.setattr(reader, "CHUNK_ROWS", chunk_rows)
    monkeypatch.setattr(reader, "BATCH_ROWS", batch_rows)
    apart = shipped.read(ITEMS[::-1]).take(slice(None, None, -1))
    np.testing.assert_array_equal(apart.type, together.type)
    np.testing.assert_array_equal(apart.family, together.family)
    assert_close(apart, together)
    np.testing.assert_allclose(np.exp(together.log_probability).sum(axis=1), 1, rtol=1e-5)
