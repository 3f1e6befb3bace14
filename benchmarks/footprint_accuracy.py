"""The `calibrated` estimator's accuracy, and how far a mistake in it spreads. Ray is not started.

python -m benchmarks.footprint_accuracy --data DIR [--heaviest]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.local import estimate
from fitting.labels import FOLDER, labelled_shop
from fitting.published import devices, foods, products
from fitting.scores import shop_scores
from fitting.shops import TEST_SHOPS, shop_tables
from greentilt.pcf.benchmark import score
from greentilt.pcf.estimators.calibrated import Calibrated
from greentilt.pcf.learning.products import codes_of
from greentilt.pcf.learning.residuals import share_within_types
from greentilt.pcf.library.load import read_materials, read_types
from greentilt.pcf.settings import EstimateSettings

MIXED_ROWS = 300  # of each source
SHOPS_WITH_LOGS = "giftshop", "grocer", "amazon_office", "amazon_beauty"
LISTED, MISMEASURED = 50, 3


def unseen_devices(data: Path) -> pd.DataFrame:
    """Boavizta's odd rows. The library is anchored, and the reader fitted, on the even ones."""
    return _without_fitted(devices(data), "boavizta")


def unseen_foods(data: Path, in_french: bool = False) -> pd.DataFrame:
    """The Agribalyse foods that the reader was not fitted on, and that no source of the library names."""
    sources = " ".join([*read_materials()["source"], *read_types()["source"]]).lower()
    is_anchor = foods(data)["title"].map(lambda title: title.removesuffix(", 1 kg").lower()[:20] in sources)
    return _without_fitted(foods(data, in_french).loc[lambda rows: ~is_anchor[rows.index]], "agribalyse")


def _without_fitted(published: pd.DataFrame, source: str) -> pd.DataFrame:
    fitted = pd.read_csv(FOLDER / "published" / f"{source}.csv")["row"]
    return published.drop(fitted, errors="ignore").reset_index(drop=True)


def report_test_shops(data: Path) -> None:
    """The shops on which nothing was fitted or chosen, against their model-labelled footprints."""
    scores = {}
    for shop in TEST_SHOPS:
        items = labelled_shop(data, shop)
        plain = items.assign(brand="", detail="", weight_kg=np.nan)
        cases = {"as exported": items, "title, category and price": plain, "no price": plain.assign(price=np.nan)}
        for case, given in cases.items():
            scores[f"{shop}, {case}"] = shop_scores(items, Calibrated().start(None, EstimateSettings())(given))
    print(pd.DataFrame(scores).T.round(3).to_string())


def report_published(data: Path) -> None:
    recipes = pd.read_csv(data / "recipes/items.csv").sample(frac=1, random_state=0)
    recipes = products(recipes["title"], "", recipes["kg_co2e"]).reset_index(drop=True)
    shuffled = recipes.assign(title=np.random.default_rng(0).permutation(recipes["title"]))
    known = len(recipes) // 5
    mixed = [each.sample(MIXED_ROWS, random_state=0) for each in (unseen_devices(data), unseen_foods(data))]
    cases = {
        "devices and foods": (pd.concat(mixed, ignore_index=True), None),
        "devices": (unseen_devices(data), None),
        "foods": (unseen_foods(data), None),
        "foods, in French": (unseen_foods(data, in_french=True), None),
        "recipes, none known": (recipes[known:], None),
        "recipes, 20% known": (recipes[known:], recipes[:known].assign(own=True)),
        "the same, titles shuffled": (shuffled[known:], shuffled[:known].assign(own=True)),
    }
    scores = {}
    for name, (items, reference) in cases.items():
        found = Calibrated().start(reference, EstimateSettings())(items.drop(columns="kg_co2e"))
        true = items["kg_co2e"].to_numpy()
        errors = np.log(true / found["kg_co2e"]) / np.log(found["kg_high"] / found["kg_low"])
        expected, order = found["kg_expected"].to_numpy(), found["kg_expected"].to_numpy().argsort()
        parts = {
            "total": order,
            "lightest_third": order[: len(order) // 3],
            "heaviest_tenth": order[-len(order) // 10 :],
        }
        ratios = {f"{part}_ratio": expected[rows].sum() / true[rows].sum() for part, rows in parts.items()}
        share = share_within_types(errors.to_numpy(), codes_of(found["product_type"]))
        scores[name] = score(true, found) | ratios | {"type_share": share}
    print(pd.DataFrame(scores).T.round(3).to_string())


def report_heaviest(data: Path, shop: str) -> None:
    """List the items that carry most carbon. Then measure the heaviest at a hundredth of their estimates."""
    tables = shop_tables(data, shop, with_log=True)
    items, purchases = tables["items"].in_dollars, tables["interactions"].frame["item_id"].value_counts()
    before = estimate(items)
    listed = items[["title", "price"]].join(before[["product_type", "kg_expected"]])
    listed["carried"] = listed["kg_expected"] * items["item_id"].map(purchases)
    print(f"\n{shop}", listed.nlargest(LISTED, "carried").round(2).to_string(max_colwidth=60, index=False), sep="\n")
    for order in ("kg_expected", "carried"):
        heaviest = listed.nlargest(MISMEASURED, order).index
        after = estimate(items.assign(kg_co2e=before.loc[heaviest, "kg_co2e"] / 100))
        change = (after["kg_expected"] / before["kg_expected"] - 1).drop(heaviest).dropna()
        moved = (change.abs() > 0.1).mean()
        print(f"Measuring the top {MISMEASURED} by {order} moves {moved:.1%} of the others by over 10%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--heaviest", action="store_true", help="examine the heaviest items of four shops instead")
    arguments = parser.parse_args()
    if arguments.heaviest:
        for shop in SHOPS_WITH_LOGS:
            report_heaviest(arguments.data, shop)
    else:
        report_test_shops(arguments.data)
        report_published(arguments.data)


if __name__ == "__main__":
    main()
