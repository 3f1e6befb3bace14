"""The whole job on Amazon Beauty, beside the same job from stock parts. Start-up is included on both sides.

    python -m benchmarks.whole_job --data DIR --peer-python PEER/bin/python

Both estimate footprints, train BPR with validation, sweep on validation and test, train again on all events, and write
lists and a report. The stock job sweeps the paper's 25 lambdas. Ours is `greentilt run --backbone bpr`, and
then the same with no setting changed, which builds `hybrid` in BPR's place.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.backbones import load
from benchmarks.measure import GREENTILT, state_ratio, timed
from benchmarks.peers.recbole_client import ask_recbole, write_atomic_files
from benchmarks.shops import CATALOGUE
from greentilt.data.tables.read import read_items, read_reference
from greentilt.pcf.encoder import model_folder
from greentilt.pcf.settings import EstimateSettings
from greentilt.rerank.settings import PAPER_LAMBDAS

STOCK = sys.executable, "-P", Path(__file__).absolute().parent / "peers" / "stock_parts.py"
TRAINING = {"epochs": 50, "eval_step": 10, "train_batch_size": 8192}  # the paper's
USERS_AT_ONCE = 256  # RecBole's default ranks one user at a time, which is slower


def stock_job(data: Path, peer: str, folder: Path) -> dict[str, float]:
    """Seconds by part. Converting the inputs to what the parts read is not timed."""
    log, catalog = load(data / "amazon_beauty")
    write_atomic_files(folder, log, catalog)
    titles = read_items(data / "amazon_beauty" / "items.csv").frame.set_index("item_id")["title"]
    titles.reindex(log.item_ids).reset_index(drop=True).to_csv(folder / "titles.csv")
    read_reference(data / CATALOGUE).frame[["title", "kg_co2e"]].to_csv(folder / "reference.csv")
    seconds = {"footprints": timed([*STOCK, "estimate", model_folder(EstimateSettings().encoder)], cwd=folder).seconds}
    started = time.perf_counter()
    ask_recbole(peer, folder, "candidates", "bpr", TRAINING | {"eval_batch_size": USERS_AT_ONCE * (log.n_items + 1)})
    seconds["RecBole"] = time.perf_counter() - started
    return seconds | {"sweep": timed([*STOCK, "sweep", json.dumps(PAPER_LAMBDAS)], cwd=folder).seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", required=True)
    arguments = parser.parse_args()
    beauty = arguments.data / "amazon_beauty"
    with tempfile.TemporaryDirectory() as folder:
        parts = stock_job(arguments.data, arguments.peer_python, Path(folder))
        print(f"Stock: {sum(parts.values()):.1f} s ({', '.join(f'{name} {s:.1f}' for name, s in parts.items())})")
        print(Path(folder, "decision.json").read_text())
        command = *GREENTILT, "run", "--interactions", beauty / "interactions.csv", "--items", beauty / "items.csv"
        for backbone in ("bpr", "hybrid"):
            out, flags = Path(folder, backbone), ["--backbone", "bpr"] if backbone == "bpr" else []
            ours, again = (timed([*command, *flags, "--out", out]) for _ in range(2))
            print(f"{backbone}: {ours.seconds:.1f} s in {ours.gib:.2f} GiB; {again.seconds:.1f} s when repeated")
            print(json.loads((out / "summary.json").read_text())["sentence"])
            state_ratio(f"The whole job on Beauty, with {backbone}", "stock parts", sum(parts.values()) / ours.seconds)


if __name__ == "__main__":
    main()
