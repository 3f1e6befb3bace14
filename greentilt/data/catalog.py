"""What a study knows of its catalog. It is stored with the run, so that later lists use the same scales."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.footprints import MEDIAN
from greentilt.data.indicators import KG, Impacts, Indicator
from greentilt.data.tables.read import Table
from greentilt.data.tables.schemas import INDICATOR
from greentilt.errors import InputError
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

CATALOG = "catalog.parquet"
DESCRIPTION = ["item_id", "title", "category", "price"]


@dataclass(frozen=True)
class Catalog:
    source: str
    items: pd.DataFrame  # `DESCRIPTION`, and a column `indicator:NAME` for each indicator but kg_co2e
    footprints: pd.DataFrame | None  # in the same order
    indicators: Mapping[str, Indicator]

    @classmethod
    def of(cls, table: Table, footprints: pd.DataFrame | None, indicators: Mapping[str, Indicator]) -> Self:
        """A catalog without any category is grouped by the product types that the estimator found."""
        items = table.frame
        if footprints is not None and (items["category"] == "").all():
            items = items.assign(category=footprints["product_type"])
        columns = [*DESCRIPTION, *(_column(name) for name in indicators if name != KG)]
        return cls(table.source, items[columns], footprints, indicators)

    def require_categories(self) -> None:
        if (self.items["category"] == "").all():
            raise InputError(f"rerank.like_for_like needs categories. Give {self.source} a category column.")

    def describe(self, item_ids: np.ndarray) -> pd.DataFrame:
        """The rows of these items, in order; blank for one that the catalog lacks."""
        rows = self.items.set_index("item_id").reindex(pd.Index(item_ids, dtype="str", name="item_id"))
        return rows.reset_index().fillna({"title": "", "category": ""})

    def impacts(self, item_ids: np.ndarray) -> Impacts:
        values = pd.DataFrame({name: self.items[_column(name)] for name in self.indicators if name != KG})
        values = values.reindex(self.items.index)
        if self.footprints is not None:
            values[KG] = self.footprints["kg_expected"].where(self.footprints["source"] != MEDIAN)
        rows = pd.Index(self.items["item_id"]).get_indexer(pd.Index(item_ids, dtype="str"))
        categories = self.items["category"].where(self.items["category"] != "").factorize()[0]
        return Impacts.of(values, self.indicators, rows, np.append(categories, -1)[rows])

    def unknown_values(self) -> dict[str, int]:
        """How many items count as typical, by indicator. Footprints have their own count, by source."""
        counts = {name: int(self.items[_column(name)].isna().sum()) for name in self.indicators if name != KG}
        return {name: count for name, count in counts.items() if count}


def _column(indicator: str) -> str:
    return INDICATOR + indicator


def catalog_stage(store: StageCache, catalog: Catalog) -> Artifact:
    def build(folder: Location) -> dict:
        (folder / CATALOG).write_frame(catalog.items)
        return {}

    return store.stage("catalog", {}, {"items": catalog.items}, build)


def impacts_recipe(impacts: Impacts) -> dict[str, pd.DataFrame]:
    """The inputs that name a stage which reads `impacts`."""
    arrays = impacts.measures | {"item cost": impacts.cost, "item greenness": impacts.greenness}
    return {
        "impacts": pd.DataFrame(arrays | {"item category": impacts.categories}),
        "catalog_costs": pd.DataFrame({"cost": impacts.catalog_costs}),
    }


def count_uncatalogued(item_ids: np.ndarray, items: pd.DataFrame, source: str, other: Table) -> int:
    """How many of the items that `other` names the catalog lacks. It must have some."""
    missing = int((~pd.Index(item_ids, dtype="str").isin(items["item_id"])).sum())
    if missing == len(item_ids):
        raise InputError(
            f"No item of {other.source} (such as {item_ids[0]!r}) is in {source} (such as "
            f"{items['item_id'].iloc[0]!r}). Both must spell their ids alike, leading zeros included."
        )
    return missing
