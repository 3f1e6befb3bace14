"""All that the result of a fine-tune depends on, and the names of its files. Nothing here imports torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from greentilt.data.indicators import Impacts
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.settings import GraceSettings
from greentilt.models.backbone import Backbone
from greentilt.store.stage import Artifact
from greentilt.store.summary import change_column

OUTCOME = "outcome.json"  # which checkpoint was chosen

Point = dict[str, Any]  # one row of points: a setting, and the figures of its model


@dataclass(frozen=True, kw_only=True)
class FineTuneInputs:
    """A stored model, and how to fine-tune and measure it.

    Attributes:
        backbone: The model's architecture.
        log: The split interactions.
        model: The original model's folder.
        impacts: The items' greenness and measures.
        grace: How to fine-tune.
        choice: Picks a checkpoint on validation.
        seed: Fixes the batches, the noise and the dropout.
        k: The length of the lists that are measured.
        mask_seen: Whether a list leaves out the user's earlier items.
        per_event: Whether there is a held-out query for each event, or one for each user.
        allowed: For each item, whether a list that is measured may show it. None allows all.
        impacts_read: The parts of `impacts` that a fine-tune reads. They stand for it in a cache key.
    """

    backbone: Backbone
    log: Artifact
    model: Artifact
    impacts: Impacts = field(compare=False)
    grace: GraceSettings
    choice: ChoiceSettings
    seed: int
    k: int
    mask_seen: bool
    per_event: bool
    allowed: np.ndarray | None = None
    impacts_read: tuple = field(init=False)

    def __post_init__(self) -> None:
        impacts = self.impacts
        read = (
            impacts.objective,
            impacts.greenness,
            list(impacts.measures.items()),
            impacts.revenue,
            impacts.uncertainty,
        )
        object.__setattr__(self, "impacts_read", read)

    @property
    def measure(self) -> str:
        """The column of the points that the fine-tune is to lower."""
        return self.choice.measure(self.impacts.objective)

    def describe(self, point: Point) -> str:
        """A validation point's changes, for a line of progress."""
        objective = self.measure
        return f"{objective} {point[change_column(objective)]:+.1%} for NDCG {point['ndcg_change']:+.1%} on validation"
