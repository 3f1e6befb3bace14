"""The small network that turns a candidate's features into the probability that it is bought next."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from greentilt.models.backbones.hybrid.shortlist import (
    BASKET_SIZE,
    BASKETS,
    BLENDED,
    N_FEATURES,
    OWN_MEDIUM,
    REPEAT_SHARE,
    SOLD_LATELY,
)

HIDDEN = 32
STEPS, BATCH, LEARNING_RATE = 1500, 1024, 0.01
PENALTY = 8.0  # on the squared weights, against the summed loss: on a small log the prior rules
PRIOR, PRIOR_BIAS = {BLENDED: 0.5, OWN_MEDIUM: 2.0, SOLD_LATELY: 0.3}, -3.0  # the logit before anything is learned
SMALLEST_SPREAD = 0.05  # of a feature, so that one which hardly varied cannot run wild later
SMALLEST_SLOPE = 0.1
LARGEST_LOGIT = 30.0


class Network(NamedTuple):
    """The logit of features x is `relu(x @ hidden + hidden_bias) @ output + x @ direct + bias`."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    direct: np.ndarray
    bias: np.ndarray  # (1,)


def fit_network(features: np.ndarray, hits: np.ndarray, weights: np.ndarray, miss_share: float, seed: int) -> Network:
    """Learn to rank under the `weights`, and then rescale the logits to be true without them.

    Args:
        features: (examples, N_FEATURES) of all hits, and of a random `miss_share` of the misses.
        hits: (examples,) which are hits.
        weights: (examples,) what each counts for in the metric.
        miss_share: See `features`.
        seed: Decides the first weights and the batches.
    """
    prior = np.zeros(N_FEATURES, np.float32)
    prior[list(PRIOR)] = list(PRIOR.values())
    rng = np.random.default_rng(seed)
    start = rng.normal(0, N_FEATURES**-0.5, (N_FEATURES, HIDDEN)), *map(np.zeros, (HIDDEN, HIDDEN, N_FEATURES, 1))
    network = Network(*(each.astype(np.float32) for each in start))
    if not len(hits):
        return network._replace(direct=prior, bias=np.full(1, PRIOR_BIAS, np.float32))
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), SMALLEST_SPREAD)
    inputs = (features - mean) / spread
    network.bias[0] = np.log((hits.sum() + 0.5) / ((~hits).sum() + 0.5))
    direct_prior = prior * spread
    network.direct[:] = direct_prior
    unpenalised = np.zeros(1, np.float32)
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in network]
    weights = (weights / weights.mean()).astype(np.float32)
    for step in range(1, STEPS + 1):
        batch = rng.integers(len(hits), size=min(BATCH, len(hits)))
        gradients = loss_gradients(network, inputs[batch], hits[batch], weights[batch])
        pulls = network.hidden, unpenalised, network.output, network.direct - direct_prior, unpenalised
        rate = LEARNING_RATE * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for array, gradient, pull, (first, second) in zip(network, gradients, pulls, moments, strict=True):
            gradient += PENALTY / len(hits) * pull
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            array -= rate * first / (np.sqrt(second) + 1e-8)
    hidden, direct = network.hidden / spread[:, None], network.direct / spread  # so that raw features go in
    network = Network(hidden, network.hidden_bias - mean @ hidden, network.output, direct, network.bias - mean @ direct)
    return _calibrated(network, features, hits, miss_share)


def _calibrated(network: Network, features: np.ndarray, hits: np.ndarray, miss_share: float) -> Network:
    """Platt scaling, with an offset that depends on the query. The order within a query stays."""
    of_query = [BASKETS, BASKET_SIZE, REPEAT_SHARE]
    design = np.column_stack([_forward(network, features)[1], np.ones(len(hits)), features[:, of_query]])
    unchanged = np.eye(design.shape[1])[0]

    def loss(fitted: np.ndarray) -> tuple[float, np.ndarray]:
        logits, change = design @ fitted, fitted - unchanged
        value = (np.logaddexp(0, logits) - hits * logits).sum() + PENALTY * change @ change / 2
        return value / len(hits), ((expit(logits) - hits) @ design + PENALTY * change) / len(hits)

    bounds = [(SMALLEST_SLOPE, None), *[(None, None)] * (len(unchanged) - 1)]
    slope, offset, *by_query = minimize(loss, unchanged, jac=True, bounds=bounds).x.astype(np.float32)
    direct = slope * network.direct
    direct[of_query] += by_query
    bias = slope * network.bias + offset + np.float32(np.log(miss_share))  # for the misses that were left out
    return network._replace(output=slope * network.output, direct=direct, bias=bias)


def loss_gradients(network: Network, features: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> Network:
    """The gradient of the mean weighted logistic loss by each of the network's arrays."""
    activations, logits = _forward(network, features)
    errors = weights * (expit(logits) - hits) / len(hits)
    inner = errors[:, None] * network.output * (activations > 0)
    return Network(features.T @ inner, inner.sum(axis=0), errors @ activations, errors @ features, errors.sum()[None])


def _forward(network: Network, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    activations = np.maximum(features @ network.hidden + network.hidden_bias, 0)
    return activations, activations @ network.output + features @ network.direct + network.bias


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def probabilities(network: Network, features: np.ndarray) -> np.ndarray:
    """Each row's probability. Unlike a matrix product's, its rounding does not depend on the other rows."""
    hidden, hidden_bias, output, direct, bias = network
    result, activations = np.empty(len(features), np.float32), np.empty(HIDDEN, np.float32)
    for row in range(len(features)):
        logit = bias[0]
        for unit in range(HIDDEN):
            activations[unit] = hidden_bias[unit]
        for feature in range(N_FEATURES):
            value = features[row, feature]
            if value:
                logit += value * direct[feature]
                for unit in range(HIDDEN):
                    activations[unit] += value * hidden[feature, unit]
        for unit in range(HIDDEN):
            logit += max(activations[unit], np.float32(0)) * output[unit]
        result[row] = 1 / (1 + np.exp(-max(logit, -LARGEST_LOGIT)))
    return result
