"""The small network that turns a candidate's features into the probability that it is bought next."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.special import expit

from greentilt.models.backbones.hybrid.shortlist import BLENDED, N_FEATURES, OWN_MEDIUM, SOLD_LATELY

HIDDEN = 32
STEPS, BATCH, LEARNING_RATE = 1500, 1024, 0.01
PENALTY = 8.0  # on the squared weights, against the summed loss: on a small log the prior rules
PRIOR, PRIOR_BIAS = {BLENDED: 0.5, OWN_MEDIUM: 2.0, SOLD_LATELY: 0.3}, -3.0  # the logit before anything is learned
SMALLEST_SPREAD = 0.05  # of a feature, so that one which hardly varied cannot run wild later
LARGEST_LOGIT = 30.0


class Network(NamedTuple):
    """The logit of features x is `relu(x @ hidden + hidden_bias) @ output + x @ direct + bias`."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    direct: np.ndarray
    bias: np.ndarray  # (1,)


def fit_network(features: np.ndarray, hits: np.ndarray, miss_share: float, seed: int) -> Network:
    """Minimise the logistic loss with Adam. `features` has all hits, and a random `miss_share` of the misses."""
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
    moments = [(np.zeros_like(weights), np.zeros_like(weights)) for weights in network]
    for step in range(1, STEPS + 1):
        batch = rng.integers(len(hits), size=min(BATCH, len(hits)))
        gradients = loss_gradients(network, inputs[batch], hits[batch])
        pulls = network.hidden, unpenalised, network.output, network.direct - direct_prior, unpenalised
        rate = LEARNING_RATE * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weights, gradient, pull, (first, second) in zip(network, gradients, pulls, moments, strict=True):
            gradient += PENALTY / len(hits) * pull
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            weights -= rate * first / (np.sqrt(second) + 1e-8)
    # The scaling goes into the weights, and the bias makes up for the misses that were left out.
    hidden, direct = network.hidden / spread[:, None], network.direct / spread
    bias = network.bias - mean @ direct + np.float32(np.log(miss_share))
    return Network(hidden, network.hidden_bias - mean @ hidden, network.output, direct, bias)


def loss_gradients(network: Network, features: np.ndarray, hits: np.ndarray) -> Network:
    """The gradient of the mean logistic loss by each of the network's arrays."""
    activations = np.maximum(features @ network.hidden + network.hidden_bias, 0)
    errors = (expit(activations @ network.output + features @ network.direct + network.bias) - hits) / len(hits)
    inner = errors[:, None] * network.output * (activations > 0)
    return Network(features.T @ inner, inner.sum(axis=0), errors @ activations, errors @ features, errors.sum()[None])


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
