"""The names of rows that any run may hold, beside those of its backbones and re-rankers."""

POPULAR, OWN_SCORES = "popular", "own"  # in place of a backbone
BASELINE = "none"  # in place of a method: the backbone's own ranking
GRACE, CONTROL = "grace", "control"  # the control is the same fine-tune without its green loss
