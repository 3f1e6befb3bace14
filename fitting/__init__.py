"""Fits the weights of the `calibrated` estimator. README.md in this folder says how."""
