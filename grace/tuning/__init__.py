"""The search for GRACE's settings: its space, its trials and their outcomes."""
