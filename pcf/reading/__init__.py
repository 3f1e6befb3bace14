"""Reads each item alone: from its texts to its likeliest product types, and its size under each."""
