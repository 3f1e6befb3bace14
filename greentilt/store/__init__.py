"""The run folder: its stages, models, summary and outputs."""
