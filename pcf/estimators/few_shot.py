"""The re-ranking paper's estimator: an LLM that is shown similar products."""

from greentilt.pcf.asking import LlmEstimator
from greentilt.registry import register


@register
class FewShot(LlmEstimator):
    """Where its reply cannot be used, the mean of the nearest examples stands in."""

    name = "few-shot"
    quotes_examples = True
