"""The built-in re-rankers, each in a module with its name."""
