"""What the chosen setting saves on test, and how often its budget holds: python -m benchmarks.choice RUN_FOLDER...

Each folder is a finished `greentilt run`, whose stored candidates and footprints are read. Give the seeds of one
catalog together, and each table ends with their means.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from greentilt_core import frontier
from greentilt_core.choice import ChoiceSettings, choose
from greentilt_core.indicators import KG, Impacts
from greentilt_core.storage import Location
from jobs.candidates import PARTS, read_heldout
from jobs.logs import read_item_ids
from jobs.tasks import user_shards
from rerank.candidates import Heldout
from rerank.lists import sweep
from rerank.plan import plan
from rerank.settings import RerankSettings

SETTINGS, CHOICE = RerankSettings(), ChoiceSettings()
SAVINGS = np.arange(1, 8) / 10  # where the frontiers are compared


def stage(run, name):
    found = list(Path(run).glob(f"stages/{name}-*/manifest.json"))
    if len(found) != 1:
        raise SystemExit(f"{run} has {len(found)} finished stages named {name}. Give a folder that holds one run.")
    return Location.parse(found[0].parent)


def load(run, backbone):
    """The validation queries, the test queries and the items' footprints."""
    log, candidates = stage(run, "log"), stage(run, f"candidates-{backbone}")
    shards = user_shards((log / "manifest.json").read_json()["facts"]["users"])
    validation, test = (Heldout.join([read_heldout(candidates, part, users) for users in shards]) for part in PARTS)
    footprints = (stage(run, "footprints") / "footprints.parquet").read_frame()
    rows = pd.Index(footprints["item_id"]).get_indexer(read_item_ids(log))
    return validation, test, Impacts.of(pd.DataFrame({KG: footprints["kg_expected"]}), rows=rows)


def points(rule, grid, heldout, impacts):
    return frontier.points(sweep(rule, grid, heldout, impacts, SETTINGS.k), grid)


def decide(method, validation, impacts):
    """The rule, its grid and the position of the chosen setting, from validation alone."""
    rule, grid = plan(method, validation, impacts, SETTINGS)
    return rule, grid, choose(points(rule, grid, validation, impacts), CHOICE)


def measure(method, validation, test, impacts, draws):
    """Per table, one row of figures."""
    events = Heldout.join([validation, test])
    events = events.take(np.argsort(events.users, kind="stable"))
    rule, grid, chosen = decide(method, validation, impacts)
    on_test, on_all = (points(rule, grid, part, impacts) for part in (test, events))
    choice = on_test.loc[chosen, ["kg_change", "ndcg_change", "ndcg_change_se"]].to_dict()
    return {
        "Chosen on validation, measured on test": choice | (redrawn(method, events, impacts, draws) if draws else {}),
        "NDCG change at a saving, on test": along(on_test),
        "NDCG change at a saving, on all held-out events": along(on_all),
    }


def along(curve):
    changes = np.interp(SAVINGS, -curve["kg_change"], curve["ndcg_change"], right=np.nan)
    return {f"{saving:.0%}": change for saving, change in zip(SAVINGS, changes, strict=True)}


def redrawn(method, events, impacts, draws):
    """All held-out events, with the users halved anew for each draw. Calibration, grid and choice are made afresh."""
    users, user_of = np.unique(events.users, return_inverse=True)
    random, outcomes = np.random.default_rng(0), []
    for _ in range(draws):
        first = (random.permutation(len(users)) < len(users) // 2)[user_of]
        rule, grid, chosen = decide(method, events.take(np.flatnonzero(first)), impacts)
        outcomes.append(points(rule, [0, grid[chosen]], events.take(np.flatnonzero(~first)), impacts).iloc[1])
    table = pd.DataFrame(outcomes)
    return {"halves: held": (table["ndcg_change"] >= -CHOICE.budget).mean(), "halves: kg": table["kg_change"].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--backbone", default="sasrec")
    parser.add_argument("--methods", nargs="+", default=["linear", "utility"])
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    tables = {}
    for run in arguments.runs:
        data = load(run, arguments.backbone)
        for method in arguments.methods:
            for title, row in measure(method, *data, arguments.draws).items():
                tables.setdefault(title, {})[Path(run).name, method] = row
    for title, rows in tables.items():
        table = pd.DataFrame(rows).T
        if len(arguments.runs) > 1:
            table = pd.concat([table, pd.concat({"mean": table.groupby(level=1, sort=False).mean()})])
        print(f"\n{title}\n{table.to_string(float_format='{:.1%}'.format)}")


if __name__ == "__main__":
    main()
