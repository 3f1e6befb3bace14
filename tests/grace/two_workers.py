"""One worker of `test_two_workers_make_the_update_of_one`."""

import sys
from pathlib import Path

import safetensors.torch
import torch

from greentilt.grace.gradients import flatten
from tests.fixtures.planted import random_log
from tests.grace.small import make_finetuner

PAPER = {"preset": "paper", "noise": 0, "dropout": False, "learning_rate": 0.1}
CASES = [
    ("sasrec", {}),
    ("bpr", {}),
    ("sasrec", PAPER),
    ("lightgcn", PAPER | {"combine": "gradnorm"}),
    ("neumf", PAPER | {"combine": "mgda"}),
    ("bpr", {"batch_size": 1}),  # one worker has nothing to do
]


def updates():
    log, tensors = random_log(n_users=21), {}
    for case, (name, settings) in enumerate(CASES):
        finetuner = make_finetuner(name, log, double=True, **settings)
        before = flatten(list(finetuner.model.parameters()))
        finetuner.advance()
        tensors[str(case)] = flatten(list(finetuner.model.parameters())) - before
    return tensors


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), world_size=2, rank=rank)
    safetensors.torch.save_file(updates(), folder / f"{rank}.safetensors")
    torch.distributed.destroy_process_group()
