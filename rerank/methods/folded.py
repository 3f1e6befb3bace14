"""A price on cost over the whole catalog, which can be folded into a model's vectors: see `rerank.folded`."""

from greentilt.registry import register
from greentilt.rerank.linear_reranker import LinearReranker


@register
class FoldedRule(LinearReranker):
    """Its setting is the price of a unit of cost, in the backbone's score."""

    name = "folded"
    whole_catalog = True
    keeps_categories = False
    label = "folded rule"
    meaning = "score - price x cost, over the whole catalog"
