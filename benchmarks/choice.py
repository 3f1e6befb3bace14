"""What a default run's choice saves on test, and how often its budgets hold: python -m benchmarks.choice RUN_FOLDER...

Each folder is a finished `greentilt run`, whose stored candidates and catalog are read.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.runs import open_run
from greentilt.data.candidates import Heldout
from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.evaluation.frontier import all_points
from greentilt.rerank.methods.purchase import PurchaseRule
from greentilt.rerank.methods.utility import UtilityRule
from greentilt.rerank.pilot import Pilot
from greentilt.rerank.settings import RerankSettings
from greentilt.serving.finished_run import FinishedRun
from greentilt.store.locations import Location
from greentilt.store.summary import read_summary

SETTINGS, CHOICE = RerankSettings(), ChoiceSettings()
EQUAL_LOSS = 0.04  # of NDCG, where the two rules are compared
COLUMNS = ["ndcg_change", "revenue_change", "bought_kg_change", "bought_kg_change_low", "bought_kg_change_high"]


def as_decided(summary):
    row = summary.decision
    return {name: row.level(name) for name in (*COLUMNS, "kg_change")}


def at_equal_loss(validation, test, impacts):
    """Each rule without a guard, at the last setting before it loses more on validation. The changes are on test."""
    pilot, changes = Pilot(validation, True, impacts, SETTINGS.k), {}
    for rule in PurchaseRule(guard="none", caution=0), UtilityRule():
        rule = pilot.fitted(rule, CHOICE)
        grid = rule.grid(validation, impacts, SETTINGS)
        on_validation, on_test = (
            all_points(rule.sweep(part, impacts, grid, SETTINGS.k), grid, impacts, False) for part in (validation, test)
        )
        for name, read in ("validation", on_validation), ("test", on_test):
            point = on_test.iloc[np.argmax(read["ndcg_change"] < -EQUAL_LOSS) - 1]
            changes |= {(f"loss on {name}", f"{rule.name}: {column}"): point[column] for column in COLUMNS[:3:2]}
    return changes


def redrawn(events, impacts, draws):
    """The users are halved anew for each draw. All that a run learns from validation is learnt from one half."""
    users, user_of = np.unique(events.users, return_inverse=True)
    random, rows = np.random.default_rng(0), []
    for _ in range(draws):
        first = (random.permutation(len(users)) < len(users) // 2)[user_of]
        validation, test = events.take(np.flatnonzero(first)), events.take(np.flatnonzero(~first))
        pilot = Pilot(validation, True, impacts, SETTINGS.k)
        rule = pilot.fitted(PurchaseRule(), CHOICE)
        points = pilot.try_out(CHOICE, rule, with_footprint_errors=False)
        pair = [0, points["setting"][choose(points, CHOICE)]]
        rows.append(all_points(rule.sweep(test, impacts, pair, SETTINGS.k), pair, impacts, False).iloc[1])
    table = pd.DataFrame(rows)
    revenue = table["revenue_change"].dropna()
    held = {"NDCG held": table["ndcg_change"] >= -CHOICE.budget, "revenue held": revenue >= -CHOICE.revenue_budget}
    return {name: each.mean() for name, each in held.items()} | table[COLUMNS[:3]].mean().to_dict()


def measure(folder, draws):
    summary, run = read_summary(folder), open_run(folder, None)
    impacts = FinishedRun(folder, summary).catalog.impacts(run.item_ids)
    yield "The decision, on test", as_decided(summary)
    if impacts.revenue is None:
        yield f"Without a guard, at a loss of {EQUAL_LOSS:.0%}", at_equal_loss(run.validation, run.test, impacts)
    if draws:
        events = Heldout.join([run.validation, run.test]).with_hits()  # the others add nothing to these figures
        events = events.take(np.argsort(events.users, kind="stable"))
        yield f"Over {draws} halves of all held-out events", redrawn(events, impacts, draws)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    results = {}
    for run in arguments.runs:
        for title, row in measure(Location.parse(run), arguments.draws):
            results.setdefault(title, {})[Path(run).name] = row
    for title, rows in results.items():
        table = pd.DataFrame(rows, dtype=float)
        print(f"\n{title}\n{table.assign(mean=table.mean(axis=1)).to_string(float_format='{:.1%}'.format)}")


if __name__ == "__main__":
    main()
