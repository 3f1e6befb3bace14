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


class Schedule(Settings):
    """`TrainSettings` with every default filled in. The values here are those of RecBole's other models."""

    epochs: int = 100
    patience: int = 10
    validate_every: int = 1
    validation_queries: int = 25_000
    batch_size: int = 2048
    learning_rate: float = 0.001
    l2: float = 0.0
    averaging: float = 0.0
    size: int | None = None
    layers: int | None = None
    dropout: float | None = None
    window: int = 50
    negatives: int = 1
    recency: float = 0.0
    sampled_softmax: int = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    recbole: dict[str, JsonValue] = Field({})


# Chosen on the validation split of Amazon Beauty.
_TRANSFORMER = Schedule(
    epochs=60, patience=4, validate_every=2, batch_size=1024, learning_rate=0.003, averaging=1, sampled_softmax=1024
)
_DEFAULTS = {
    "bpr": Schedule(
        epochs=80, patience=20, validate_every=10, batch_size=8192, learning_rate=0.03, l2=0.5, averaging=12, recency=1
    ),
    "lightgcn": Schedule(
        epochs=200,
        patience=8,
        validate_every=4,
        batch_size=16_384,
        learning_rate=0.02,
        l2=0.03,
        averaging=2,
        layers=3,
        recency=0.7,
    ),
    "neumf": Schedule(
        epochs=200,
        patience=12,
        validate_every=6,
        validation_queries=10_000,
        batch_size=8192,
        learning_rate=0.01,
        l2=0.1,
        averaging=3,
        negatives=3,
        recency=0.7,
        recbole={"mlp_hidden_size": [32, 16]},
    ),
    "sasrec": _TRANSFORMER.model_copy(update={"sampled_softmax": 4096, "l2": 8.0, "averaging": 1.5}),
    "fdsa": _TRANSFORMER,
    "grape": _TRANSFORMER,
    "fearec": _TRANSFORMER.model_copy(update={"window": 12}),
}
_FEWEST_STEPS = 16  # per epoch: a default batch shrinks on a small log, which would otherwise barely train
# A step of these updates every user's vector. Past so many events their batch grows, or an epoch would be quadratic.
_PER_USER_TABLES, _GROWING_FROM, _LARGEST_BATCH = ("bpr", "lightgcn", "neumf"), 200_000, 1 << 18


def resolve(name: str, settings: TrainSettings, n_events: int) -> Schedule:
    """The settings of backbone `name` on a log with `n_events` training events."""
    defaults = _DEFAULTS.get(name, Schedule())
    batch_size = min(defaults.batch_size, max(n_events // _FEWEST_STEPS, 16))
    if name in _PER_USER_TABLES and n_events > _GROWING_FROM:
        batch_size = min(batch_size * n_events // _GROWING_FROM, _LARGEST_BATCH)
    given = {key: value for key, value in settings if value is not None}
    given["recbole"] = defaults.recbole | settings.recbole
    return defaults.model_copy(update={"batch_size": batch_size} | given)
