"""One worker of `test_two_workers_match_one`."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import safetensors.torch
import torch

CASES = [
    ("bpr", {}),
    ("lightgcn", {}),
    ("neumf", {}),
    ("sasrec", {"sampled_softmax": 8}),
    ("fdsa", {}),
    ("fearec", {}),
    ("sasrec", {"batch_size": 1, "learning_rate": 1e-4}),  # one worker has nothing to do
]


def results(planted):
    log, tensors = planted.random_log(n_users=21), {}
    for case, (name, settings) in enumerate(CASES):
        trainer = planted.make_trainer(name, log, **{"epochs": 1, "dropout": 0, "batch_size": 50} | settings)
        epoch = trainer.run_epoch()
        tensors[f"{case}.epoch"] = torch.tensor([epoch.loss, epoch.ndcg])
        tensors[f"{case}.scores"] = trainer.model.scores(log, log.heldout("test", True)).detach()
    return tensors


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), world_size=2, rank=rank)
    planted = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "fixtures" / "planted.py")))
    safetensors.torch.save_file(results(planted), folder / f"{rank}.safetensors")
    torch.distributed.destroy_process_group()
