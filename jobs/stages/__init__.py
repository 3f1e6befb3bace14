"""One driver per stage."""
