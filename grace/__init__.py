"""GRACE (Zhao et al.): fine-tunes a trained recommender so that its own top of the list is greener."""
