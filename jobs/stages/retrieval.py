"""The stage that exports `folded` as user vectors and a faiss index, whose inner product is score - price * cost."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.data.stored_log import load_log
from greentilt.evaluation.decision import Curve
from greentilt.jobs.placement.tasks import Tasks
from greentilt.models import folder as models
from greentilt.rerank.costs import item_costs
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

INDEX, ITEMS, USERS = "items.faiss", "items.parquet", "users.parquet"


def retrieval_stage(store: StageCache, tasks: Tasks, data: Artifact, folded: Curve, impacts: Impacts) -> Artifact:
    assert isinstance(folded.ranked.scorer, BackboneScorer)
    scorer, shards = folded.ranked.scorer, folded.ranked.shards
    assert folded.policy.rule is not None
    cost = item_costs(folded.policy.rule, impacts)

    def build(folder: Location) -> dict:
        work = partial(_export_shard, scorer, cost, folded.setting or 0, folder)
        users = pa.concat_tables(tasks.map(f"Exporting the vectors of {scorer.name}", work, shards, wants_gpu=True))
        parquet = pa.BufferOutputStream()
        pq.write_table(users, parquet)
        (folder / USERS).write_bytes(parquet.getvalue().to_pybytes())
        return {"users": len(users)}

    inputs = {"data": data, "model": folded.ranked.model, "cost": pd.DataFrame({"cost": cost})}
    return store.stage(f"faiss-{scorer.name}", {"price": folded.setting, "mask_seen": scorer.mask_seen}, inputs, build)


def _export_shard(scorer: BackboneScorer, cost: np.ndarray, price: float, folder: Location, shard: range) -> pa.Table:
    """The vectors of those users whom the model knows. The first shard also writes the items."""
    import torch

    from greentilt.rerank.folded import fold_items, fold_users

    assert scorer.model is not None
    stored = load_log(scorer.folder)
    log = stored.log.unsplit()
    model, trained_on = models.load_model(scorer.model / scorer.serving_weights, scorer.folder)
    known = models.read_known(scorer.model, trained_on)
    with torch.no_grad():
        states, vectors = (factor.cpu().numpy() for factor in model.factors(log, log.serving(np.array(shard))))
    if shard.start == 0:
        _write_items(folder, fold_items(vectors, cost, price)[known.items], log.item_ids[known.items])
    users = np.array(shard)[known.users[shard]]
    folded = fold_users(states[known.users[shard]])
    seen = np.concatenate([Ragged(log.offsets, log.items).take(users).pairs, stored.filtered.take(users).pairs])
    seen = seen[known.items[seen.astype(np.int32)] & scorer.mask_seen]
    labels = Ragged.from_pairs(seen >> 32, (np.cumsum(known.items) - 1)[seen.astype(np.int32)], len(users))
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
