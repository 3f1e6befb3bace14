"""The search for GRACE's settings on Ray Tune."""
