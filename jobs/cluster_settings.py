"""Where work runs. None of it is part of a stage's name."""

from pydantic import NonNegativeInt, PositiveInt

from greentilt_core.settings import Settings


class ClusterSettings(Settings):
    workers: PositiveInt | None = None  # estimation actors; None fills the cluster
    train_workers: PositiveInt = 1
    gpu: bool | None = None  # None uses GPUs where the cluster has any
    retries: NonNegativeInt = 2
