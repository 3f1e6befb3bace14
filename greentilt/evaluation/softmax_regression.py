"""Which of a query's candidates is bought, given that one is: a softmax over a weighted sum of their features."""

import numpy as np

from greentilt.data.log import Ragged

PRIOR_PRECISION = 4.0  # holds the weights near their prior where hits are few


def log_shares(logits: np.ndarray, ranked: Ragged) -> np.ndarray:
    """The logarithm of each candidate's softmax share of its query. No query may be empty."""
    starts, lengths = ranked.offsets[:-1], ranked.lengths
    shifted = logits - np.maximum.reduceat(logits, starts).repeat(lengths)
    return shifted - np.log(np.add.reduceat(np.exp(shifted), starts)).repeat(lengths)


def fit_softmax(
    features: np.ndarray, ranked: Ragged, hits: np.ndarray, prior: np.ndarray, lowest: float | None = None
) -> tuple[np.ndarray, float]:
    """The most probable weights, and their penalised loss.

    Args:
        features: (features, candidates).
        ranked: The candidates by query.
        hits: (candidates,) which were bought.
        prior: (features,) the weights where there is no evidence.
        lowest: The least that a weight may be.
    """
    from scipy import optimize  # slow to import, and every command would wait for it

    hits_in_query, count = ranked.where(hits).lengths[ranked.rows], max(hits.sum(), 1)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # BLAS would start threads for these products, which stall on a busy machine.
        logs, pull = log_shares(np.einsum("f,fc->c", weights, features), ranked), PRIOR_PRECISION * (weights - prior)
        loss = pull @ (weights - prior) / 2 - logs[hits].sum()
        gradient = np.einsum("fc,c->f", features, np.exp(logs) * hits_in_query - hits) + pull
        return loss / count, gradient / count

    bounds = [(lowest, None)] * len(prior)
    best = optimize.minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return best.x, best.fun * count
