"""`hybrid` beside `implicit`'s ALS and item kNN, an EASE and our SASRec: test NDCG@10, and seconds to fit and rank.

    python -m benchmarks.recommenders --data DIR [NAME...] [--without sasrec]

It needs `pip install implicit`. All sides share the default split, fit on its training events, and rank 100 items for
each test query from its whole history. A peer's settings are the best of a small grid on validation, and only that
one fit is timed. Imports and numba's compiling are left out on all sides.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.measure import state_ratio
from greentilt import Backbone, Config, Study
from greentilt.api.reading import open_run
from greentilt.data.log import Log, Queries, Ragged
from greentilt.data.stored_log import load_log
from greentilt.demo.shop import generate
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.most_bought import most_bought_pools
from greentilt.models.popularity import popular_pools
from greentilt.models.selection import empty_keys, merge_tile, pools_from_keys, seen_spans
from greentilt.models.settings import TrainSettings
from greentilt.pipeline.evaluate import scorer_of
from greentilt.pipeline.prepare import Prepared, prepare
from greentilt.store.locations import Location

FILES = {
    **dict.fromkeys(("amazon_beauty", "amazon_office", "recipes"), ("interactions.csv", "items.csv")),
    "giftshop": ("orders.csv.gz", None),
    "grocer": ("transactions.parquet", "products.parquet"),
}
POOL, QUERIES_AT_ONCE = 100, 2048
EASE_ITEMS = 15_000  # it inverts an items x items matrix, so it gets only the most popular

Rank = Callable[[Queries], np.ndarray]


@dataclass(frozen=True)
class Bench:
    run: Prepared
    log: Log
    mask_seen: bool

    def ndcg(self, lists: np.ndarray, queries: Queries) -> float:
        return float(ndcg_and_hit(lists, queries.targets, 10)[0].mean())

    def matrix(self, rows: Ragged) -> csr_matrix:
        """How often each row holds each item."""
        ones = np.ones(len(rows.items), np.float32)
        return csr_matrix((ones, (rows.rows, rows.items)), (len(rows), self.log.n_items))

    def ranker(self, score: Callable[[csr_matrix], np.ndarray]) -> Rank:
        """Ranks by the dense scores that `score` gives for histories, with our own top-k."""

        def rank(queries: Queries) -> np.ndarray:
            log, keys = self.log, empty_keys(len(queries), POOL)
            histories = self.matrix(Ragged.from_spans(log.items, log.offsets[queries.users], queries.history_end))
            seen = seen_spans(log, queries, self.mask_seen)
            for start in range(0, len(queries), QUERIES_AT_ONCE):
                rows = slice(start, start + QUERIES_AT_ONCE)
                merge_tile(
                    keys[rows], np.ascontiguousarray(score(histories[rows]), np.float32), 0, log.items, seen[rows]
                )
            return pools_from_keys(keys).items

        return rank

    def measure(self, fits: Iterable[Callable[[], Rank]]) -> tuple[float, float]:
        """The test NDCG and the seconds of the fit that is best on validation."""
        validation, test = (self.log.heldout(part, False) for part in ("validation", "test"))
        best: tuple[float, float, Any] = -1.0, 0.0, None
        for fit in fits:
            started = time.perf_counter()
            rank = fit()
            seconds = time.perf_counter() - started
            best = max(best, (self.ndcg(rank(validation), validation), seconds, rank), key=lambda each: each[0])
        started = time.perf_counter()
        lists = best[2](test)
        return self.ndcg(lists, test), best[1] + time.perf_counter() - started


def hybrid(bench: Bench) -> Rank:
    scorer, users = scorer_of(bench.run, "hybrid"), range(bench.log.n_users)

    def rank(queries: Queries) -> np.ndarray:
        is_test = (queries.history_end == bench.log.validation_end[queries.users]).all()
        return scorer.heldout("test" if is_test else "validation", users, False)[0].candidates.ranked.padded(POOL, -1)

    return rank


def als(bench: Bench, regularization: float, alpha: float) -> Rank:
    from implicit.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit advises, since it has threads of its own
        model = AlternatingLeastSquares(64, regularization, alpha, use_gpu=False, random_state=0)
        model.fit(bench.matrix(bench.log.train).log1p(), show_progress=False)
    return bench.ranker(
        lambda rows: model.recalculate_user(np.arange(rows.shape[0]), rows.log1p()) @ model.item_factors.T
    )


def item_knn(bench: Bench, kind: str, neighbours: int) -> Rank:
    from implicit import nearest_neighbours

    model = getattr(nearest_neighbours, kind)(neighbours)
    model.fit(bench.matrix(bench.log.train).sign(), show_progress=False)
    return bench.ranker(lambda rows: (rows @ model.similarity).toarray())


def ease(bench: Bench, penalty: float) -> Rank:
    """Steck 2019, in its closed form."""
    bought = bench.matrix(bench.log.train).sign()
    items = np.argsort(-bought.getnnz(axis=0), kind="stable")[:EASE_ITEMS]
    gram = (bought[:, items].T @ bought[:, items]).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    weights = np.ascontiguousarray(scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos"))
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)

    def score(rows: csr_matrix) -> np.ndarray:
        scores = np.full(rows.shape, -np.inf, np.float32)
        scores[:, items] = rows[:, items].log1p() @ weights
        return scores

    return bench.ranker(score)


def sasrec(bench: Bench) -> Rank:
    from greentilt.models.ranking import top_k
    from greentilt.models.training import Trainer

    log, backbone = bench.log, Backbone.named("sasrec")()
    model = backbone.build(TrainSettings(), log, bench.run.catalog.describe(log.item_ids), 0)
    trainer = Trainer(model, log, 0, mask_seen=bench.mask_seen)
    while not trainer.finished:
        trainer.run_epoch()
    model.load_weights(trainer.best_weights())
    return lambda queries: top_k(model, log, queries, POOL, bench.mask_seen).items


def contenders(bench: Bench) -> dict[str, list[Callable[[], Rank]]]:
    log, kinds = bench.log, ("CosineRecommender", "BM25Recommender")
    most_bought = [] if bench.mask_seen else [lambda: lambda queries: most_bought_pools(log, queries, POOL).items]
    return {
        "hybrid": [partial(hybrid, bench)],
        "popular": [lambda: lambda queries: popular_pools(log, queries, POOL, bench.mask_seen).items],
        "most-bought": most_bought,
        "als": [partial(als, bench, penalty, alpha) for penalty in (1, 30) for alpha in (3, 30)],
        "item-knn": [partial(item_knn, bench, kind, neighbours) for kind in kinds for neighbours in (20, 100)],
        "ease": [partial(ease, bench, penalty) for penalty in (50, 300)],
        "sasrec": [partial(sasrec, bench)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FILES)}; default: all")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--without", nargs="*", default=[], help="recommenders to leave out")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="implicit")
    Study().train(*generate(shoppers=200))  # loads the compiled kernels
    print("| Data | Recommender | Test NDCG@10 | Seconds |\n|---|---|---|---|")
    for name in arguments.names or FILES:
        files = (file and arguments.data / name / file for file in FILES[name])
        with tempfile.TemporaryDirectory() as folder:
            given = dict(zip(("interactions", "items"), files, strict=True))
            run = prepare(open_run(Config(methods=(), refit=False), Location.parse(folder), given))
            bench, seconds = Bench(run, load_log(run.data.folder).log, bool(run.config.data.mask_seen)), {}
            for label, fits in contenders(bench).items():
                if fits and label not in arguments.without:
                    ndcg, seconds[label] = bench.measure(fits)
                    print(f"| {name} | {label} | {ndcg:.4f} | {seconds[label]:.1f} |", flush=True)
        for peer in ("als", "item-knn", "ease", "sasrec") if name == "amazon_beauty" else ():
            if peer in seconds:
                state_ratio("hybrid on Beauty: fitting and ranking", peer, seconds[peer] / seconds["hybrid"])


if __name__ == "__main__":
    main()
