"""Footprints from a language model: prompts, generators, and the reading of their replies."""
