"""Backbones, their training, and the top items that they rank."""
