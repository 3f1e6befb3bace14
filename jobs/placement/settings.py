"""Where work runs. None of it is part of a stage's name."""

from pydantic import Field, NonNegativeInt, PositiveInt

from greentilt.settings import Settings


class ClusterSettings(Settings):
    workers: PositiveInt | None = None  # estimation actors, and trials at a time; None fills the cluster
    lanes: PositiveInt | None = None  # backbones of a study that run at once; None: one per node, GPU or 8 CPUs
    train_workers: PositiveInt = 1
    gpu: bool | None = None  # None uses GPUs where the cluster has or can add any
    retries: NonNegativeInt = 2
    wait_seconds: float = Field(1200, gt=0, allow_inf_nan=False)  # for the autoscaler's nodes
    queue_seconds: float = Field(86400, gt=0, allow_inf_nan=False)  # for other work to end
