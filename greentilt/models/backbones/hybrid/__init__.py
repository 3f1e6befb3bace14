"""A sparse recommender: co-purchases, similar titles, repeats and recent sales, weighed by a small network.

`counts` and `titles` are what it knows of the items, and `neighbours` adds them up. `shortlist` picks and describes a
query's candidates, which `network` turns into probabilities. `fit` makes a model's folder, and `model` ranks with it.
"""

from greentilt.models.backbone import Backbone
from greentilt.registry import register


@register
class HybridBackbone(Backbone):
    name = "hybrid"
    label = "Hybrid"
    has_gradients = False
    dot_product = False
    serves_new_users = True
    catalog_columns = ("title", "brand", "category")
