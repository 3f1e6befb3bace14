"""Settings of GRACE fine-tuning. Equation numbers are the paper's."""

from typing import Any, Literal

from pydantic import Field, model_validator

from greentilt_core.settings import Settings

# The paper gives no alpha, learning rate, batch size or length of training. Those here are ours.
_PAPER = {
    "tau": 0.9,
    "alpha": 0.5,
    "top_n": 10,
    "scores": "l2",
    "noise": 1.0,
    "greenness": "min-max",
    "anchor": "events",
    "optimizer": "sgd",
    "learning_rate": 1.0,
    "averaging": 0.0,
    "dropout": True,
}


class GraceSettings(Settings):
    preset: Literal["default", "paper"] = Field("default", description="Fills in the settings that are not given.")
    tau: float = Field(0.9, gt=0, description="The temperature of the soft ranking (Eq. 5).")
    alpha: float = Field(0.5, ge=0, le=1, description="The cap on the green gradient (Eq. 19); 0 is the control.")
    top_n: int = Field(10, ge=1, description="The ranks that both losses read (Eq. 13-14).")

    scores: Literal["raw", "l2"] = Field("raw", description="l2 divides a user's scores by their norm (Eq. 1).")
    noise: float = Field(0.0, ge=0, description="The scale of the Gumbel noise (Eq. 2).")
    greenness: Literal["standard", "min-max"] = Field(
        "standard", description="min-max is Eq. 23; standard divides that by its mean absolute deviation."
    )
    anchor: Literal["distilled", "events", "backbone", "none"] = Field(
        "distilled",
        description="The accuracy loss: Eq. 14 on the original model's probabilities or on the training events, "
        "or the backbone's own loss.",
    )
    green: Literal["soft", "hard", "none"] = Field("soft", description="soft is Eq. 13; hard has no gradient.")
    combine: Literal["projection", "sum", "gradnorm", "mgda"] = Field(
        "projection", description="How the two gradients become one. Only projection reads alpha."
    )
    tolerance: float = Field(1e-4, gt=0, lt=1, description="The most error from reading only the top of a list.")

    optimizer: Literal["adam", "sgd"] = Field("adam", description="sgd is Eq. 20.")
    learning_rate: float = Field(3e-4, gt=0, description="The step size.")
    averaging: float = Field(0.0, ge=0, description="Half-life in steps of the weights' average.")
    dropout: bool = Field(False, description="Whether the backbone's dropout is on.")
    batch_size: int = Field(512, ge=1, description="Training events per step, over all workers.")
    steps: int = Field(25, ge=1, description="Steps from one checkpoint to the next.")
    checkpoints: int = Field(16, ge=1, description="The most checkpoints.")

    @model_validator(mode="before")
    @classmethod
    def _fill_in_preset(cls, values: Any) -> Any:
        return _PAPER | values if isinstance(values, dict) and values.get("preset") == "paper" else values
