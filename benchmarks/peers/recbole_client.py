"""Our side of the peers that run in stock RecBole's environment: their input files, and the call."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.log import Log
from greentilt.models.backbone import Backbone
from greentilt.models.features import path_levels
from greentilt.models.recbole_names import recbole_names


def write_atomic_files(folder: Path, log: Log, catalog: pd.DataFrame) -> None:
    """The log in RecBole's format. Users and items are named by their index, events timed by their place."""
    (folder / "log").mkdir()
    users = np.repeat(np.arange(log.n_users), np.diff(log.offsets))
    places = np.arange(len(users)) - log.offsets[users]
    events = pd.DataFrame({"user_id:token": users, "item_id:token": log.items, "timestamp:float": places})
    events.to_csv(folder / "log" / "log.inter", sep="\t", index=False)
    items = {
        "item_id:token": np.arange(log.n_items),
        "category:token_seq": ["|".join(path_levels(path)) for path in catalog["category"]],
        "brand:token": catalog["brand"].to_numpy(),
    }
    pd.DataFrame(items).to_csv(folder / "log" / "log.item", sep="\t", index=False)


def ask_recbole(python: str, folder: Path, task: str, backbone: str, config: dict, **request: Any) -> Any:
    no_negatives = {"train_neg_sample_args": None} if Backbone.named(backbone).sequential else {}
    model = recbole_names()[backbone.lower()]
    return ask(python, folder, "recbole_stock.py", task=task, model=model, config=no_negatives | config, **request)


def ask(python: str, folder: Path, script: str, **request: Any) -> Any:
    # -P keeps the scripts' folder off the path, where a peer's file could shadow its library.
    command = [str(Path(python).absolute()), "-P", str(Path(__file__).absolute().with_name(script))]
    done = subprocess.run(command, input=json.dumps(request), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{script} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])
