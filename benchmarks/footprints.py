"""The `calibrated` estimator's speed, memory and accuracy.

    python -m benchmarks.footprints --data DIR [--reference] [--memory]
    python -m benchmarks.footprints --data DIR --accuracy

Ours is the whole `greentilt estimate` command, start-up included. The peer is `SentenceTransformer.encode`
plus a faiss search of the Carbon Catalogue, timed on a sample after loading and scaled. Memory needs Linux.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import GREENTILT, state_ratio, timed
from benchmarks.shops import CATALOGUE, shop_titles
from fitting.labels import FOLDER, labelled_shop
from fitting.published import devices, foods, products
from fitting.scores import shop_scores
from fitting.shops import TEST_SHOPS
from greentilt.data.tables.read import read_reference
from greentilt.pcf.benchmark import score
from greentilt.pcf.encoder import model_folder
from greentilt.pcf.estimators.calibrated import Calibrated
from greentilt.pcf.learning.products import codes_of
from greentilt.pcf.learning.residuals import share_within_types
from greentilt.pcf.library.load import read_materials, read_types
from greentilt.pcf.settings import EstimateSettings


def time_command(items: pd.DataFrame, options: list[str]) -> float:
    """Prints the time for the catalog, and again with 1% of its titles changed. Returns the first rate."""
    changed = items.assign(title=items["title"].mask(np.arange(len(items)) % 100 == 0, "New " + items["title"]))
    times = []
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "items.parquet"), Path(folder, "footprints.parquet")
        for label, catalog in (("estimate", items), ("1% new  ", changed)):
            catalog.to_parquet(source, index=False)
            seconds, gib = timed([*GREENTILT, "estimate", source, "--out", out, *options])
            assert len(pd.read_parquet(out)) == len(items)
            print(f"{label} {len(items):>9,} titles {seconds:7.1f} s {len(items) / seconds:7.0f}/s {gib:.2f} GiB")
            times.append(seconds)
    print(f"With 1% changed, `estimate` takes {times[1] / times[0]:.2f} of its first time")
    return len(items) / times[0]


def time_peer(data: Path, titles: list[str]) -> float:
    import faiss
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(model_folder(EstimateSettings().encoder)))
    vectors = model.encode(read_reference(data / CATALOGUE).frame["title"].tolist(), normalize_embeddings=True)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    started = time.perf_counter()
    index.search(model.encode(titles, normalize_embeddings=True), 5)
    seconds = time.perf_counter() - started
    print(f"peer     {len(titles):>9,} titles {seconds:7.1f} s {len(titles) / seconds:7.0f}/s")
    return len(titles) / seconds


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
        cases = {"as exported": items, "title, category and price": items.assign(brand="", detail="", weight_kg=np.nan)}
        for case, given in cases.items():
            scores[f"{shop}, {case}"] = shop_scores(items, Calibrated().start(None, EstimateSettings())(given))
    print(pd.DataFrame(scores).T.round(3).to_string())


def report_accuracy(data: Path) -> None:
    recipes = pd.read_csv(data / "recipes/items.csv").sample(frac=1, random_state=0)
    recipes = products(recipes["title"], "", recipes["kg_co2e"]).reset_index(drop=True)
    shuffled = recipes.assign(title=np.random.default_rng(0).permutation(recipes["title"]))
    known = len(recipes) // 5
    cases = {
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--titles", type=int, default=72_000)
    parser.add_argument("--peer-sample", type=int, default=6_000)
    parser.add_argument("--reference", action="store_true", help="also learn from the Carbon Catalogue")
    parser.add_argument("--memory", action="store_true", help="run again on ten times the titles")
    parser.add_argument("--accuracy", action="store_true", help="score the test shops and published footprints instead")
    arguments = parser.parse_args()
    if arguments.accuracy:
        report_test_shops(arguments.data)
        report_accuracy(arguments.data)
        return
    options = ["--reference", str(arguments.data / CATALOGUE)] if arguments.reference else []
    items = shop_titles(arguments.data, arguments.titles)
    ours = time_command(items, options)
    if arguments.memory:
        time_command(shop_titles(arguments.data, 10 * arguments.titles), options)
    sample = items["title"].sample(min(arguments.peer_sample, len(items)), random_state=0)
    peer = time_peer(arguments.data, sample.tolist())
    state_ratio(f"`estimate`, {len(items):,} titles", "encode and faiss", ours / peer)


if __name__ == "__main__":
    main()
