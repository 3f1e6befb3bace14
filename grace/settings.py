"""Settings of GRACE fine-tuning. Equation numbers are the paper's."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from greentilt.settings import Settings

_PAPER = {
    "tau": 0.9,
    "top_n": 10,
    "scores": "l2",
    "noise": 1.0,
    "greenness": "min-max",
    "cost": "footprint",
    "anchor": "events",
    "tuned": "all",
    "optimizer": "sgd",
    "averaging": 0.0,
    # The paper does not give these.
    "alpha": 0.5,
    "learning_rate": 100.0,
    "dropout": True,
    "batch_size": 2048,
}


class GraceSettings(Settings):
    """How GRACE fine-tunes a model."""

    preset: Literal["default", "paper"] = Field("default", description="Fills in the settings that are not given.")
    tau: float = Field(3.0, gt=0, description="The temperature of the soft ranking (Eq. 5).")
    alpha: float = Field(1.0, ge=0, le=1, description="The cap on the green gradient (Eq. 19); 0 is the control.")
    top_n: int = Field(10, ge=1, description="The ranks that the soft ranking covers (Eq. 13-14).")

    scores: Literal["raw", "l2"] = Field("raw", description="l2 divides a user's scores by their norm (Eq. 1).")
    noise: float = Field(0.0, ge=0, description="The scale of the Gumbel noise (Eq. 2).")
    tolerance: float = Field(1e-4, gt=0, lt=1, description="The most error from reading only the top of a list.")
    green: Literal["soft", "hard", "none"] = Field("soft", description="soft is Eq. 13; hard has no gradient.")
    greenness: Literal["standard", "min-max"] = Field(
        "standard", description="min-max is Eq. 23; standard divides that by its mean absolute deviation."
    )
    cost: Literal["purchase", "footprint"] = Field(
        "purchase", description="purchase counts an item's price against its footprint, where there are prices."
    )
    anchor: Literal["distilled", "events", "backbone", "none"] = Field(
        "distilled",
        description="The accuracy loss: cross-entropy to the original model, Eq. 14, or the backbone's own loss.",
    )
    first_slack: float = Field(0.02, gt=0, le=1, description="The distilled anchor's slack at the first step.")
    last_slack: float = Field(1.0, gt=0, le=1, description="Its slack at the last checkpoint.")
    combine: Literal["projection", "sum", "gradnorm", "mgda"] = Field(
        "projection", description="How the two gradients become one. Only projection reads alpha."
    )

    tuned: Literal["items", "all"] = Field("items", description="items changes only the items' side of a score.")
    optimizer: Literal["adam", "sgd"] = Field("adam", description="sgd is Eq. 20.")
    learning_rate: float = Field(0.04, gt=0, description="Adam's is relative to the root mean square of the weights.")
    damping: float = Field(4.0, ge=0, description="Adam's epsilon, relative to a typical gradient.")
    averaging: float = Field(6.0, ge=0, description="Half-life in steps of the weights' average.")
    dropout: bool = Field(False, description="Whether the backbone's dropout is on.")
    batch_size: int = Field(512, ge=1, description="Training events per step, over all workers.")
    steps: int = Field(24, ge=1, description="Steps from one checkpoint to the next.")
    checkpoints: int = Field(12, ge=1, description="The most checkpoints.")

    @model_validator(mode="before")
    @classmethod
    def _fill_in_preset(cls, values: Any) -> Any:
        return _PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values

    def slack(self, step: int) -> float:
        """The distilled anchor's slack at a step. It grows by the same factor with every step."""
        return self.first_slack * (self.last_slack / self.first_slack) ** (step / (self.steps * self.checkpoints))

    def as_control(self) -> Self:
        """The same training with alpha 0. Only projection reads alpha, so the green loss is also left out."""
        return self.model_copy(update={"alpha": 0.0, "green": "none", "combine": "projection"})
