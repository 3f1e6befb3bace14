"""Reads titles that are not in English, so that the rest of the estimator can stay in one language."""
