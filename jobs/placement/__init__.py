"""Where work runs: the cluster, what a stage asks of it, and Ray's tasks, actors and training workers."""
