"""The stored candidates and footprints of a finished run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt_core.indicators import KG, Impacts
from greentilt_core.storage import Location
from jobs.folder.log import read_item_ids
from jobs.folder.store import RunStore
from jobs.placement.tasks import user_shards
from jobs.stages.candidates import PARTS, read_heldout
from rerank.candidates import Heldout


@dataclass(frozen=True)
class Run:
    item_ids: np.ndarray
    footprints: pd.DataFrame
    validation: Heldout
    test: Heldout


def open_run(folder: Location, backbone: str | None) -> Run:
    store, summary = RunStore(folder), (folder / "summary.json").read_json()
    stages, prefix = summary["stages"], f"candidates-{backbone or summary['decision']['backbone']}-"
    candidates = store.open(next((name for name in stages["all"] if name.startswith(prefix)), stages["data"]))
    shards = user_shards(candidates.facts["users"])
    parts = (Heldout.join([read_heldout(candidates.folder, part, users) for users in shards]) for part in PARTS)
    return Run(read_item_ids(store.open(stages["data"]).folder), (folder / "footprints.parquet").read_frame(), *parts)


def impacts_of(run: Run, footprints: pd.DataFrame) -> Impacts:
    rows = pd.Index(footprints["item_id"]).get_indexer(pd.Index(run.item_ids))
    return Impacts.of(pd.DataFrame({KG: footprints["kg_expected"]}), rows=rows)
