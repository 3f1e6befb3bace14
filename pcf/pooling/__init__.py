"""Reads the catalog as a whole: each item's price and weight, and the items around it, correct its own reading."""
