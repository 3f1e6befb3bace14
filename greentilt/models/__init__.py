"""The recommenders. Nothing is imported here, so that `settings` loads without torch."""
