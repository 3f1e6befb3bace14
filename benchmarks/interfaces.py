"""Every command through the command line, Python and `ray job submit`, start-up included.

    python -m benchmarks.interfaces --data DIR [--sizes small paper] [--interfaces command python job]

Each cell is a new process. Python reads the tables with pandas and passes DataFrames. A job goes to a head that is
already running. Only `finetune`, `tune`, `recommend`, `export` and `report` find earlier stages: those of `run`.
"""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from benchmarks.head import RAY, ray_head
from benchmarks.measure import GREENTILT, Cost, timed
from benchmarks.shops import CATALOGUE, SIZES, write_shop


class Step(NamedTuple):
    arguments: str
    call: str  # the same in Python


LOG = "--interactions {shop}/log.csv --items {shop}/items.csv"
FRAMES = "read('log'), read('items')"
# Fine-tuning and tuning find the footprints of `estimate` and the model of `train`.
TRAINED = "--interactions {shop}/log.csv --items {out}/kg.parquet --train.epochs 10 --out {out}/train"
TRAINED_FRAMES = "read('log'), '{out}/kg.parquet'"
STEPS = {
    "check": Step("{shop}/log.csv {shop}/items.csv", f"Study().check({FRAMES})"),
    "estimate": Step(
        "{shop}/items.csv --out {out}/kg.parquet",
        "Study(None, '{out}/store').estimate(read('items')).to_parquet('{out}/kg.parquet')",
    ),
    "benchmark": Step("{catalogue} --json", "Study().benchmark('{catalogue}')"),
    "train": Step(
        f"{LOG} --backbone bpr --train.epochs 10 --out {{out}}/train",
        f"Study(Config(backbones='bpr', train=dict(epochs=10)), '{{out}}/train').train({FRAMES})",
    ),
    "run": Step(f"{LOG} --out {{out}}/run", f"Study(None, '{{out}}/run').run({FRAMES})"),
    "recommend": Step(
        "{out}/run --out {out}/lists.parquet", "Study(None, '{out}/run').recommend().to_parquet('{out}/lists.parquet')"
    ),
    "export": Step(
        "{out}/train --ids {shop}/ids.json --out {out}/bpr.pth",
        "open('{out}/bpr.pth', 'wb').write(Study(None, '{out}/train').export('{shop}/ids.json'))",
    ),
    "report": Step("{out}/run", "Study(None, '{out}/run').report()"),
    "finetune": Step(
        f"{TRAINED} --grace.checkpoints 2",
        f"Study(Config(train=dict(epochs=10), grace=dict(checkpoints=2)), '{{out}}/train').finetune({TRAINED_FRAMES})",
    ),
    "tune": Step(
        f"{TRAINED} --grace.checkpoints 1 --trials 2",
        "Study(Config(train=dict(epochs=10), grace=dict(checkpoints=1), tune=dict(trials=2)), '{out}/train')"
        f".tune({TRAINED_FRAMES})",
    ),
    "sweep": Step(
        "--candidates {shop}/scores.csv --items {out}/kg.parquet --heldout {shop}/bought.csv --out {out}/own",
        "Study(None, '{out}/own').sweep(read('scores'), '{out}/kg.parquet', read('bought'))",
    ),
    "rerank": Step(
        "{shop}/scores.csv --items {out}/kg.parquet --lambda 0.5 --out {out}/reranked.parquet",
        "Study().rerank(read('scores'), '{out}/kg.parquet', lam=0.5).to_parquet('{out}/reranked.parquet')",
    ),
}
PRELUDE = (
    "import pandas as pd; from greentilt import Config, Study; read = lambda n: pd.read_csv(f'{shop}/{{n}}.csv'); "
)
INTERFACES = "command", "python", "job"


def time_steps(interface: str, shop: Path, data: Path, names: list[str]) -> Iterator[tuple[str, Cost]]:
    with tempfile.TemporaryDirectory() as out, ray_head(2) if interface == "job" else nullcontext() as head:
        upload = Path(out, "upload")
        upload.mkdir()
        places = {"shop": shop, "out": out, "catalogue": data.absolute() / CATALOGUE}
        for name in names:
            command = [*GREENTILT, name, *(word.format(**places) for word in shlex.split(STEPS[name].arguments))]
            if interface == "python":
                command = [sys.executable, "-c", (PRELUDE + STEPS[name].call).format(**places)]
            if head:
                command = [RAY, "job", "submit", "--working-dir", ".", "--", *command]
            yield name, timed(command, head and head.pid, cwd=upload, env=head and head.environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--skip", nargs="+", choices=STEPS, default=[], help="later commands may need these")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as shop:
            write_shop(Path(shop), arguments.data, SIZES[size])
            if size == "small":
                timed([*GREENTILT, "demo"], cwd=shop)  # downloads the encoder and compiles the kernels
                print(f"small  command  demo       {timed([*GREENTILT, 'demo', '--out', 'new'], cwd=shop)[0]:6.1f} s")
            # `benchmark` reads the Carbon Catalogue, which has one size.
            names = [name for name in STEPS if name not in arguments.skip and (name != "benchmark" or size == "small")]
            for interface in arguments.interfaces:
                for name, cost in time_steps(interface, Path(shop), arguments.data, names):
                    print(f"{size:6} {interface:8} {name:10} {cost.seconds:6.1f} s {cost.gib:5.2f} GiB", flush=True)


if __name__ == "__main__":
    main()
