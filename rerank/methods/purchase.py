"""The purchase rule, which lowers the carbon of what is bought and guards the revenue."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.errors import InputError
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.evaluation.footprint_errors import log_deviations
from greentilt.registry import register
from greentilt.rerank.chances import ChanceModel, fit_chances
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.rerank.weight_search import Weights, best_weights
from greentilt.store.row_names import PURCHASE

PIECE = 16_000  # candidates at a time, so that the features stay in the processor's cache
MOST_FAVOUR = 10.0  # within a group at full strength, an item that is a tenth lighter may be half as likely
PRICE_RISK = 0.05  # a few sales of very dear items would make the revenue so uncertain that no budget could be spent
MEANS_QUERIES = 5_000  # over which the mean cost and the mean price are taken


@register
class PurchaseRule(LinearReranker):
    """Ranks by chance x (1 - strength - strength x net cost). See `net_costs`.

    Attributes:
        guard: What keeps it from merely selling cheaper things. By default it is the first that the catalog allows.
        revenue_weight: By default, the one that saves most within both budgets on validation.
        caution: How far it holds back on items whose footprint is both large and uncertain. By default it is 0, unless
            only a cautious rule gives a saving that is certain.
        chances: The model of a hit.
        mean_cost: That of an expected hit on validation, and likewise `mean_price`.
    """

    name = PURCHASE
    max_setting = 1.0
    is_tuned = True
    label = "purchase rule"
    setting_name = "strength"
    meaning = "chance of a purchase x (the item's worth - strength x its cost)"

    guard: Literal["revenue", "kind", "none"] | None = None
    revenue_weight: NonNegativeFloat | None = None
    caution: NonNegativeFloat | None = None
    chances: ChanceModel = ChanceModel()
    mean_cost: PositiveFloat = 1.0
    mean_price: PositiveFloat = 1.0

    @property
    def swaps_within_categories(self) -> bool:
        return self.like_for_like or self.guard == "kind"

    def item_groups(self, impacts: Impacts) -> np.ndarray | None:
        return impacts.kinds if self.guard == "kind" else super().item_groups(impacts)

    def compared(self, impacts: Impacts) -> Impacts:
        return impacts  # `candidate_costs` compares in both ways

    def fitted(self, validation: Heldout) -> Self:
        return self.model_copy(update={"chances": fit_chances(validation)})

    def tuned(
        self,
        validation: Heldout,
        impacts: Impacts,
        choice: ChoiceSettings,
        try_out: Callable[[Self, bool], pd.DataFrame],
    ) -> Self:
        guard = self._guard_for(impacts)
        rule = self.model_copy(update={"guard": guard})
        sample = validation.thinned(MEANS_QUERIES).candidates.unpinned()
        chances = self.gains(sample)

        def mean(values: np.ndarray | None) -> float:
            total = 0 if values is None else chances @ np.abs(values[sample.ranked.items])
            return float(f"{total / chances.sum():.4g}") if total > 0 else 1.0

        rule = rule.model_copy(
            update={"mean_cost": mean(self.item_costs(impacts)), "mean_price": mean(impacts.revenue)}
        )

        def points_at(weights: Weights, with_footprint_errors: bool) -> pd.DataFrame:
            return try_out(rule.model_copy(update=weights._asdict()), with_footprint_errors)

        weight = self.revenue_weight if guard == "revenue" else 0.0
        caution = self.caution if impacts.uncertainty is not None else self.caution or 0.0
        return rule.model_copy(update=best_weights(points_at, weight, caution, choice, impacts.objective)._asdict())

    def _guard_for(self, impacts: Impacts) -> str:
        possible = {"revenue": impacts.revenue is not None, "kind": impacts.kinds is not None, "none": True}
        if self.guard and not possible[self.guard]:
            needed = "a price" if self.guard == "revenue" else "a category"
            raise InputError(f"options.{self.name}.guard: {self.guard} needs {needed} for most items.")
        return self.guard or next(name for name, is_possible in possible.items() if is_possible)

    def gains(self, candidates: Candidates) -> np.ndarray:
        """Each candidate's chance of a hit, as a share of that of its query's first."""
        return np.exp(np.concatenate([np.empty(0), *map(self.chances.log_chances, candidates.pieces(PIECE))]))

    def net_costs(self, impacts: Impacts) -> np.ndarray:
        """(items,) how much heavier each is than a typical purchase, less the weight times how much dearer.

        It is damped for an item that would add much to the uncertainty of the result.
        """
        sizes = self.item_costs(impacts) / self.mean_cost
        costs, risks = sizes - 1, np.zeros(len(sizes))
        if self.revenue_weight and impacts.revenue is not None:
            prices = impacts.revenue / self.mean_price
            costs -= self.revenue_weight * (prices - 1)
            risks += PRICE_RISK * prices**2
        if self.caution and impacts.uncertainty is not None:
            risks += self.caution * (sizes * log_deviations(impacts.uncertainty)) ** 2
        return costs / np.sqrt(1 + risks)

    def candidate_costs(
        self, candidates: Candidates, gains: np.ndarray, groups: np.ndarray | None, impacts: Impacts, k: int
    ) -> np.ndarray:
        """The chance times the net cost, or within a group of slots times the share that a candidate saves.

        That share is of the heaviest item shown, and must hold both per unit sold and for the same amount of service.
        Counted in kg, the rule would instead fill a printer's slot with a printer that nobody buys.
        """
        ranked = candidates.ranked
        if groups is None:
            return gains * self.net_costs(impacts)[ranked.items]
        group_of, keys = pd.factorize(ranked.rows * (groups.max(initial=0) + 2) + groups + 1)
        is_best_of_group = np.diff(np.maximum.accumulate(group_of), prepend=-1) > 0  # a cap can lift it into the list
        is_shown, excesses = (ranked.positions < k) | is_best_of_group, []

        def highest_shown(values: np.ndarray) -> np.ndarray:
            highest = np.full(len(keys), -np.inf)
            np.maximum.at(highest, group_of[is_shown], values[is_shown])
            return highest[group_of]

        for view in filter(None, (impacts, impacts.substitutes)):
            costs, sizes = self.net_costs(view)[ranked.items], self.item_costs(view)[ranked.items] / self.mean_cost
            heaviest = highest_shown(sizes)
            excesses.append((costs - highest_shown(costs)) / np.where(heaviest > 0, heaviest, 1))
        return gains * (MOST_FAVOUR * np.max(excesses, axis=0) - 1)
