"""The backbones' hyperparameters. Nothing here imports torch."""

from typing import Literal

from pydantic import Field, JsonValue

from greentilt.settings import Settings


class TrainSettings(Settings):
    """How a backbone is shaped and trained. None stands for that backbone's default."""

    epochs: int | None = Field(None, ge=1, description="The most epochs to train.")
    patience: int | None = Field(None, ge=1, description="Stop after this many epochs without a better one.")
    validate_every: int | None = Field(None, ge=1, description="Epochs between validations.")
    validation_queries: int | None = Field(None, ge=1, description="Early stopping reads at most this many.")
    batch_size: int | None = Field(None, ge=1, description="Training events per step, over all workers.")
    learning_rate: float | None = Field(None, gt=0, description="Adam's step size.")
    l2: float | None = Field(None, ge=0, description="Adds l2 / 2 * |weights|^2 to the summed loss.")
    averaging: float | None = Field(None, ge=0, description="Half-life in epochs of the weights' average.")
    size: int | None = Field(None, ge=1, description="Width of the embeddings.")
    layers: int | None = Field(None, ge=1, description="Transformer or graph layers.")
    dropout: float | None = Field(None, ge=0, le=0.99, description="Every dropout rate of the model.")
    window: int | None = Field(None, ge=1, description="The latest events that a sequential model reads.")
    negatives: int | None = Field(None, ge=1, description="Unseen items per event: BPR, LightGCN, NeuMF.")
    recency: float | None = Field(None, ge=0, description="The n-th latest event weighs n^-recency.")
    sampled_softmax: int | None = Field(None, ge=0, description="Items drawn per step; 0 uses all of them.")
    precision: Literal["auto", "float32", "bfloat16"] = Field("auto", description="Of the softmax products.")
    recbole: dict[str, JsonValue] = Field({}, description="Hyperparameters under RecBole's own names.")


class Schedule(TrainSettings):
    """`TrainSettings` with every default filled in. The values here are those of a backbone that sets none."""

    epochs: int = 100
    patience: int = 10
    validate_every: int = 1
    validation_queries: int = 25_000
    batch_size: int = 2048
    learning_rate: float = 0.001
    l2: float = 0.0
    averaging: float = 0.0
    window: int = 50
    negatives: int = 1
    recency: float = 0.0
    sampled_softmax: int = 0
