"""What is settled on validation before a re-ranker is swept: its fit, its tuning and its grid."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.evaluation.expected_hits import ExpectedHits, knots, with_smoothed
from greentilt.evaluation.frontier import all_points
from greentilt.rerank.chances import fit_chances
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.business_rules import NO_RULES, BusinessRules
from greentilt.rerank.rules.sweep import PILOT_STRIDE, RuledSweep

MOST_QUERIES = 20_000  # with a hit. Beyond so many, the observed curve is smooth enough
TRIAL_ODDS = np.geomspace(1e-4, 1e3, 281)  # the settings of a try-out are blends with these odds


@dataclass(frozen=True)
class Pilot:
    """Validation queries to try re-rankers on. `is_whole` says that they are all of the run's, and not a sample."""

    validation: Heldout
    is_whole: bool
    impacts: Impacts
    k: int
    rules: BusinessRules = NO_RULES

    def fitted(self, reranker: Reranker, choice: ChoiceSettings | None) -> Reranker:
        """The re-ranker with all that it learns. Only one that `is_tuned` needs the `choice`."""
        reranker = reranker.fitted(self.validation)
        if choice is None or not reranker.is_tuned:
            return reranker
        return reranker.tuned(self.validation, self.impacts, choice, partial(self.try_out, choice))

    def smoothed(self, reranker: Reranker, points: pd.DataFrame, budget: float = 1) -> pd.DataFrame:
        """The re-ranker's points on all validation queries, with smoothed changes where expected hits can help."""
        if not self.is_whole or not 0 < len(self._with_hits.users) < MOST_QUERIES or len(points) == 1:
            return points
        settings = knots(points, budget)
        lists = RuledSweep(reranker, self.rules).lists_at(self._with_hits, self.impacts, settings.tolist(), self.k)
        return with_smoothed(points, settings, self._expected.changes(lists, self.k))

    def try_out(self, choice: ChoiceSettings, reranker: Reranker, with_footprint_errors: bool) -> pd.DataFrame:
        """The points of a blend on a coarse grid, as far as `choice` reads them. Only those on hits are right."""
        odds = TRIAL_ODDS[::PILOT_STRIDE] if self.rules.shape_lists else TRIAL_ODDS
        grid = [0.0, *(reranker.max_setting * odds / (1 + odds))]
        moments = RuledSweep(reranker, self.rules).sweep(self._with_hits, self.impacts, grid, self.k)
        points = all_points(moments, grid, self.impacts, with_footprint_errors)
        return self.smoothed(reranker, points, choice.budget if choice.target is None else 1)

    @cached_property
    def _with_hits(self) -> Heldout:
        """The other queries add nothing to any figure that is counted on hits."""
        return self.validation.with_hits().thinned(MOST_QUERIES)

    @cached_property
    def _expected(self) -> ExpectedHits:
        queries = self._with_hits
        chances, pinned = fit_chances(queries), queries.candidates.is_pinned
        log_chances = np.zeros(len(pinned))  # a pinned item's score says nothing
        log_chances[~pinned] = chances.log_chances(queries.candidates.unpinned())
        return ExpectedHits.fit(queries, log_chances, self.impacts)
