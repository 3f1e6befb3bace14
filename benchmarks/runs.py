"""The stored candidates and footprints of a finished run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.candidates import Heldout
from greentilt.data.catalog import Catalog
from greentilt.data.indicators import CARBON_ALONE, Impacts
from greentilt.data.stored_candidates import PARTS, read_heldout, user_shards
from greentilt.data.stored_log import read_item_ids
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location


@dataclass(frozen=True)
class Run:
    item_ids: np.ndarray
    footprints: pd.DataFrame
    validation: Heldout
    test: Heldout


def open_run(folder: Location, backbone: str | None) -> Run:
    store, summary = StageCache(folder), (folder / "summary.json").read_json()
    backbone = backbone or summary["decision"]["backbone"]
    stages, prefix = summary["stages"], f"candidates-{backbone}-"
    candidates = store.open(next((name for name in stages["all"] if name.startswith(prefix)), stages["data"]))
    shards = user_shards(summary["data"]["users"])
    parts = (Heldout.join([read_heldout(candidates.folder, part, users) for users in shards]) for part in PARTS)
    numbered_by = stages["models"].get(backbone) or stages["data"]  # a model may list items that the log lacks
    return Run(read_item_ids(store.open(numbered_by).folder), (folder / "footprints.parquet").read_frame(), *parts)


def catalog_of(footprints: pd.DataFrame) -> Catalog:
    items = footprints[["item_id", "title"]].assign(category="", price=np.nan)
    return Catalog("the footprints", items, None, CARBON_ALONE).with_footprints(footprints)


def impacts_of(run: Run, footprints: pd.DataFrame) -> Impacts:
    return catalog_of(footprints).impacts(run.item_ids)
