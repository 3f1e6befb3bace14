"""The sweep, with metrics, beside NumPy's `argpartition`, and at ten times the users: python -m benchmarks.sweep"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.measure import state_ratio
from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts, min_max
from greentilt.data.log import Ragged
from greentilt.evaluation import frontier
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.evaluation.metrics import discounts
from greentilt.evaluation.purchases import BLOCK_USERS
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.pilot import Pilot
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.settings import PAPER_LAMBDAS, RerankSettings

ITEMS, POOL, K, CATEGORIES = 24_000, 100, 10, 20
SHARD = 8 * BLOCK_USERS


def generate(users, in_pool):
    """Shards with skewed scores, and a target that is in the pool for a share of the users."""
    random, shards = np.random.default_rng(0), []
    for start in range(0, users, SHARD):
        count = min(SHARD, users - start)
        steps = random.integers(1, ITEMS // POOL, (count, POOL))
        items = ((random.integers(ITEMS, size=(count, 1)) + steps.cumsum(axis=1)) % ITEMS).astype(np.int32)
        scores = -np.sort(-random.exponential(size=(count, POOL)).astype(np.float32), axis=1)
        ranks = np.minimum(random.geometric(0.04, count) - 1, POOL - 1)
        targets = np.where(random.random(count) < in_pool, items[np.arange(count), ranks], ITEMS).astype(np.int32)
        candidates = Candidates(Ragged(np.arange(count + 1) * POOL, items.ravel()), scores.ravel())
        shards.append(Heldout(np.arange(start, start + count), candidates, Ragged(np.arange(count + 1), targets)))
    return shards


def with_numpy(heldout, kg):
    items, targets = heldout.candidates.ranked.items.reshape(-1, POOL), heldout.targets.items
    scores = heldout.candidates.scores.reshape(-1, POOL).astype(np.float64)
    relevance = (scores - scores[:, -1:]) / (scores[:, :1] - scores[:, -1:])
    pool_carbon, results = min_max(kg, kg)[items], []
    for lam in PAPER_LAMBDAS:
        penalty = lam * pool_carbon - (1 - lam) * relevance
        top = np.argpartition(penalty, K, axis=1)[:, :K]
        top = np.take_along_axis(top, np.take_along_axis(penalty, top, 1).argsort(axis=1), 1)
        lists = np.take_along_axis(items, top, 1)
        hits = lists == targets[:, None]
        results.append(((hits @ discounts(K)).mean(), hits.any(axis=1).mean(), kg[lists].mean()))
    return np.array(results)


def with_kernel(shards, impacts, rule, grid):
    moments = frontier.Moments.join([rule.sweep(shard, impacts, grid, K) for shard in shards])
    return frontier.all_points(moments, grid, impacts)[["ndcg", "hit", "kg_co2e"]].to_numpy()


def best_of(repeats, work, *arguments):
    """The least CPU seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=110_550)
    parser.add_argument("--in-pool", type=float, default=0.25, help="share of users with the target in the pool")
    arguments = parser.parse_args()
    random = np.random.default_rng(1)
    catalog = pd.DataFrame({"kg_co2e": random.lognormal(2, 1, ITEMS + 1)})
    impacts = Impacts.of(catalog, categories=random.integers(CATEGORIES, size=ITEMS + 1))
    impacts = replace(impacts, revenue=impacts.kg * random.lognormal(0, 0.7, ITEMS + 1))
    shards = generate(arguments.users, arguments.in_pool)
    peer, expected = best_of(3, with_numpy, Heldout.join(shards), impacts.kg)
    print(f"{arguments.users:,} users x {POOL} candidates, one core\nNumPy argpartition, 25 lambdas: {peer:.2f} s")
    seconds, result = best_of(3, with_kernel, shards, impacts, LambdaRule(), PAPER_LAMBDAS)
    np.testing.assert_allclose(result, expected, rtol=1e-6)
    print(f"linear, the same 25: {seconds:.2f} s")
    state_ratio("Sweep, 25 lambdas", "NumPy", peer / seconds)
    for method, alike in (("purchase", False), ("utility", False), ("linear", True), ("linear", False)):
        settings = RerankSettings(like_for_like=alike)
        rule = Pilot(shards[0], False, impacts, K).fitted(
            Reranker.named(method).configured(settings, {}), ChoiceSettings()
        )
        grid = rule.grid(shards[0], impacts, settings)
        seconds, _ = best_of(3, with_kernel, shards, impacts, rule, grid)
        name = f"{method} like for like" if alike else method
        print(f"{name}, {len(grid):,} settings: {seconds:.2f} s")
        state_ratio(f"Sweep, {len(grid):,} settings of {name}", "NumPy's 25", peer / seconds)
    tenfold, _ = best_of(2, with_kernel, generate(10 * arguments.users, arguments.in_pool), impacts, rule, grid)
    print(f"linear, {10 * arguments.users:,} users: {tenfold:.2f} s, {tenfold / seconds:.1f} times as long")
    print(
        f"Peak memory, with all candidates held: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB"
    )


if __name__ == "__main__":
    main()
