"""From a catalog's readings to a belief about each item."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.pooling.context import PEER_GAPS, catalog_context
from greentilt.pcf.pooling.network import Context, Verdict, weigh
from greentilt.pcf.reading.readings import NO_TYPE, Readings
from greentilt.pcf.threads import in_threads
from greentilt.pcf.weights import Arrays

FAR_HEAVIER = 3.0  # in log kg
BATCH_ROWS = 512  # stay in the processor's cache


class Pooled(NamedTuple):
    """Each item's candidates after pooling. The likeliest types come first, and the one for all others last."""

    readings: Readings  # with the probabilities after pooling, and the footprints before
    log_factor: np.ndarray  # on each candidate's footprint
    sd: np.ndarray

    def mixture(self) -> LogMixture:
        """One component for each of the two likeliest types, and one with the mean and variance of the rest."""
        weight = np.exp(self.readings.log_probability.astype(float))
        mean = (self.readings.log_kg + self.log_factor).astype(float)
        rest = weight[:, 2:].sum(axis=1, keepdims=True)
        rest_mean = (weight * mean)[:, 2:].sum(axis=1, keepdims=True) / rest
        rest_variance = (weight * (self.sd**2 + (mean - rest_mean) ** 2))[:, 2:].sum(axis=1, keepdims=True) / rest
        parts = (weight, rest), (mean, rest_mean), (self.sd, np.sqrt(rest_variance))
        return LogMixture(*(np.hstack([each[:, :2], merged]) for each, merged in parts))


def pool(items: pd.DataFrame, readings: Readings, types: pd.DataFrame, members: list[Arrays]) -> Pooled:
    """Weigh and size each item's candidates in the light of the whole catalog. See `catalog_context`."""
    context = catalog_context(items, readings, types)

    def weigh_batch(start: int) -> Verdict:
        return weigh(np, members, Context(*(values[start : start + BATCH_ROWS] for values in context)))

    with threadpool_limits(1, "blas"):
        batches = in_threads(weigh_batch, range(0, len(items), BATCH_ROWS))
    verdict = Verdict(*map(np.concatenate, zip(*batches, strict=True)))
    most = np.where(_long_shots(items, readings, context), verdict.log_odds[:, :1], np.inf)
    log_odds = readings.log_probability + np.minimum(verdict.log_odds, most)
    log_odds -= log_odds.max(axis=1, keepdims=True)
    readings = readings._replace(log_probability=log_odds - np.log(np.exp(log_odds).sum(axis=1, keepdims=True)))
    order = np.argsort(np.where(readings.type == NO_TYPE, np.inf, -log_odds), axis=1, kind="stable")
    flat = order + order.shape[1] * np.arange(len(order))[:, None]
    ordered = Readings._make([*(values.take(flat) for values in readings[:-1]), readings.family])
    return Pooled(ordered, verdict.log_factor.take(flat), verdict.sd.take(flat))


def _long_shots(items: pd.DataFrame, readings: Readings, context: Context) -> np.ndarray:
    """The far heavier senses for which no price, weight or other item speaks. They must not gain on the likeliest.

    The networks spread doubt evenly, and a little more chance of a laptop would be most of a paper notebook's mean.
    """
    distance = abs(context.gaps[..., PEER_GAPS])
    is_like_peers = (distance < distance[:, :1]).any(axis=-1)
    has_measure = (items[["price", "weight_kg"]] > 0).any(axis=1).to_numpy()[:, np.newaxis]
    return (readings.log_kg > readings.log_kg[:, :1] + FAR_HEAVIER) & ~is_like_peers & ~has_measure
