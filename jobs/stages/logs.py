"""The stage that turns interactions into a split log."""

import pandas as pd

from greentilt_core.data_settings import DataSettings
from greentilt_core.splits import id_codes, prepare, split_sizes
from greentilt_core.storage import Location
from jobs.folder.log import ARRAYS, write_ids
from jobs.folder.store import Facts, RunStore, Stage


def log_stage(store: RunStore, interactions: pd.DataFrame, settings: DataSettings) -> Stage:
    # Each id is looked up once. A categorical column has the same content hash as its text.
    interactions = interactions.assign(
        **{name: pd.Categorical.from_codes(*id_codes(interactions[name])) for name in ("user_id", "item_id")}
    )

    def build(folder: Location) -> Facts:
        prepared = prepare(interactions, settings)
        log, seen, dropped = prepared.log, prepared.filtered, prepared.dropped
        write_ids(folder, prepared.user_ids, log.item_ids)
        arrays = {name: getattr(log, name) for name in ARRAYS}
        (folder / "log.safetensors").write_arrays(
            arrays | {"filtered_offsets": seen.offsets, "filtered_items": seen.items}
        )
        return {"users": log.n_users, "items": log.n_items, "events": split_sizes(log), "dropped": dropped}

    return store.stage("log", {"data": settings}, {"interactions": interactions}, build)
