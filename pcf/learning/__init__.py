"""Corrections to the library, learnt from measured footprints."""
