"""How a run makes its lists: whose scores, and by which re-ranker and setting."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, index_candidates
from greentilt.data.catalog import Catalog, count_uncatalogued
from greentilt.data.footprints import is_unknown
from greentilt.data.indicators import COMBINED_SCORE, Impacts
from greentilt.data.log import Ragged
from greentilt.data.tables.table import Table
from greentilt.progress import logger
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.business_rules import NO_RULES, BusinessRules
from greentilt.serving.scorers import Scorer
from greentilt.serving.shop_rules import ShopRules
from greentilt.serving.substitutes.pairs import indexed_pairs, with_substitute_ids
from greentilt.serving.substitutes.slots import open_to_substitutes


@dataclass(frozen=True)
class Policy:
    """A scorer, and what is done to its candidates.

    Attributes:
        scorer: Gives the candidates.
        reranker: None keeps the scorer's order.
        setting: The re-ranker's strength, or the steps of the fine-tune that made the scorer's model.
        rules: The shop's, which hold with or without a re-ranker. Set them with `under`.
        substitutes: Those of each of the scorer's items, if a slot is open only to them.
    """

    scorer: Scorer
    reranker: Reranker | None = None
    setting: float | None = None
    rules: BusinessRules = NO_RULES
    substitutes: Ragged | None = None

    def under(self, rules: BusinessRules) -> Policy:
        """The same policy under these rules. Pinned items that the scorer does not rank come last among theirs."""
        allowed = None if rules.allowed is None else rules.allowed[: len(self.scorer.item_ids())]
        return replace(self, scorer=replace(self.scorer, allowed=allowed), rules=rules)

    def candidates(self, users: np.ndarray, impacts: Impacts, k: int) -> tuple[Candidates, np.ndarray]:
        """What the scorer serves for these user indices, with the substitutes of each list's items."""
        candidates, fallback = self.scorer.serve(users)
        if self.substitutes is not None:
            masked = self.scorer.masked(users)
            candidates = open_to_substitutes(candidates, self.substitutes, impacts, self.rules, k, masked)
        return candidates, fallback

    def lists(self, candidates: Candidates, impacts: Impacts, k: int, users: np.ndarray | None = None) -> Candidates:
        """Each query's top k among its allowed candidates. `users` are as for `BusinessRules.lists`."""
        return next(self.rules.lists(self.reranker, candidates, impacts, [self.setting or 0], k, users))

    def baseline_lists(self, candidates: Candidates, impacts: Impacts, k: int) -> Candidates:
        """The lists that the same rules give without a re-ranker."""
        return replace(self, reranker=None).lists(candidates, impacts, k)


def rerank_table(
    candidates: Table,
    catalog: Catalog,
    reranker: Reranker,
    setting: float,
    pool: int | None,
    k: int,
    shop_rules: ShopRules,
    substitutes: pd.DataFrame | None = None,
    scorer: Scorer | None = None,
) -> pd.DataFrame:
    """Lists from a table of scores, made in this process.

    Args:
        candidates: The columns user_id, item_id and score.
        catalog: Gives the footprints and their scale.
        reranker: The rule to apply.
        setting: Its strength.
        pool: How many of each user's best candidates count. None takes all.
        k: The length of a list.
        shop_rules: Those that the lists obey.
        substitutes: The `substitute_pairs`, if a slot is open only to those.
        scorer: That of the run, whose histories say which substitutes a user must not be given.
    """
    if reranker.swaps_within_categories and substitutes is None:
        catalog.require_categories()
    scored, user_ids, item_index = index_candidates(candidates.frame)
    item_ids = item_index.to_numpy(object)
    unknown = count_uncatalogued(item_ids, candidates.source, catalog.items, catalog.source)
    if (footprints := catalog.footprints_of(item_ids)) is not None:
        unknown = int(is_unknown(footprints).sum())
    if unknown:
        logger.warning(f"Items without a footprint, given the mean of their category or of the catalog: {unknown:,}")
    if substitutes is not None:
        item_ids = with_substitute_ids(item_ids, substitutes)
    impacts = catalog.impacts(shop_rules.item_ids(item_ids))
    rules = shop_rules.indexed(catalog, impacts.item_ids, user_ids, is_batch=True)
    if rules.allowed is not None:
        scored = scored.where(rules.allowed[scored.ranked.items])
    scored = scored.pooled(pool)
    if substitutes is not None:
        masked = _masked(scorer, user_ids, item_ids) if scorer else None
        scored = open_to_substitutes(scored, indexed_pairs(substitutes, item_ids), impacts, rules, k, masked)
    lists = next(rules.lists(reranker, scored, impacts, [setting], k, np.arange(len(user_ids))))
    warn_of_short_lists(lists.ranked.lengths, k, rules)
    if empty := int((lists.ranked.lengths == 0).sum()):
        logger.warning(f"Users with no allowed candidate, and so no rows: {empty:,} of {len(user_ids):,}")
    return lists_table(lists, user_ids, pd.Index(impacts.item_ids, dtype="str"), impacts)


def _masked(scorer: Scorer, user_ids: pd.Index, item_ids: np.ndarray) -> Ragged | None:
    """`scorer.masked` in the numbering of another table."""
    if (masked := scorer.masked(scorer.user_ids().get_indexer(user_ids))) is None:
        return None
    items = pd.Index(item_ids, dtype="str").get_indexer(pd.Index(scorer.item_ids(), dtype="str"))[masked.items]
    return Ragged(masked.offsets, items).where(items >= 0)


def warn_of_short_lists(lengths: np.ndarray, k: int, rules: BusinessRules) -> None:
    """A cap is never broken to fill a list."""
    if rules.caps is not None and (short := int((lengths < k).sum())):
        logger.warning(
            f"Lists of fewer than {k} items, since no more of their candidates fit the caps: {short:,} of "
            f"{len(lengths):,}. A larger rerank.pool gives more to choose from."
        )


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
