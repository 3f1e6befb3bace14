"""An LLM that is shown the product alone."""

from greentilt.pcf.asking import LlmEstimator
from greentilt.registry import register


@register
class ZeroShot(LlmEstimator):
    """Where its reply cannot be used, the mean of the nearest examples stands in."""

    name = "zero-shot"
    quotes_examples = False
