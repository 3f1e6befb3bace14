"""The top of each list: as much of it as the soft ranking needs to stay within its tolerance."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from greentilt.data.pools import NO_ITEM
from greentilt.grace.settings import GraceSettings
from greentilt.grace.softrank import log_error_bound
from greentilt.models.selection import empty_keys, merge_tile, pools_from_keys

_QUERIES_PER_DRAW = 16


def gumbel_noise(n_queries: int, n_items: int, device: torch.device) -> Tensor:
    """(queries, items) the Gumbel noise of Eq. 3, as overlapping windows on one sequence of draws.

    The draws within a row are independent, so a query's loss has the paper's distribution. A draw
    serves several queries, each on another item, because drawing costs more than scoring.
    """
    stride = math.ceil(n_items / _QUERIES_PER_DRAW)
    uniform = torch.rand((n_queries - 1) * stride + n_items, device=device).clamp_(min=2**-25)
    return uniform.log_().neg_().log_().neg_().unfold(0, n_items, stride)


def shortlists(scores: Tensor, settings: GraceSettings) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The best items of each row of (queries, items) `scores`. Items that score -inf are left out.

    A row that misses `settings.tolerance` is read again, twice as far past `settings.top_n`.

    Yields:
        For each length m, the numbers of the rows that it suits, and their (rows, m) items. NO_ITEM fills a short list.
    """
    table, n_items = scores.float().cpu().numpy(), scores.shape[1]
    rows, past_top = np.arange(len(table)), 32 + settings.top_n * 2
    while len(rows):
        width = min(settings.top_n + past_top, n_items)
        keys = empty_keys(len(rows), width)
        merge_tile(keys, table, 0, np.empty(0, np.int32), np.zeros((len(rows), 2), np.int64))
        best = pools_from_keys(keys)
        bound = log_error_bound(torch.from_numpy(best.scores), n_items, settings.top_n, settings.tau).numpy()
        enough = (width == n_items) | (best.items[:, -1] == NO_ITEM) | (bound <= math.log(settings.tolerance))
        if enough.any():
            yield rows[enough], best.items[enough]
            rows, table = rows[~enough], table[~enough]
        past_top *= 2
