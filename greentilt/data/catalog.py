"""What a run knows of its catalog. It is stored with the run, so that later lists use the same scales."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.footprints import is_unknown, with_service_defaults
from greentilt.data.indicators import KG, Impacts, Indicator
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.service import kg_between_substitutes
from greentilt.data.stand_ins import catalog_stand_in, with_category_means, with_stand_ins
from greentilt.data.tables.schema import INDICATOR
from greentilt.data.tables.table import Table
from greentilt.errors import InputError

DESCRIPTION = ["item_id", "title", "category", "price", "brand", "margin", "in_stock"]
UNCERTAINTY = ["kg_expected", "kg_low", "kg_high", "product_type", *ASSUMED_SHARING]
MOST = 0.5  # the share of items that must have a price, or a kind, for the run to go by it


@dataclass(frozen=True)
class Catalog:
    """The one place where an unknown footprint gets its stand-in.

    Attributes:
        source: Names the table in messages.
        items: `DESCRIPTION`, and a column `indicator:NAME` for each indicator but kg_co2e. The margin is money.
            A catalog that an earlier release stored lacks brand, margin and in_stock.
        footprints: A whole row for every item, in the same order. None if no item has a footprint.
        indicators: Their directions and weights.
        counts_revenue: False where the run's items have too few prices. See `for_items`.
    """

    source: str
    items: pd.DataFrame
    footprints: pd.DataFrame | None
    indicators: Mapping[str, Indicator]
    counts_revenue: bool = True

    @classmethod
    def of(cls, table: Table, footprints: pd.DataFrame, indicators: Mapping[str, Indicator]) -> Self:
        """From the items table and its footprints, which are NaN where unknown.

        A catalog without any category is grouped by the product types that the estimator found.
        """
        frame = table.frame
        frame = frame.assign(margin=frame.get("margin", np.nan), in_stock=frame.get("in_stock", True))
        items = frame[[*DESCRIPTION, *(INDICATOR + name for name in indicators if name != KG)]]
        if (items["category"] == "").all():
            items = items.assign(category=footprints["product_type"])
        return cls(table.source, items, None, indicators).with_footprints(footprints)

    def with_footprints(self, footprints: pd.DataFrame) -> Self:
        """The same items with these footprints, which are NaN where unknown."""
        if is_unknown(footprints).all():
            return replace(self, footprints=None)
        return replace(self, footprints=with_stand_ins(with_service_defaults(footprints), self.items["category"]))

    def for_items(self, item_ids: np.ndarray) -> Self:
        """The catalog of a run on these items. It counts revenue only if most of them have a price or a margin."""
        is_priced = np.append(self._worth() > 0, False)[self.rows(item_ids)]
        return replace(self, counts_revenue=bool(is_priced.mean() >= MOST))

    def rows(self, item_ids: np.ndarray) -> np.ndarray:
        """The row of each of these items, or -1 for one that the catalog lacks."""
        return pd.Index(self.items["item_id"]).get_indexer(pd.Index(item_ids, dtype="str"))

    def describe(self, item_ids: np.ndarray) -> pd.DataFrame:
        """The rows of `items` for these ids. They are blank for an item that the catalog lacks."""
        return self._select(self.items, item_ids, {"title": "", "category": "", "brand": "", "in_stock": True})

    def footprints_of(self, item_ids: np.ndarray) -> pd.DataFrame | None:
        """The rows of `footprints` for these ids, with the stand-in for an item that the catalog lacks."""
        if self.footprints is None:
            return None
        return self._select(self.footprints, item_ids, catalog_stand_in(self.footprints) | {"title": ""})

    def impacts(self, item_ids: np.ndarray) -> Impacts:
        """The indicators and categories of these items, on the scales of the whole catalog."""
        others, rows, names = self._other_indicators(), self.rows(item_ids), self.items["category"]
        values, means = (
            others.assign(**{name: with_category_means(others[name], names) for name in others}),
            others.mean(),
        )
        categories = names.where(names != "").factorize()[0]
        revenue, kinds = self._revenue(rows), self._kinds(categories, rows)

        def counting(kg: pd.Series | float, unlisted_kg: float | str) -> Impacts:
            stand_ins = {**means, KG: float(unlisted_kg)}
            listed = np.append(categories, -1)[rows]
            impacts = Impacts.of(values.assign(**{KG: kg}), self.indicators, rows, listed, item_ids, stand_ins)
            return replace(impacts, revenue=revenue, kinds=kinds)

        if (footprints := self.footprints) is None:
            return counting(np.nan, np.nan)
        unlisted, same_service = catalog_stand_in(footprints), footprints["kg_same_service"]
        impacts = counting(footprints["kg_expected"], unlisted["kg_expected"])
        if not same_service.equals(footprints["kg_expected"]):
            impacts = impacts.ranked_as(counting(same_service, unlisted["kg_same_service"]))
        known = footprints[footprints.columns.intersection(UNCERTAINTY)]
        uncertainty = self._select(known, item_ids, unlisted).drop(columns="item_id")
        if (uncertainty["kg_low"] != uncertainty["kg_high"]).any():
            impacts = replace(impacts, uncertainty=uncertainty)
        if not (kg := kg_between_substitutes(footprints, categories)).equals(same_service):
            impacts = replace(impacts, substitutes=impacts.ranked_as(counting(kg, unlisted["kg_same_service"])))
        return impacts

    def unknown_values(self) -> dict[str, int]:
        """How many items lack each indicator but kg_co2e. Footprints are counted by their source."""
        return {str(name): int(count) for name, count in self._other_indicators().isna().sum().items() if count}

    def require_categories(self) -> None:
        """Refuse like-for-like re-ranking in a catalog without categories."""
        if (self.items["category"] == "").all():
            raise InputError(f"rerank.like_for_like needs categories or titles. Give {self.source} a column of either.")

    def _worth(self) -> pd.Series:
        """Each item's price, or its margin where most items have no price and more have a margin."""
        prices, margins = self.items["price"], self.items.get("margin", self.items["price"])
        return margins if prices.count() < min(MOST * len(prices), margins.count()) else prices

    def _revenue(self, rows: np.ndarray) -> np.ndarray | None:
        """An unknown price counts as the mean of its category or of the catalog, as an unknown footprint does."""
        worth = self._worth().astype("float64")
        if not self.counts_revenue or not (worth > 0).any():
            return None
        return np.append(with_category_means(worth, self.items["category"]).fillna(worth.mean()), worth.mean())[rows]

    def _kinds(self, categories: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """A category alone is too wide, as it may hold both a shredder and its oil."""
        types = pd.Series("", self.items.index) if self.footprints is None else self.footprints["product_type"]
        type_numbers, names = types.where(types != "").factorize()
        kinds = (categories + 1) * (len(names) + 1) + type_numbers
        return np.append(kinds, -1)[rows] if (kinds >= 0).mean() >= MOST else None

    def _other_indicators(self) -> pd.DataFrame:
        return self.items.filter(like=INDICATOR).rename(columns=lambda name: name.removeprefix(INDICATOR))

    def _select(self, table: pd.DataFrame, item_ids: np.ndarray, blanks: Mapping[str, float | str]) -> pd.DataFrame:
        selected = table.reindex(self.rows(item_ids)).reset_index(drop=True).fillna(dict(blanks))
        return selected.assign(item_id=pd.array(item_ids, dtype="str"))


def count_uncatalogued(item_ids: np.ndarray, source: str, items: pd.DataFrame, items_source: str) -> int:
    """How many of the ids from the table `source` are not in `items`. Raises an `InputError` if none is."""
    missing = int((~pd.Index(item_ids, dtype="str").isin(items["item_id"])).sum())
    if missing == len(item_ids):
        raise InputError(
            f"No item of {source} (such as {item_ids[0]!r}) is in {items_source} (such as "
            f"{items['item_id'].iloc[0]!r}). Both must spell their ids alike, leading zeros included."
        )
    return missing
