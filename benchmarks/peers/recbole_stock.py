"""Stock RecBole 1.2.1, run by the interpreter of its own environment (see docs/backbones.md).

Reads one request as JSON on stdin and prints one JSON answer as the last line of stdout.
The working directory holds `log/log.inter` and `log/log.item`. RecBole's Ray is never started.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.quick_start import load_data_and_model
from recbole.sampler import Sampler
from recbole.utils import get_model, get_trainer, init_seed


class FirstBatches:
    """Cuts a data loader short, so that a slow pass can be scaled up from a part of it."""

    def __init__(self, loader: Any, count: int | None) -> None:
        self.share = min(count / len(loader), 1) if count else 1
        whole = type(loader)

        def first(loader: Any) -> Iterator:
            return itertools.islice(whole.__iter__(loader), count)

        self.loader = object.__new__(type(whole.__name__, (whole,), {"__iter__": first}))
        vars(self.loader).update(vars(loader))


class Stock:
    def __init__(self, model: str, overrides: dict[str, Any]) -> None:
        fixed = {
            "data_path": ".",
            "use_gpu": False,
            "show_progress": False,
            "field_separator": "\t",
            "seq_separator": "|",
            "load_col": {
                "inter": ["user_id", "item_id", "timestamp"],
                "item": ["item_id", "category", "brand"],
            },
            "selected_features": ["category"],
            "eval_args": {
                "split": {"LS": "valid_and_test"},
                "order": "TO",
                "group_by": "user",
                "mode": "full",
            },
            "metrics": ["NDCG"],
            "valid_metric": "NDCG@10",
            "metric_decimal_place": 6,
        }
        self.config = Config(model, "log", config_dict=fixed | overrides)
        init_seed(self.config["seed"], self.config["reproducibility"])
        self.dataset = create_dataset(self.config)
        self.train, self.validation, self.test = data_preparation(self.config, self.dataset)
        self.model = get_model(model)(self.config, self.train._dataset)
        self.trainer = get_trainer(self.config["MODEL_TYPE"], model)(self.config, self.model)

    def ndcg(self, loader: Any) -> float:
        return float(self.trainer.evaluate(loader, load_best_model=False)["ndcg@10"])


def seconds(request: dict, work: Callable[[], object]) -> float:
    clock = getattr(time, request.get("clock", "perf_counter"))
    started = clock()
    work()
    return clock() - started


def speed(stock: Stock, request: dict) -> dict:
    """Seconds per epoch and to rank the test split, with RecBole's evaluation batch and with a better one."""

    def scaled(work: Callable[[Any], object], loader: Any, batches: int | None, repeats: int) -> float:
        part = FirstBatches(loader, batches)
        return min(seconds(request, lambda: work(part.loader)) for _ in range(repeats)) / part.share

    epoch = scaled(lambda loader: stock.trainer._train_epoch(loader, 0), stock.train, request["steps"], 2)
    ranking = scaled(stock.ndcg, stock.test, request["ranking_batches"], 2)
    stock.config["eval_batch_size"] = stock.trainer.test_batch_size = request["better_batch"]
    stock.test.update_config(stock.config)
    return {
        "epoch": epoch,
        "ranking": ranking,
        "tuned": scaled(stock.ndcg, stock.test, request["better_batches"], 2),
    }


def train(stock: Stock, request: dict) -> dict:
    """Leave `stock.pth` and `ids.json` after a fixed number of epochs. The seconds are of training alone."""
    total = sum(seconds(request, lambda: stock.trainer._train_epoch(stock.train, 0)) for _ in range(request["epochs"]))
    test = stock.ndcg(stock.test) if request["evaluate"] else None
    stock.trainer._save_checkpoint(request["epochs"], verbose=False, saved_model_file="stock.pth")
    Path("ids.json").write_text(json.dumps({f: list(t) for f, t in stock.dataset.field2id_token.items()}))
    return {"seconds": total, "test": test}


def candidates(stock: Stock, request: dict) -> dict:
    """Train with validation, and store pools for both splits. Then train on all events, and store pools to serve."""
    stock.trainer.fit(stock.train, stock.validation, verbose=False, saved=False)
    for name, loader in (("validation", stock.validation), ("test", stock.test)):
        _store_pools(stock, name, loader)
    sampler = Sampler("train", stock.dataset, "uniform").set_phase("train")
    stock.train = type(stock.train)(stock.config, stock.dataset, sampler, shuffle=True)
    model = get_model(request["model"])(stock.config, stock.dataset)
    stock.trainer = type(stock.trainer)(stock.config, model)
    stock.trainer.fit(stock.train, verbose=False, saved=False)
    _store_pools(stock, "serving", stock.test)
    return {}


@torch.no_grad()
def _store_pools(stock: Stock, name: str, loader: Any, pool: int = 100) -> None:
    stock.trainer.model.eval()
    stock.trainer.tot_item_num, parts = stock.dataset.item_num, []
    for batch in loader:
        events, scores, rows, targets = stock.trainer._full_sort_batch_eval(batch)
        top, items = scores.topk(pool)
        parts.append((events["user_id"].repeat_interleave(pool), items, top, items == targets[rows.argsort(), None]))
    users, items, scores, hits = (torch.cat(column).flatten().numpy() for column in zip(*parts, strict=True))
    tokens = np.array([-1, *map(int, stock.dataset.field2id_token["item_id"][1:])])
    np.savez(name, user=users, item=tokens[items], score=scores, hit=hits)


def reload(stock: Stock, request: dict) -> dict:
    """Each user's test scores from a whole checkpoint, loaded in RecBole's documented way."""
    _, stock.trainer.model, *_ = load_data_and_model(request["file"])
    return _test_scores(stock, None)


def load_weights(stock: Stock, request: dict) -> dict:
    return _test_scores(stock, request["file"])


def _test_scores(stock: Stock, file: str | None) -> dict:
    stock.trainer.evaluate(stock.test, load_best_model=file is not None, model_file=file)
    with torch.no_grad():
        batches = [stock.trainer._full_sort_batch_eval((batch[0], None, None, None)) for batch in stock.test]
    users = np.concatenate([batch[0]["user_id"] for batch in batches])
    return {
        "users": stock.dataset.id2token("user_id", users).tolist(),
        "items": stock.dataset.field2id_token["item_id"][1:].tolist(),
        "scores": torch.cat([batch[1][:, 1:] for batch in batches]).tolist(),
    }


def main() -> None:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # RecBole pickles its Config
    request = json.load(sys.stdin)
    task = {task.__name__: task for task in (speed, train, candidates, reload, load_weights)}[request["task"]]
    print(json.dumps(task(Stock(request["model"], request["config"]), request)))


if __name__ == "__main__":
    main()
