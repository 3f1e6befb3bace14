"""Stock RecBole's data preparation of `log/log.inter`, run by the interpreter of its own environment.

Reads one request as JSON on stdin and prints one JSON answer as the last line of stdout.
RecBole's Ray is never started.
"""

import json
import resource
import sys
import time

from recbole.config import Config
from recbole.data import create_dataset


def main() -> None:
    least = f"[{json.load(sys.stdin)['core']},inf)"
    settings = {
        "data_path": ".",
        "use_gpu": False,
        "load_col": {"inter": ["user_id", "item_id", "rating", "timestamp"]},
        "rm_dup_inter": "first",
        "user_inter_num_interval": least,
        "item_inter_num_interval": least,
        "eval_args": {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user", "mode": "full"},
    }
    config = Config("BPR", "log", config_dict=settings)
    wall, cpu = time.perf_counter(), time.process_time()
    dataset = create_dataset(config)
    parts = dataset.build()  # `data_preparation` without its samplers and loaders, which our side has no match for
    answer = {
        "wall": time.perf_counter() - wall,
        "cpu": time.process_time() - cpu,
        "gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "sizes": [dataset.user_num - 1, dataset.item_num - 1, *map(len, parts)],
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
