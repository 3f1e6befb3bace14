"""The pooling's network, written for NumPy and PyTorch like the reader's. It weighs one candidate type at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from greentilt.pcf.reading.network import Array, Weights, linear, relu, share

LEAST_SD = 0.08  # in log kg


class Context(NamedTuple):
    """What the catalog says about each item's candidate types."""

    of_item: Array  # (items, features)
    of_candidate: Array  # (items, candidates, features)
    gaps: Array  # (items, candidates, gaps) from the candidate's footprint to what other evidence suggests, in log kg
    ceiling: Array  # (items, candidates) on the log factor, where a price or weight is far too low for the candidate


class Verdict(NamedTuple):
    """Arrays of shape (items, candidates)."""

    log_odds: Array  # to add to the reader's
    log_factor: Array  # on the footprint
    sd: Array  # of the log footprint


def weigh(xp: Any, members: Sequence[Weights], context: Context) -> Verdict:
    """The mean verdict of networks that were fitted apart. One alone is erratic on items with little evidence.

    A footprint only ever moves by a share of its gaps, so the pooling keeps what the reader and the library know.
    """
    output: Array = sum(_output(weights, context) for weights in members) / len(members)
    log_factor = xp.minimum((share(xp, output[..., 2:]) * context.gaps).sum(-1), context.ceiling)
    return Verdict(output[..., 0], log_factor, LEAST_SD + xp.exp(output[..., 1].clip(max=1)))


def _output(weights: Weights, context: Context) -> Array:
    hidden = linear(weights, "item", context.of_item)[:, None] + linear(weights, "candidate", context.of_candidate)
    return linear(weights, "output", relu(linear(weights, "hidden", relu(hidden))))
