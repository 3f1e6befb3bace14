"""The names of rows that any run may hold, beside those of its backbones and re-rankers."""

POPULAR, MOST_BOUGHT, OWN_SCORES = "popular", "most-bought", "own"  # in place of a backbone
YARDSTICKS = POPULAR, MOST_BOUGHT  # the simple recommenders that a backbone should beat
BASELINE = "none"  # in place of a method: the backbone's own ranking
GRACE, CONTROL = "grace", "control"  # the control is the same fine-tune without its green loss
