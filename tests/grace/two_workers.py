"""One worker of `test_two_workers_make_the_update_of_one`. It takes the test's folder and its own rank."""

import pickle
import sys
from pathlib import Path

import safetensors.torch
import torch

from greentilt.grace.finetuner import Finetuner
from greentilt.grace.gradients import flatten

if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), world_size=2, rank=rank)
    weights = {}
    for case, arguments in enumerate(pickle.loads((folder / "cases.pickle").read_bytes())):
        finetuner = Finetuner(*arguments)
        finetuner.advance()
        weights[str(case)] = flatten(list(finetuner.model.parameters()))
    safetensors.torch.save_file(weights, folder / f"{rank}.safetensors")
    torch.distributed.destroy_process_group()
