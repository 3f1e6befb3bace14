"""From a title and a category to a probability for each product type."""
