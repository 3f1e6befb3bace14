"""The lambda sweep, with metrics, beside NumPy's `argpartition`: python -m benchmarks.sweep"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from greentilt_core import frontier
from greentilt_core.log import Ragged
from greentilt_core.metrics import discounts
from rerank import linear
from rerank.candidates import Candidates, Heldout
from rerank.settings import PAPER_LAMBDAS, RerankSettings

ITEMS, POOL, K = 24_000, 100, 10


def generate(users, in_pool):
    """Skewed scores, log-normal footprints, and a target that is in the pool for a share of the users."""
    random = np.random.default_rng(0)
    steps = random.integers(1, ITEMS // POOL, (users, POOL))
    items = ((random.integers(ITEMS, size=(users, 1)) + steps.cumsum(axis=1)) % ITEMS).astype(np.int32)
    scores = -np.sort(-random.exponential(size=(users, POOL)).astype(np.float32), axis=1)
    ranks = np.minimum(random.geometric(0.04, users) - 1, POOL - 1)
    targets = np.where(random.random(users) < in_pool, items[np.arange(users), ranks], ITEMS).astype(np.int32)
    return items, scores, targets, random.lognormal(2, 1, ITEMS + 1)


def with_numpy(items, scores, targets, carbon, kg):
    scores = scores.astype(np.float64)
    relevance = (scores - scores[:, -1:]) / (scores[:, :1] - scores[:, -1:])
    pool_carbon, results = carbon[items], []
    for lam in PAPER_LAMBDAS:
        penalty = lam * pool_carbon - (1 - lam) * relevance
        top = np.argpartition(penalty, K, axis=1)[:, :K]
        top = np.take_along_axis(top, np.take_along_axis(penalty, top, 1).argsort(axis=1), 1)
        lists = np.take_along_axis(items, top, 1)
        hits = lists == targets[:, None]
        results.append(((hits @ discounts(K)).mean(), hits.any(axis=1).mean(), kg[lists].mean()))
    return np.array(results)


def with_kernel(items, scores, targets, carbon, kg, lambdas=PAPER_LAMBDAS, workers=1):
    def shard(start):
        rows = slice(start, start + 16 * linear.BLOCK_USERS)
        count = len(targets[rows])
        ranked = Ragged(np.arange(count + 1) * POOL, items[rows].ravel())
        heldout = Heldout(
            np.arange(start, start + count),
            Candidates(ranked, scores[rows].ravel()),
            Ragged(np.arange(count + 1), targets[rows]),
        )
        return linear.sweep(heldout, carbon, kg, lambdas, K)

    with ThreadPoolExecutor(workers) as pool:
        shards = list(pool.map(shard, range(0, len(targets), 16 * linear.BLOCK_USERS)))
    return frontier.points(frontier.Moments.join(shards), lambdas)[["ndcg", "hit", "kg_co2e"]].to_numpy()


def best_of(repeats, work):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=110_550)
    parser.add_argument("--in-pool", type=float, default=0.25, help="share of users with the target in the pool")
    arguments = parser.parse_args()
    items, scores, targets, kg = generate(arguments.users, arguments.in_pool)
    data = items, scores, targets, linear.scale_carbon(kg, kg.min(), kg.max()), kg
    peer, expected = best_of(3, lambda: with_numpy(*data))
    print(f"{arguments.users:,} users x {POOL} candidates\nNumPy argpartition, 25 lambdas: {peer:.2f} s")
    for workers in (1, 2):
        seconds, result = best_of(5, lambda workers=workers: with_kernel(*data, workers=workers))
        np.testing.assert_allclose(result, expected, rtol=1e-6)
        print(f"greentilt, 25 lambdas, {workers} core(s): {seconds:.3f} s, {peer / seconds:.1f}x")
    grid = RerankSettings().grid()
    seconds, _ = best_of(2, lambda: with_kernel(*data, lambdas=grid))
    print(f"greentilt, the default {len(grid)} lambdas, 1 core: {seconds:.2f} s")


if __name__ == "__main__":
    main()
