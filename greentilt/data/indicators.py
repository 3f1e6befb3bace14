"""What makes an item green: any number of indicators, and the one score made of them (Eq. 23 of the GRACE paper)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, model_validator

from greentilt.settings import Settings

KG, GREEN_INDEX, COMBINED_SCORE = "kg_co2e", "green_index", "burden"


class Indicator(Settings):
    """A column of the items table that says how green an item is."""

    better: Literal["lower", "higher"] = "lower"
    weight: NonNegativeFloat = 1.0  # 0 reports it without optimising it
    column: str | None = None  # its header in the items table, where that is not its name

    @model_validator(mode="before")
    @classmethod
    def _direction_alone(cls, value: Any) -> Any:
        return {"better": value} if isinstance(value, str) else value


CARBON_ALONE = {KG: Indicator()}
# An indicator's name heads columns of the outputs, beside these.
_TAKEN = re.compile(
    r"ndcg|hits?|kg|users|setting|split|backbone|method|catalog|chosen|pareto|burden|green_index|user_id|item_id|rank"
    r"|score|fallback|title|category|held_out|group|trial|status|winner|checkpoints|goal_met|.*_(change|se|low|high)"
    r"|revenue|kg_per_revenue|bought_.*"
)


def check_indicators(indicators: dict[str, Indicator]) -> dict[str, Indicator]:
    """Returns `indicators`, or raises a `ValueError` that says why they cannot be used."""
    for name in indicators:
        if not name.isidentifier() or _TAKEN.fullmatch(name):
            raise ValueError(f"{name!r} cannot name an indicator. Choose another word, and give the header as `column`")
    if KG in indicators and (indicators[KG].better != "lower" or indicators[KG].column):
        raise ValueError("kg_co2e takes only a weight. Its header is read.columns.items.kg_co2e")
    if not any(each.weight for each in indicators.values()):
        raise ValueError("give at least one indicator a weight above 0")
    return indicators


@dataclass(frozen=True)
class Impacts:
    """All that a method knows of a run's items, as arrays over them. Every scale is that of the whole catalog.

    Attributes:
        measures: What is reported of a list, each in its own unit. kg_co2e is first, and NaN in a run without it.
        objective: The measure to lower. It is the only indicator if that is an amount, and else the combined score.
        greenness: Eq. 23 of the GRACE paper, from 0 to 1 for the greenest. Like `cost`, it is for the same service.
        catalog_costs: The `cost` of every item in the catalog, ascending.
        categories: A number for each category, and -1 for an item without one.
        item_ids: The items' ids.
        service_cost: The objective for the same service. None where that is the objective per unit sold.
        substitutes: The same items as they rank within their categories. None where pack sizes change nothing.
        kinds: A number for each category and product type in it, and -1 for neither. None if most items have neither.
        revenue: What a sale of each item brings in. None if the run has too few prices.
        uncertainty: The items' rows of the footprints, as far as their errors go. None if all are exact.
        objective_per_kg: How much the objective moves with an item's footprint.
    """

    measures: dict[str, np.ndarray]
    objective: str
    greenness: np.ndarray
    catalog_costs: np.ndarray
    categories: np.ndarray
    item_ids: np.ndarray
    service_cost: np.ndarray | None = None
    substitutes: Impacts | None = None
    kinds: np.ndarray | None = None
    revenue: np.ndarray | None = None
    uncertainty: pd.DataFrame | None = None
    objective_per_kg: float = 1.0

    @property
    def cost(self) -> np.ndarray:
        """What methods rank on: the objective of each item, for the same service. It is never negative."""
        return self.measures[self.objective] if self.service_cost is None else self.service_cost

    @property
    def kg(self) -> np.ndarray:
        """The expected kg CO2e of each item, per unit sold."""
        return self.measures[KG]

    def ranked_as(self, other: Impacts) -> Self:
        """These measures, with the costs and scales of the same items under other footprints."""
        return replace(self, greenness=other.greenness, catalog_costs=other.catalog_costs, service_cost=other.cost)

    @classmethod
    def of(
        cls,
        catalog: pd.DataFrame,
        indicators: Mapping[str, Indicator] = CARBON_ALONE,
        rows: np.ndarray | None = None,
        categories: np.ndarray | None = None,
        item_ids: np.ndarray | None = None,
        stand_ins: Mapping[str, float] = {},
    ) -> Self:
        """The impacts of some of a catalog's items.

        Args:
            catalog: A column for each indicator, with NaN for an unknown value.
            indicators: Their directions and weights.
            rows: Each item's row in `catalog`, or -1 if it has none. By default all rows are taken.
            categories: Each item's category, as a number.
            item_ids: Each item's id.
            stand_ins: What an unknown value of an indicator counts as, where that is not its mean.
        """
        rows = np.arange(len(catalog)) if rows is None else rows
        weights = {name: each.weight for name, each in indicators.items() if each.weight}
        values, greenness = {}, np.zeros(len(catalog) + 1)
        for name, indicator in (CARBON_ALONE | dict(indicators)).items():
            sign = 1 if indicator.better == "lower" else -1
            column = catalog.get(name, pd.Series(np.nan, catalog.index))
            values[name] = np.append(column.to_numpy(np.float64), np.nan)  # the last is row -1
            values[name][np.isnan(values[name])] = stand_ins.get(name, column.mean())
            if name in weights:
                greenness += weights[name] * (1 - min_max(sign * values[name], sign * values[name]))
        greenness /= sum(weights.values())
        objective = next(iter(weights))
        per_kg = float(objective == KG)
        if len(weights) > 1 or indicators[objective].better == "higher" or values[objective].min() < 0:
            objective, kg_range = COMBINED_SCORE, np.ptp(values[KG])
            per_kg = float(weights.get(KG, 0) / sum(weights.values()) / kg_range) if kg_range > 0 else 0.0
            values |= {GREEN_INDEX: greenness, COMBINED_SCORE: np.maximum(1 - greenness, 0)}
        return cls(
            {name: column[rows] for name, column in values.items()},
            objective,
            greenness[rows],
            np.sort(values[objective][:-1]),
            np.full(len(rows), -1) if categories is None else categories,
            rows if item_ids is None else item_ids,
            objective_per_kg=per_kg,
        )


def min_max(values: np.ndarray, catalog: np.ndarray) -> np.ndarray:
    """Scaled by the catalog's range; all 0 where there is none."""
    lowest, highest = catalog.min(), catalog.max()
    return (values - lowest) / (highest - lowest) if highest > lowest else np.zeros(len(values))
