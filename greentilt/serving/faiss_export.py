"""A model as user vectors and a faiss index, whose inner product is score - price * cost."""

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt.data.log import Ragged
from greentilt.data.stored_log import load_log
from greentilt.models import folder as models
from greentilt.models.folder import serving_weights
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.locations import Location

INDEX, ITEMS, USERS = "items.faiss", "items.parquet", "users.parquet"


def export_shard(scorer: BackboneScorer, cost: np.ndarray, price: float, folder: Location, shard: range) -> pa.Table:
    """Export one shard of users. The first shard also writes the items' index into `folder`.

    Args:
        scorer: Has a dot-product model. The index holds only the items that it allows.
        cost: Each item's cost.
        price: What a unit of cost takes off a score.
        folder: The stage's folder.
        shard: The users' indices.

    Returns:
        The id, the vector and the seen items' labels of each user whom the model knows.
    """
    import torch

    from greentilt.rerank.folded import fold_items, fold_users

    assert scorer.model is not None
    stored = load_log(scorer.data.folder)
    log = stored.log.unsplit()
    model, trained_on = models.load_model(serving_weights(scorer.model.folder), scorer.data.folder)
    known = models.read_trained_ids(scorer.model.folder, trained_on)
    listed = known.items if scorer.allowed is None else known.items & scorer.allowed
    with torch.no_grad():
        states, vectors = (factor.cpu().numpy() for factor in model.factors(log, log.serving_queries(np.array(shard))))
    if shard.start == 0:
        _write_items(folder, fold_items(vectors, cost, price)[listed], log.item_ids[listed])
    users = np.array(shard)[known.users[shard]]
    folded = fold_users(states[known.users[shard]])
    seen = np.concatenate([Ragged(log.offsets, log.items).take(users).pairs, stored.filtered.take(users).pairs])
    seen = seen[listed[seen.astype(np.int32)] & scorer.mask_seen]
    labels = Ragged.from_pairs(seen >> 32, (np.cumsum(listed) - 1)[seen.astype(np.int32)], len(users))
    return pa.table(
        {
            "user_id": pa.array(log.user_ids[users], pa.string()),
            "vector": pa.FixedSizeListArray.from_arrays(folded.ravel(), folded.shape[1]),
            "seen": pa.LargeListArray.from_arrays(labels.offsets, labels.items),
        }
    )


def _write_items(folder: Location, vectors: np.ndarray, item_ids: np.ndarray) -> None:
    import faiss

    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    (folder / INDEX).write_bytes(faiss.serialize_index(index).tobytes())
    (folder / ITEMS).write_frame(pd.DataFrame({"item_id": pd.array(item_ids, dtype="str")}))
