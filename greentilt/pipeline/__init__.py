"""A run in four steps: prepare, evaluate, decide and publish."""
