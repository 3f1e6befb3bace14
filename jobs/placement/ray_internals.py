"""Every use of a private API of Ray. Each has a test of its own, which shows whether a new Ray still has it."""

from collections.abc import Callable
from typing import Any


def keep_on_loopback() -> None:
    """Make Ray use 127.0.0.1. It reads the variable for that only on import, which a user may have done already."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


def hide_worker_notices() -> None:
    """Keep the notice of a dead worker off stdout, which is for results. `log_to_driver=False` does not cover it."""
    from ray._private import worker

    worker._worker_logs_enabled = False


def has_autoscaler() -> bool:
    """Whether the cluster runs version 2 of the autoscaler. No public call tells."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    return is_autoscaler_v2(fetch_from_server=True)


def autoscaler_report() -> Any:
    """The autoscaler's last `AutoscalingState`. Ray's parsed status leaves out which requests it cannot meet."""
    import ray
    from ray.autoscaler.v2.sdk import GcsClient, GetClusterStatusReply

    reply = GcsClient(ray.get_runtime_context().gcs_address).get_cluster_status()
    return GetClusterStatusReply.FromString(reply).autoscaling_state


def call_while_running(dataset: Any, check: Callable[[], None]) -> None:
    """Let `check` end a dataset's execution by raising. Nothing public ends one that waits for a lost node."""
    from ray.data._internal.execution.execution_callback import ExecutionCallback

    class Watcher(ExecutionCallback):
        def on_execution_step(self, executor: object) -> None:
            check()

    dataset.context.custom_execution_callback_classes.append(Watcher)


def found_no_room(error: Exception) -> bool:
    """Whether a `TrainingFailedError` means that the workers were never placed. The public error does not tell."""
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError

    return isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError)
