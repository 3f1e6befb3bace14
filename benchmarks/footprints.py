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
from greentilt.data.tables.read import read_reference
from greentilt.pcf.benchmark import score
from greentilt.pcf.encoder import model_folder
from greentilt.pcf.estimators.calibrated import Calibrated
from greentilt.pcf.languages.survey import with_languages
from greentilt.pcf.learning.products import codes_of
from greentilt.pcf.learning.residuals import share_within_types
from greentilt.pcf.library.load import read_materials, read_types
from greentilt.pcf.settings import EstimateSettings


def time_command(items: pd.DataFrame, options: list[str]) -> float:
    """Prints and returns items per second."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "items.parquet"), Path(folder, "footprints.parquet")
        items.to_parquet(source, index=False)
        seconds, gib = timed([*GREENTILT, "estimate", source, "--out", out, *options])
        assert len(pd.read_parquet(out)) == len(items)
    print(f"estimate {len(items):>9,} titles {seconds:7.1f} s {len(items) / seconds:7.0f}/s {gib:.2f} GiB")
    return len(items) / seconds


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


def products(titles: pd.Series, category: str, kg: pd.Series) -> pd.DataFrame:
    blank = {"brand": "", "detail": "", "price": np.nan, "weight_kg": np.nan}
    table = pd.DataFrame({"title": titles, "category": category, "kg_co2e": kg} | blank)
    return table[table["title"].notna() & (table["kg_co2e"] > 0)].reset_index(drop=True)


def unseen_devices(data: Path) -> pd.DataFrame:
    """Boavizta's odd rows. The library is anchored on the even ones."""
    rows = pd.read_csv(data / "factors/boavizta_devices.csv").iloc[1::2]
    names = zip(rows["manufacturer"], rows["name"], strict=True)
    titles = [name if name.lower().startswith(maker.lower()) else f"{maker} {name}" for maker, name in names]
    return products(pd.Series(titles, rows.index), "Electronics", rows["gwp_total"])


def unseen_foods(data: Path, name_column: str = "LCI Name") -> pd.DataFrame:
    """One kilogram of each Agribalyse food that no source of the library names."""
    rows = pd.read_csv(data / "factors/agribalyse_foods.csv").drop_duplicates("LCI Name")
    sources = " ".join([*read_materials()["source"], *read_types()["source"]]).lower()
    rows = rows[[str(name).lower()[:20] not in sources for name in rows["LCI Name"]]]
    return products(rows[name_column] + ", 1 kg", "Grocery", rows["Changement climatique"])


def report_accuracy(data: Path) -> None:
    recipes = pd.read_csv(data / "recipes/items.csv").sample(frac=1, random_state=0)
    recipes = products(recipes["title"], "", recipes["kg_co2e"])
    shuffled = recipes.assign(title=np.random.default_rng(0).permutation(recipes["title"]))
    known = len(recipes) // 5
    cases = {
        "devices": (unseen_devices(data), None),
        "foods": (unseen_foods(data), None),
        "foods, in French": (unseen_foods(data, "Nom du Produit en Français"), None),
        "recipes, none known": (recipes[known:], None),
        "recipes, 20% known": (recipes[known:], recipes[:known].assign(own=True)),
        "the same, titles shuffled": (shuffled[known:], shuffled[:known].assign(own=True)),
    }
    scores = {}
    for name, (items, reference) in cases.items():
        unknown = with_languages(items.drop(columns="kg_co2e"), EstimateSettings())
        found = Calibrated().start(reference, EstimateSettings())(unknown)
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
    parser.add_argument("--accuracy", action="store_true", help="score published footprints instead")
    arguments = parser.parse_args()
    if arguments.accuracy:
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
