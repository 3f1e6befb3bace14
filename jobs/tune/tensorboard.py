"""A run's curves and settings as TensorBoard's event file."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from greentilt.store.locations import Location


def write_events(
    folder: Location, curves: pd.DataFrame, settings: Mapping[str, Any], best: Mapping[str, float]
) -> None:
    """A step per row of `curves`, and a line of `settings` and `best` in the HParams table."""
    from tensorboardX import SummaryWriter
    from tensorboardX.summary import hparams

    shown = {name: value if isinstance(value, int | float) else str(value) for name, value in settings.items()}
    scores = {f"best/{name}": value for name, value in best.items()}
    with tempfile.TemporaryDirectory() as local:
        with SummaryWriter(local) as writer:
            for summary in hparams(shown, scores):  # add_hparams would open a second run
                writer.file_writer.add_summary(summary)
            for name, value in scores.items():
                writer.add_scalar(name, value, 0)
            for name, curve in curves.items():
                for step, value in curve.dropna().items():
                    writer.add_scalar(f"validation/{name}", value, step)
        (events,) = Path(local).iterdir()
        (folder / "events.out.tfevents.0").write_bytes(events.read_bytes())
