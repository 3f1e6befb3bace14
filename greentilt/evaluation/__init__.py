"""Metrics, the frontier, the choice and the decision, and what a saving rests on."""
