"""The distilled anchor: an accuracy loss that holds a model to the probabilities that it started with."""

import torch
from torch import Tensor


def distilled_loss(scores: Tensor, probabilities: Tensor, present: Tensor, draws: Tensor, slack: float) -> Tensor:
    """The cross-entropy of shortlisted scores to the original model's probabilities, summed over the queries.

    Eq. 19 caps the green gradient by the length of this loss's gradient, which would be 0 at the start. So a share
    of the target is one item drawn by the probabilities. That lengthens the gradient and leaves its expectation as
    it is. Slack times alpha then acts as the price of carbon, whatever the scale of the scores.

    Args:
        scores: (queries, m) the model's scores of each query's shortlist.
        probabilities: (queries, m) the original model's probabilities of the same items.
        present: (queries, m) False past the end of a short list.
        draws: (queries,) uniform numbers from 0 to 1, which pick the drawn items.
        slack: The drawn item's share of the target.
    """
    probabilities = probabilities * present
    cumulative = probabilities.cumsum(1)
    drawn = (cumulative - probabilities <= draws[:, None]) & (draws[:, None] < cumulative)
    logits = scores.masked_fill(~present, -1e30)
    return -(torch.lerp(probabilities, drawn.to(probabilities), slack) * logits.log_softmax(1)).sum()
