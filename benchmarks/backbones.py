"""The backbones beside stock RecBole 1.2.1 and `implicit`, in one run on one leave-last-out split.

    python -m benchmarks.backbones --data DIR/amazon_beauty --peer-python PEER/bin/python
    python -m benchmarks.backbones --data DIR/amazon_beauty --peer-python PEER/bin/python --accuracy bpr

docs/backbones.md says how to make the peers' environment. OMP_NUM_THREADS sets both sides' threads.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.measure import state_ratio
from benchmarks.peers.recbole_client import ask, ask_recbole, write_atomic_files
from greentilt.data.log import HeldoutPart, Log
from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.data.tables.read import read_interactions, read_items
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.backbone import Backbone
from greentilt.models.base import Recommender
from greentilt.models.ranking import top_k
from greentilt.models.recbole.checkpoint import import_checkpoint, read_ids
from greentilt.models.settings import TrainSettings
from greentilt.models.training import Trainer

TIMED = ("bpr", "lightgcn", "neumf", "sasrec", "fdsa", "fearec")
GENERAL_BATCH, SEQUENTIAL_BATCH = 8192, 2048
STOCK_STEPS = 2  # a stock sequential epoch takes minutes, so it is scaled from this many steps
STOCK_USERS = 300  # likewise stock NeuMF's ranking


@dataclass(frozen=True)
class Bench:
    log: Log
    catalog: pd.DataFrame
    folder: Path
    peer: str | None
    clock: str  # the name of a function in `time`

    def now(self) -> float:
        return getattr(time, self.clock)()

    def fastest(self, work: Callable[[], object], repeats: int) -> float:
        def once() -> float:
            started = self.now()
            work()
            return self.now() - started

        return min(once() for _ in range(repeats))

    def model(self, name: str, settings: TrainSettings) -> Recommender:
        backbone = Backbone.named(name)()
        return backbone.build(settings, self.log, backbone.features(self.catalog), 0)

    def trainer(self, name: str, settings: TrainSettings, log: Log | None = None) -> Trainer:
        return Trainer(self.model(name, settings), log or self.log, 0)

    def ndcg(self, model: Recommender, part: HeldoutPart) -> float:
        queries = self.log.heldout(part, model.sequential)
        return ndcg_and_hit(top_k(model, self.log, queries, 10).items, queries.targets, 10)[0].mean()

    def stock(self, task: str, name: str, **request: object) -> dict:
        assert self.peer is not None
        config = {"train_batch_size": SEQUENTIAL_BATCH if Backbone.named(name).sequential else GENERAL_BATCH}
        config |= {"n_layers": 3} if name == "lightgcn" else {}
        return ask_recbole(self.peer, self.folder, task, name, config, clock=self.clock, **request)

    def implicit(self) -> dict:
        assert self.peer is not None
        return ask(self.peer, self.folder, "recbole_implicit.py", clock=self.clock, threads=torch.get_num_threads())


def load(data: Path) -> tuple[Log, pd.DataFrame]:
    log = split_log(read_interactions(data / "interactions.csv").frame, DataSettings()).log
    items = read_items(data / "items.csv").frame.set_index("item_id").reindex(log.item_ids).reset_index()
    # Without footprints GRAPE gets an indicator of seeded noise, which can only cost it accuracy.
    noise = pd.Series(np.random.default_rng(0).random(log.n_items))
    indicator = items["kg_co2e"].fillna(items["kg_co2e"].median()) if items["kg_co2e"].notna().any() else noise
    return log, items[["category", "brand"]].fillna("").assign(price=items["price"], indicator=indicator)


def like_stock(name: str) -> TrainSettings:
    """Stock RecBole's shapes, batch and loss. Its NeuMF counts an event's negative in the batch."""
    if Backbone.named(name).sequential:
        features = {"selected_features": ["category"]}
        return TrainSettings(batch_size=SEQUENTIAL_BATCH, size=64, window=50, sampled_softmax=0, recbole=features)
    batch_size = GENERAL_BATCH // 2 if name == "neumf" else GENERAL_BATCH
    return TrainSettings(batch_size=batch_size, size=64, layers=3, negatives=1, recbole={"mlp_hidden_size": [128, 64]})


def speed(bench: Bench, names: list[str]) -> None:
    print("| | Stock epoch | Same work | Our defaults | Stock ranking | Better batch | Top 10 | Top 100 |")
    print("|---" * 8 + "|")
    for name in names:
        print(f"| {name} | " + " | ".join(speed_row(bench, name)) + " |", flush=True)
    print("\nSeconds, and times faster than stock; for ranking, at its default and at a better batch.")
    print(f"Scaled up: stock sequential epochs (from {STOCK_STEPS} steps) and ranking (4,096 users),")
    print(f"and stock NeuMF's ranking ({STOCK_USERS} users).")
    if "bpr" in names:
        peer = bench.implicit()
        print(f"implicit's BPR: epoch {peer['epoch']:.3f}, top 10 {peer['ranking']:.2f}.")


def speed_row(bench: Bench, name: str) -> list[str]:
    log, sequential = bench.log, Backbone.named(name).sequential
    users_at_once = 256
    stock = bench.stock(
        "speed",
        name,
        steps=STOCK_STEPS if sequential else None,
        ranking_batches=1 if sequential else STOCK_USERS if name == "neumf" else None,
        better_batch=users_at_once if sequential else (log.n_items + 1) * (1 if name == "neumf" else users_at_once),
        better_batches=8 if sequential else STOCK_USERS if name == "neumf" else None,
    )
    unvalidated = replace(log, validation_end=log.train_end)
    trainer = bench.trainer(name, like_stock(name), unvalidated)
    # NeuMF's ranking is pruned by bounds, so it is only timed fairly on trained weights.
    epoch = bench.fastest(trainer.run_epoch, {"neumf": 20, "fearec": 1}.get(name, 2 if sequential else 5))
    default = bench.fastest(bench.trainer(name, TrainSettings(), unvalidated).run_epoch, 1 if sequential else 3)
    queries = log.heldout("test", sequential)
    top_k(trainer.model, log, queries.take(np.arange(1)), 10)  # loads the compiled kernel
    repeats = 1 if name in ("neumf", "fearec") else 3
    ranking = [bench.fastest(lambda k=k: top_k(trainer.model, log, queries, k), repeats) for k in (10, 100)]
    state_ratio(f"{name}: an epoch", "RecBole", stock["epoch"] / epoch)
    state_ratio(f"{name}: ranking every item", "RecBole", stock["ranking"] / ranking[0])
    return [
        f"{stock['epoch']:.3g}",
        *(f"{own:.3g} ({stock['epoch'] / own:.1f}x)" for own in (epoch, default)),
        f"{stock['ranking']:.3g}",
        f"{stock['tuned']:.3g}",
        *(f"{own:.3g} ({stock['ranking'] / own:.1f}x, {stock['tuned'] / own:.1f}x)" for own in ranking),
    ]


def accuracy(bench: Bench, name: str, stock_epochs: int | None) -> None:
    """Default settings with early stopping. Both sides' weights go through our evaluator."""
    trainer = bench.trainer(name, TrainSettings())
    curve, started = [], bench.now()
    while not trainer.finished:
        epoch = trainer.run_epoch()
        seconds = bench.now() - started
        curve.append((seconds, epoch.ndcg or 0))
        if epoch.ndcg is not None:
            print(f"{name} epoch {epoch.number}: {epoch.ndcg:.4f} at {seconds:.0f} s", file=sys.stderr)
    trainer.model.load_weights(trainer.best_weights())
    print(
        f"{name}: NDCG@10 {bench.ndcg(trainer.model, 'validation'):.4f} on validation and "
        f"{bench.ndcg(trainer.model, 'test'):.4f} on test, from epoch {trainer.best_epoch} of {len(curve)}; "
        f"{seconds:.1f} s with validation",
        flush=True,
    )
    epochs = (0 if Backbone.named(name).sequential else 50) if stock_epochs is None else stock_epochs
    if bench.peer is None or not epochs or name == "grape":
        return
    stock = bench.stock("train", name, epochs=epochs, evaluate=name in ("bpr", "lightgcn"))
    log = bench.log
    by_index = replace(log, user_ids=np.arange(log.n_users).astype(str), item_ids=np.arange(log.n_items).astype(str))
    ids = read_ids((bench.folder / "ids.json").read_bytes())
    imported = import_checkpoint((bench.folder / "stock.pth").read_bytes(), ids, by_index)
    model = bench.model(name, imported.settings)
    model.load_weights(imported.weights)
    goal = bench.ndcg(model, "validation")
    own_figure = "" if stock["test"] is None else f" ({stock['test']:.4f} by its own evaluator)"
    print(
        f"  stock after {epochs} epochs: {goal:.4f} on validation and {bench.ndcg(model, 'test'):.4f} on test"
        f"{own_figure}; {stock['seconds']:.1f} s without validation"
    )
    reached = next((seconds for seconds, ndcg in curve if ndcg >= goal), None)
    print(
        "  we never reach that on validation"
        if reached is None
        else f"  we reach that on validation in {reached:.1f} s ({stock['seconds'] / reached:.1f}x faster)"
    )
    if name == "bpr":
        peer = bench.implicit()
        print(f"  implicit at its defaults: {peer['test']:.4f} on test; {peer['seconds']:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a data set's folder, or amazon_beauty's parent")
    parser.add_argument("--peer-python", help="the interpreter that has stock RecBole and implicit")
    parser.add_argument("--speed", nargs="+", choices=TIMED, help="all of them, unless --accuracy is given")
    parser.add_argument("--accuracy", nargs="+", choices=(*TIMED, "grape"), default=[])
    parser.add_argument("--stock-epochs", type=int, help="default: 50, and 0 for the sequential backbones")
    parser.add_argument("--cpu-seconds", action="store_true", help="for a busy machine, with one thread")
    arguments = parser.parse_args()
    timed = arguments.speed or ([] if arguments.accuracy else list(TIMED))
    if timed and not arguments.peer_python:
        parser.error("the speed table needs --peer-python")
    data = arguments.data if (arguments.data / "interactions.csv").exists() else arguments.data / "amazon_beauty"
    log, catalog = load(data)
    print(f"{data.name}: {log.n_users:,} users, {log.n_items:,} items; threads: {torch.get_num_threads()}\n")
    with tempfile.TemporaryDirectory() as folder:
        write_atomic_files(Path(folder), log, catalog)
        clock = "process_time" if arguments.cpu_seconds else "perf_counter"
        bench = Bench(log, catalog, Path(folder), arguments.peer_python, clock)
        if timed:
            speed(bench, timed)
        for name in arguments.accuracy:
            accuracy(bench, name, arguments.stock_epochs)


if __name__ == "__main__":
    main()
