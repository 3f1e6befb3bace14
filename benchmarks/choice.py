"""What the chosen setting saves on test, and how often its budget holds: python -m benchmarks.choice RUN_FOLDER...

Each folder is a finished `greentilt run`, whose stored candidates and footprints are read. Give the seeds of one
catalog together, and each table ends with their means.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.runs import impacts_of, open_run
from greentilt.data.candidates import Heldout
from greentilt.evaluation import frontier
from greentilt.evaluation.choice import ChoiceSettings, choose, clearly_greener
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.settings import RerankSettings
from greentilt.store.locations import Location

SETTINGS, CHOICE = RerankSettings(), ChoiceSettings()
METHODS = "linear", "utility"
SAVINGS = np.arange(1, 8) / 10  # where the frontiers are compared


def load(folder, backbone):
    """The validation queries, the test queries and the items' footprints."""
    run = open_run(Location.parse(folder), backbone)
    return run.validation, run.test, impacts_of(run, run.footprints)


def points(rule, grid, heldout, impacts):
    return frontier.points(rule.sweep(heldout, impacts, grid, SETTINGS.k), grid)


def decide(validation, impacts, settings):
    """From validation alone: each method's rule, grid and chosen setting, and the method that would ship."""
    plans, curves = {}, {}
    for method in METHODS:
        rule = Reranker.named(method).configured(settings, {}).fitted(validation)
        grid = rule.grid(validation, impacts, settings)
        curves[method] = points(rule, grid, validation, impacts)
        plans[method] = rule, grid, grid[choose(curves[method], CHOICE)]
    overtaken = not plans["utility"][2] or clearly_greener(curves["linear"], curves["utility"], CHOICE)
    return plans, "linear" if overtaken else "utility"


def outcomes(plans, shipped, test, impacts):
    rows = {name: points(rule, [0, setting], test, impacts).iloc[1] for name, (rule, _, setting) in plans.items()}
    return pd.DataFrame(rows | {"decision": rows[shipped]}).T[["kg_change", "ndcg_change", "ndcg_change_se"]]


def frontiers(plans, heldout, impacts):
    rows = {}
    for method, (rule, grid, _) in plans.items():
        curve = points(rule, grid, heldout, impacts)
        rows[method] = np.interp(SAVINGS, -curve["kg_change"], curve["ndcg_change"], right=np.nan)
    return pd.DataFrame(rows, [f"{saving:.0%}" for saving in SAVINGS]).T


def redrawn(plans, events, impacts, draws):
    """The users are halved anew for each draw, and calibration and choice made afresh. The grids stay."""
    settings = RerankSettings(lambdas=plans["linear"][1], grids={"utility": plans["utility"][1]})
    users, user_of = np.unique(events.users, return_inverse=True)
    random, tables = np.random.default_rng(0), []
    for _ in range(draws):
        first = (random.permutation(len(users)) < len(users) // 2)[user_of]
        validation, test = events.take(np.flatnonzero(first)), events.take(np.flatnonzero(~first))
        tables.append(outcomes(*decide(validation, impacts, settings), test, impacts))
    table = pd.concat(tables)
    return table.assign(held=table["ndcg_change"] >= -CHOICE.budget).groupby(level=0, sort=False).mean()


def measure(validation, test, impacts, draws):
    events = Heldout.join([validation, test])
    events = events.take(np.argsort(events.users, kind="stable"))
    plans, shipped = decide(validation, impacts, SETTINGS)
    yield "Chosen on validation, measured on test", outcomes(plans, shipped, test, impacts)
    yield "NDCG change at a saving, on test", frontiers(plans, test, impacts)
    yield "NDCG change at a saving, on all held-out events", frontiers(plans, events, impacts)
    if draws:
        yield f"Means over {draws} halves of all held-out events", redrawn(plans, events, impacts, draws)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--backbone", default="sasrec")
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    results = {}
    for run in arguments.runs:
        for title, table in measure(*load(run, arguments.backbone), arguments.draws):
            results.setdefault(title, {})[run] = table
    for title, tables in results.items():
        if len(tables) > 1:
            tables["mean"] = sum(tables.values()) / len(tables)
        print(f"\n{title}\n{pd.concat(tables).to_string(float_format='{:.1%}'.format)}")


if __name__ == "__main__":
    main()
