"""NeuralSort (Eq. 4-7) from the top of a list, and a bound on what the rest would add.

With scores s_1 >= s_2 >= ... and their running sum C_r, row n of Eq. 5 is the softmax over r of

    L_n(r) = ((2 (r - n) + 1) s_r - 2 C_r) / tau,

in which the size V of the catalog has dropped out. (Eq. 4 is NeuralSort only if it counts ranks from 0.)
"""

import math

import torch
from torch import Tensor


def soft_signals(top: Tensor, present: Tensor, values: Tensor, top_n: int, tau: float) -> Tensor:
    """(queries, ranks, signals) the expected value at each of the first `top_n` ranks: Eq. 6 and 7.

    Args:
        top: (queries, m) scores in descending order.
        present: (queries, m) False past the end of a short list. Those ranks get 0.
        values: (queries, m, signals) of the same items, such as their relevance and greenness.
        top_n: How many ranks to return.
        tau: The temperature.
    """
    places = torch.arange(top.shape[1], device=top.device)
    slopes = 2 * (places - places[:top_n, None]) + 1
    scaled = (top - top[:, :1].detach()).double() / tau  # the two terms nearly cancel
    offsets = torch.where(present, -2 * scaled.cumsum(1), torch.finfo(scaled.dtype).min)
    permutation = torch.softmax(torch.addcmul(offsets[:, None], slopes, scaled[:, None]), 2)
    return permutation @ values.double() * present[:, :top_n, None]


def log_error_bound(top: Tensor, n_items: int, top_n: int, tau: float) -> Tensor:
    """(queries,) the log of the most by which `soft_signals` differs from NeuralSort over all `n_items`.

    It bounds each signal and the 1-norm of its gradient by the scores, for values that span at most 1.

    L_n(r + 1) - L_n(r) = -(2 (r - n) + 1) (s_r - s_r+1) / tau, so row n peaks at r = n and never rises
    after it, and row N falls slowest. The items past the m-th thus hold at most d = (V - m) exp(L_N(m) - L_N(N))
    of any row, and move its signal by at most d. The signal's gradient is the covariance of the value with the
    gradient of L_n, which varies by at most 4 V / tau. By the law of total covariance, it moves by at most 6 d V / tau.
    """
    gaps = -top[:, top_n - 1 :].double().diff()
    fall = gaps @ (2 * torch.arange(gaps.shape[1], device=top.device).double() + 1) / tau
    return math.log(max(n_items - top.shape[1], 1) * max(1, 6 * n_items / tau)) - fall
