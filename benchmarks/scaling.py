"""One worker against two at the paper's size, and a projection from the rates: python -m benchmarks.scaling --data DIR

A worker has one CPU. The seconds are those in the stages' manifests, so they include starting the workers.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.head import ray_head
from benchmarks.measure import GREENTILT, state_ratio, timed
from benchmarks.shops import SIZES, Size, write_shop
from greentilt.models.backbone import Backbone
from greentilt.models.settings import TrainSettings

EPOCHS = 10
BPR = Backbone.named("bpr")()
STAGES = {"readings": "Reading", "model-bpr": "Training", "candidates-bpr": "Ranking", "points-bpr": "Sweeping"}
MEASURED = SIZES["paper"]
PROJECTED = Size(10**8, 10**7, MEASURED.events * 10**8 // MEASURED.users, 10**7)


def stage_seconds(shop: Path, workers: int) -> Counter[str]:
    out = shop / f"run-{workers}"
    flags = f"--train.epochs {EPOCHS} --train.validation_queries 1000 --refit false --cluster.train_workers {workers}"
    with ray_head(workers) as head:
        tables = "--interactions", shop / "log.csv", "--items", shop / "items.csv"
        timed([*GREENTILT, "run", *tables, "--backbone", "bpr", *flags.split(), "--out", out], env=head.environment)
    seconds: Counter[str] = Counter()
    for prefix, name in STAGES.items():
        for manifest in out.glob(f"stages/{prefix}-*/manifest.json"):
            seconds[name] += json.loads(manifest.read_text())["seconds"]
    return seconds


def growth() -> dict[str, tuple[str, float]]:
    """What each stage's work follows, and how many times the measured work the projection needs."""

    def training_work(size: Size) -> int:
        """An event reads three vectors, and a step updates them all."""
        events = size.events - 2 * size.users
        return 3 * events + events // BPR.schedule(TrainSettings(), events).batch_size * (size.users + size.items)

    users, items = PROJECTED.users / MEASURED.users, PROJECTED.items / MEASURED.items
    epochs = BPR.schedule(TrainSettings(), PROJECTED.events).epochs
    training = epochs / EPOCHS * training_work(PROJECTED) / training_work(MEASURED)
    return {
        "Reading": ("titles", PROJECTED.catalog / MEASURED.catalog),
        "Training": (f"vectors read and updated, in {epochs} epochs", training),
        "Ranking": ("users x items", users * items),
        "Sweeping": ("users", users),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    with tempfile.TemporaryDirectory() as shop:
        write_shop(Path(shop), parser.parse_args().data, MEASURED)
        one, two = (stage_seconds(Path(shop), workers) for workers in (1, 2))
    print(f"Projected, not measured: {PROJECTED.users:,} users, {PROJECTED.items:,} items, {PROJECTED.events:,} events")
    for name, (unit, factor) in growth().items():
        hours = one[name] * factor / 3600
        print(
            f"{name}: {one[name]:.1f} s with one worker, {two[name]:.1f} s with two; {hours:,.1f} CPU hours by {unit}"
        )
        state_ratio(f"{name}, two workers", "one worker", one[name] / two[name])


if __name__ == "__main__":
    main()
