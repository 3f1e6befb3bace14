"""The distilled anchor: an accuracy loss that holds a model to the probabilities that it started with."""

import torch
from torch import Tensor


def distilled_loss(scores: Tensor, chances: Tensor, present: Tensor, draws: Tensor, slack: float) -> Tensor:
    """The summed cross-entropy of (queries, m) shortlisted `scores` to the original model's `chances` of those items.

    A share `slack` of the target is one item drawn by these chances, with the (queries,) uniform `draws`. That leaves
    the expected gradient as it is. But Eq. 19 caps the green gradient by the length of this one, which would
    otherwise be 0 at the start: so slack * alpha acts as the price of carbon, whatever the scale of the scores.
    """
    chances = chances * present
    reached = chances.cumsum(1)
    drawn = (reached - chances <= draws[:, None]) & (draws[:, None] < reached)
    logits = scores.masked_fill(~present, -1e30)
    return -(torch.lerp(chances, drawn.to(chances), slack) * logits.log_softmax(1)).sum()
