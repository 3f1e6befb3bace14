"""Where work runs. None of it is part of a stage's key."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from greentilt.settings import Settings


class ClusterSettings(Settings):
    """The `cluster` section of a config.

    Attributes:
        workers: The most estimation actors, and the most Tune trials at a time. None fills the cluster.
        lanes: How many backbones of a study run in parallel. None means one for each node, GPU or 8 CPUs.
        train_workers: The workers that train one model together.
        gpu: Whether to use GPUs. None uses them if the cluster has or can add any.
        retries: How often work is tried again after a worker's failure.
        wait_seconds: How long to wait for the autoscaler to add nodes.
        queue_seconds: How long to wait for other work to free the nodes.
    """

    workers: PositiveInt | None = None
    lanes: PositiveInt | None = None
    train_workers: PositiveInt = 1
    gpu: bool | None = None
    retries: NonNegativeInt = 2
    wait_seconds: PositiveFloat = 1200
    queue_seconds: PositiveFloat = 86400
