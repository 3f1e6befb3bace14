"""The names of rows that any run may hold, beside those of its backbones and re-rankers, and of their figures."""

POPULAR, MOST_BOUGHT, OWN_SCORES = "popular", "most-bought", "own"  # in place of a backbone
YARDSTICKS = POPULAR, MOST_BOUGHT  # the simple recommenders that a backbone should beat
BASELINE = "none"  # in place of a method: the backbone's own ranking
GRACE, CONTROL = "grace", "control"  # the control is the same fine-tune without its green loss
PURCHASE = "purchase"  # the re-ranker that a default run ships

REVENUE, KG_PER_REVENUE = "revenue", "kg_per_revenue"


def bought(measure: str) -> str:
    """The name of a measure's mean over the purchases that the lists hold."""
    return "bought_kg" if measure == "kg_co2e" else f"bought_{measure}"


def smoothed(measure: str) -> str:
    """The column of validation points with the measure's change as the choice reads it. Not every method has one."""
    return f"smoothed_{measure}_change"
