"""The `calibrated` estimator's speed and memory.

    python -m benchmarks.footprints --data DIR [--reference] [--memory]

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
from greentilt.pcf.encoder import model_folder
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--titles", type=int, default=72_000)
    parser.add_argument("--peer-sample", type=int, default=6_000)
    parser.add_argument("--reference", action="store_true", help="also learn from the Carbon Catalogue")
    parser.add_argument("--memory", action="store_true", help="run again on ten times the titles")
    arguments = parser.parse_args()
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
