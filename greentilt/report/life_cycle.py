"""Making and use in words, for the report and the terminal alike. A retailer accounts for the two apart."""

from greentilt.report.terms import share, signed
from greentilt.store.summary import LifeCycleSplit


def catalog_sentence(shares: LifeCycleSplit) -> str:
    """How the footprint of one unit of every item divides."""
    rest = f" The footprints of the other {share(shares.unsplit)} have no parts." if shares.unsplit else ""
    return f"Making is {share(shares.making)} of the catalog's footprint, and use is {share(shares.use)}.{rest}"


def saving_sentence(changes: LifeCycleSplit) -> str:
    """How the change in the footprint shown divides."""
    rest = f" Footprints without parts give the other {signed(changes.unsplit)}." if changes.unsplit else ""
    parts = f"making gives {signed(changes.making)} and use {signed(changes.use)}"
    return f"Of the change in the footprint shown, {parts}.{rest}"
