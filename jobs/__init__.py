"""Config, the run store and one Ray driver per stage."""
