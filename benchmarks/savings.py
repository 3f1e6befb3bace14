"""How much of a saving is real when most footprints are estimates.

    python -m benchmarks.savings RUN --items FILE [--backbone NAME] [--seeds 0 1 2 3 4]

RUN is the folder of a finished run on a catalog with measured footprints, and FILE is that catalog. Each seed hides
80% of them, estimates those from the rest, chooses a setting on validation and weighs its lists on test. Ray is
not started. All changes are in percent.

The same few items lead the lists in every seed, so the seeds share their luck. Dealing the items anew to the places
in the candidate lists shows how the interval fares on other catalogs of this kind.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.local import estimate
from benchmarks.runs import Run, catalog_of, impacts_of, open_run
from greentilt.data.tables.read import read_items
from greentilt.evaluation import frontier
from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.evaluation.measuring import worth_measuring
from greentilt.evaluation.uncertainty import change_interval, exposure
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.settings import RerankSettings
from greentilt.store.locations import Location

HIDDEN_SHARE = 0.8
FOLLOWED = 20  # of the items worth measuring
METHODS = "utility", "linear"
SETTINGS, ON_SHOWN = RerankSettings(), ChoiceSettings(counted_on="shown", revenue_budget=None, margin=1.6)
DEALT, DEALS, DEALT_QUERIES = "items dealt anew", 40, 3000  # deals per seed

Choice = tuple[Reranker, float]


def decide(run: Run, method: str, footprints: pd.DataFrame) -> Choice:
    impacts = impacts_of(run, footprints)
    rule = Reranker.named(method).configured(SETTINGS, {}).fitted(run.validation)
    grid = rule.grid(run.validation, impacts, SETTINGS)
    validation = frontier.points(rule.sweep(run.validation, impacts, grid, SETTINGS.k), grid)
    return rule, grid[choose(validation, ON_SHOWN)]


def weigh(run: Run, choice: Choice, footprints: pd.DataFrame) -> tuple[dict[str, Any], pd.Series]:
    """The saving of re-ranking on `footprints`, and the ids of the items that are then worth measuring."""
    rule, pair = choice[0], [0.0, choice[1]]
    shown, impacts = catalog_of(footprints).footprints_of(run.item_ids), impacts_of(run, footprints)
    point = frontier.points(rule.sweep(run.test, impacts, pair, SETTINGS.k), pair).iloc[1]
    lists = (rule.rerank(run.test.candidates, impacts, setting, SETTINGS.k).ranked for setting in pair)
    before, after = (exposure(ranked, len(shown)) for ranked in lists)
    low, high = change_interval(before, after, shown, point["kg_change_se"], seed=0)
    kg = impacts_of(run, run.footprints).kg
    true, claimed = after @ kg / (before @ kg) - 1, point["kg_change"]
    changes = {"ndcg": point["ndcg_change"], "true": true, "claimed": claimed, "low": low, "high": high}
    changes |= {"width": high - low, "gap": abs(claimed - true), "covered": float(low <= true <= high)}
    row = {name: 100 * value for name, value in changes.items()} | {
        "shown true/expected": after @ kg / (after @ impacts.kg),
        "effective items": before.sum() ** 2 / (before @ before),
    }
    return {"method": rule.name} | row, worth_measuring(before, after, shown, FOLLOWED)["item_id"]


def study(run: Run, items: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    def case(name: str, method: str, table: pd.DataFrame) -> dict[str, Any]:
        return {"case": name, "seed": seed} | weigh(run, decide(run, method, table), table)[0]

    random = np.random.default_rng(seed)
    hidden = random.permutation(len(items)) < HIDDEN_SHARE * len(items)
    blanked = items.assign(kg_co2e=items["kg_co2e"].mask(hidden))
    footprints = estimate(blanked)
    shuffled = estimate(blanked.assign(title=items["title"].array[random.permutation(len(items))]))
    for method in METHODS:
        choice = decide(run, method, footprints)
        row, listed = weigh(run, choice, footprints)
        yield {"case": "hidden", "seed": seed} | row
        yield case("shuffled", method, shuffled)
        if method == METHODS[0]:
            followed = items.assign(kg_co2e=items["kg_co2e"].mask(hidden & ~items["item_id"].isin(listed)))
            yield case(f"{FOLLOWED} more measured", method, estimate(followed))
            few = replace(run, test=run.test.thinned(DEALT_QUERIES))
            for _ in range(DEALS):
                dealt = replace(few, item_ids=random.permutation(run.item_ids))
                yield {"case": DEALT, "seed": seed} | weigh(dealt, choice, footprints)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Location.parse)
    parser.add_argument("--items", required=True)
    parser.add_argument("--backbone", help="by default, the one that the run chose")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(5)))
    arguments = parser.parse_args()
    run, items = open_run(arguments.run, arguments.backbone), read_items(arguments.items).frame
    full = (weigh(run, decide(run, method, run.footprints), run.footprints)[0] for method in METHODS)
    rows = [{"case": "full labels", "seed": 0} | row for row in full]
    rows += [row for seed in arguments.seeds for row in study(run, items, seed)]
    table = pd.DataFrame(rows).set_index(["method", "case", "seed"]).sort_index()
    print(table.drop(DEALT, level="case").round(2).to_string(), "\n\nMeans over the seeds", sep="")
    print(table.groupby(["method", "case"]).mean().round(2).to_string())
    low, high = (table["claimed"] - table["true"]).xs(DEALT, level="case").quantile([0.025, 0.975])
    print(f"\nIn 95% of the deals, claimed - true lies from {low:.1f} to {high:.1f}.")


if __name__ == "__main__":
    main()
