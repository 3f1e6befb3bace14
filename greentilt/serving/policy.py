"""How a run makes its lists: whose scores, and by which re-ranker and setting."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, index_candidates
from greentilt.data.catalog import Catalog, count_uncatalogued
from greentilt.data.footprints import is_unknown
from greentilt.data.indicators import COMBINED_SCORE, Impacts
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.progress import logger
from greentilt.rerank.reranker import Reranker
from greentilt.serving.scorers import Scorer


@dataclass(frozen=True)
class Policy:
    """A scorer, and what is done to its candidates.

    Attributes:
        scorer: Gives the candidates.
        reranker: None keeps the scorer's order.
        setting: The re-ranker's strength, or the steps of the fine-tune that made the scorer's model.
    """

    scorer: Scorer
    reranker: Reranker | None = None
    setting: float | None = None

    def lists(self, candidates: Candidates, impacts: Impacts, k: int) -> Candidates:
        """Each query's top k among its candidates."""
        if self.reranker is None:
            return candidates.head(k)
        return self.reranker.rerank(candidates, impacts, self.setting or 0, k)

    def serve(
        self, impacts: Impacts, k: int, allowed: np.ndarray | None, users: np.ndarray
    ) -> tuple[Candidates, np.ndarray]:
        """The lists of these user indices, and whether each is a fallback. `allowed` is as for `Scorer.serve`."""
        candidates, fallback = self.scorer.serve(users, allowed)
        return self.lists(candidates, impacts, k), fallback


def rerank_table(
    candidates: Table,
    catalog: Catalog,
    reranker: Reranker,
    setting: float,
    pool: int | None,
    k: int,
    allowed_ids: np.ndarray | None = None,
) -> pd.DataFrame:
    """Lists from a table of scores, made in this process.

    Args:
        candidates: The columns user_id, item_id and score.
        catalog: Gives the footprints and their scale.
        reranker: The rule to apply.
        setting: Its strength.
        pool: How many of each user's best candidates count. None takes all.
        k: The length of a list.
        allowed_ids: If given, only these items are recommended.
    """
    if reranker.swaps_within_categories:
        catalog.require_categories()
    scored, user_ids, item_index = index_candidates(candidates.frame)
    item_ids = item_index.to_numpy(object)
    unknown = count_uncatalogued(item_ids, candidates.source, catalog.items, catalog.source)
    if (footprints := catalog.footprints_of(item_ids)) is not None:
        unknown = int(is_unknown(footprints).sum())
    if unknown:
        logger.warning(f"Items without a footprint, given the mean of their category or of the catalog: {unknown:,}")
    if (allowed := allowed_items(item_index, allowed_ids)) is not None:
        scored = scored.where(allowed[scored.ranked.items])
    impacts = catalog.impacts(item_ids)
    return lists_table(reranker.rerank(scored.pooled(pool), impacts, setting, k), user_ids, item_index, impacts)


def lists_table(lists: Candidates, user_ids: pd.Index, item_ids: pd.Index, impacts: Impacts) -> pd.DataFrame:
    """A row for each user and rank, with the ids of the lists' rows and items, and each item's indicators."""
    ranked = lists.ranked
    return pd.DataFrame(
        {
            "user_id": user_ids.take(ranked.rows),
            "rank": ranked.positions + 1,
            "item_id": item_ids.take(ranked.items),
            "score": lists.scores.astype(np.float64),
            **{name: values[ranked.items] for name, values in impacts.measures.items() if name != COMBINED_SCORE},
        }
    )


def allowed_items(item_ids: pd.Index, allowed_ids: np.ndarray | None) -> np.ndarray | None:
    """For each item, whether it is among `allowed_ids`. None allows all."""
    allowed = None if allowed_ids is None else item_ids.isin(allowed_ids)
    if allowed is not None and not allowed.any():
        raise InputError(
            f"No allowed item is among the run's, such as {item_ids[0]!r}. Both must spell their ids alike."
        )
    return allowed
