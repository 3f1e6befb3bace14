"""Reading, 5-core filtering and splitting a generated log, beside stock RecBole 1.2.1 on the same file.

    python -m benchmarks.preparation --peer-python PEER/bin/python

Ours is the whole first stage of a run, with hashing the table and storing the log. Each side has a process of its
own, for its peak memory, and neither's imports are timed. docs/backbones.md says how to make the peer's environment.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import state_ratio
from benchmarks.peers.recbole_client import ask
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import PrepareLog
from greentilt.data.tables.read import read_interactions
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location

CORE = 5  # the fewest events of a user or an item
FILES = {
    "log.csv": (",", ["user_id", "parent_asin", "rating", "timestamp"]),
    "log.inter": ("\t", ["user_id:token", "item_id:token", "rating:float", "timestamp:float"]),
}


def generate(folder: Path, rows: int) -> None:
    """Ids and times as in Amazon Reviews 2023, with long tails of users and items, in no order."""
    random = np.random.default_rng(0)

    def ids(count: int, prefix: str, length: int, spread: float) -> pa.Array:
        letters = random.choice(np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", np.uint8), (count, length))
        letters[:, : len(prefix)] = list(prefix.encode())
        weights = random.lognormal(0, spread, count)
        drawn = random.permutation(np.repeat(np.arange(count), random.multinomial(rows, weights / weights.sum())))
        return pa.array(letters.view(f"S{length}").ravel()).cast(pa.large_string()).take(drawn)

    columns = [
        ids(rows // 5, "A", 28, 1.0),
        ids(rows // 20, "B0", 10, 1.5),
        pa.array(["1.0", "2.0", "3.0", "4.0", "5.0"]).take(random.choice(5, rows, p=[0.1, 0.05, 0.05, 0.15, 0.65])),
        pa.array(random.integers(10**12, 1_694_000_000_000, rows)),
    ]
    folder.mkdir(exist_ok=True)
    for name, (delimiter, headers) in FILES.items():
        with open(folder / name, "wb") as file:
            file.write(f"{delimiter.join(headers)}\n".encode())
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns, headers), file, options)


def prepare(file: Path) -> dict[str, Any]:
    """The seconds and the peak memory that preparing a file takes, and the sizes of the result."""
    settings = DataSettings(min_user_events=CORE, min_item_events=CORE)
    with tempfile.TemporaryDirectory() as out:
        wall, cpu = time.perf_counter(), time.process_time()
        table = read_interactions(file)  # a run keeps it in memory
        facts = StageCache(Location.parse(out)).get(PrepareLog(table.frame, settings)).facts
        return {
            "wall": time.perf_counter() - wall,
            "cpu": time.process_time() - cpu,
            "gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
            "sizes": [facts.users, facts.items, *facts.events.values()],
        }


def in_own_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def show(label: str, result: dict[str, Any]) -> None:
    print(f"{label:22} {result['cpu']:7.1f} CPU s {result['wall']:7.1f} s {result['gib']:5.2f} GiB peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--peer-python", help="without it, only our side runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        in_own_process(generate, folder / "log", arguments.rows)
        results = {name: in_own_process(prepare, folder / "log" / name) for name in FILES}
        for name, result in results.items():
            show(f"greentilt, {name}", result)
        ours = results["log.inter"]
        print("Kept: {:,} users, {:,} items; {:,} training, {:,} validation, {:,} test events".format(*ours["sizes"]))
        if arguments.peer_python:
            peer = ask(arguments.peer_python, folder, "recbole_preparation.py", core=CORE)
            show("RecBole, log.inter", peer)
            state_ratio(f"Preparing {arguments.rows:,} interactions", "RecBole", peer["wall"] / ours["wall"])
            results["RecBole"] = peer
        if any(result["sizes"] != ours["sizes"] for result in results.values()):
            raise SystemExit(f"The splits differ: { {name: result['sizes'] for name, result in results.items()} }")


if __name__ == "__main__":
    main()
