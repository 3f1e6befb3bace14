"""What a saving of carbon rests on, as the summary holds it: the mix of categories, and single items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.catalog import MOST
from greentilt.data.footprints import OWN, format_kg
from greentilt.evaluation.decision import finite_or_none
from greentilt.evaluation.decomposition import split_saving
from greentilt.evaluation.influence import carbon_shares, dominant_items, typical_kg
from greentilt.pcf.footprints import quote
from greentilt.store.summary import CategoryMix, CategoryShare, CountedOn, DominantItem, HeavyItem

ITEMS_REVIEWED = 25
MOST_DOMINANT = 3
MISREAD_LIKE = r'misread like (".*"), which was estimated at [\d.]+ kg and measured at ([\d.]+ kg)'


@dataclass(frozen=True)
class Influence:
    """The decision's change in carbon, counted one way. Every array and table has a row for each of the run's items.

    Attributes:
        counted_on: Which way.
        before: Each item's hits or exposure in the baseline's lists.
        after: The same in the decision's lists.
        items: Their descriptions.
        footprints: Their footprints.
    """

    counted_on: CountedOn
    before: np.ndarray
    after: np.ndarray
    items: pd.DataFrame
    footprints: pd.DataFrame

    @property
    def kg(self) -> np.ndarray:
        """Each item's expected footprint."""
        return self.footprints["kg_expected"].to_numpy()

    @property
    def is_defined(self) -> bool:
        """Whether there is a change to speak of, which takes some carbon before and some item after."""
        return bool(self.before @ self.kg > 0 and self.after.any())

    def mix(self) -> CategoryMix | None:
        """None unless most of what is counted has a category."""
        categories, names = self.items["category"].where(self.items["category"] != "").factorize()
        if self.before @ (categories >= 0) < MOST * self.before.sum():
            return None
        before, after = self.before / self.before.sum(), self.after / self.after.sum()
        columns = {"before": before, "after": after, "both": before + after, "kg": (before + after) * self.kg}
        sums = pd.DataFrame(columns).groupby(categories).sum().drop(-1, errors="ignore")
        moves = sums["after"] - sums["before"]
        carbon_moved = (moves * sums["kg"] / sums["both"]).fillna(0)
        falls, rises = (
            CategoryShare(category=names[at], **sums.loc[at, ["before", "after"]]) if sign * moves[at] > 0 else None
            for at, sign in ((carbon_moved.idxmin(), -1), (moves.idxmax(), 1))
        )
        split = split_saving(before, after, self.kg, categories)
        return CategoryMix(counted_on=self.counted_on, falls=falls, rises=rises, **split)

    def dominant(self) -> list[DominantItem]:
        """The first few items that could overturn the saving."""
        origins = _origins(self.footprints)
        independent_kg = np.where(origins == np.arange(len(origins)), self.kg, np.nan)
        typical = typical_kg(independent_kg, self.footprints["product_type"], self.items["category"])
        found = dominant_items(self.before, self.after, self.kg, typical, origins)[:MOST_DOMINANT]
        return [
            DominantItem(
                **self.footprints.iloc[item][["item_id", "title", "kg_expected"]],
                is_estimate=self.footprints["source"].iloc[item] != OWN,
                counted_on=self.counted_on,
                followers=int((origins == item).sum()) - 1,
                typical_kg=typical[item],
                **finite_or_none(numbers),
            )
            for item, numbers in found.to_dict("index").items()
        ]

    def heaviest(self, count: int) -> list[HeavyItem]:
        """The items with the largest part of the baseline's carbon."""
        shares = self._shares()
        return [HeavyItem(**row) for row in records(shares[shares["share_before"] > 0].nlargest(count, "share_before"))]

    def to_review(self, first: list[DominantItem]) -> list[HeavyItem]:
        """The items `first`, and then those that add most to the saving or take most from it."""
        shares = self._shares()
        is_first = shares["item_id"].isin([each.item_id for each in first])
        part = (shares["share_after"] - shares["share_before"]).abs()
        ordered = shares.iloc[np.lexsort((-shares["share_before"], -part, ~is_first))]
        listed = ordered[(is_first | (part > 0) | (shares["share_before"] > 0))[ordered.index]]
        return [HeavyItem(**row) for row in records(listed[:ITEMS_REVIEWED])]

    def _shares(self) -> pd.DataFrame:
        return self.footprints.assign(**carbon_shares(self.before, self.after, self.kg))


def _origins(footprints: pd.DataFrame) -> np.ndarray:
    """For each item, the measured one that its evidence says it was misread like, or else itself.

    One mistyped figure moves all its look-alikes in that way, which then hide it.
    """
    origins, taught = np.arange(len(footprints)), footprints["evidence"].str.extract(MISREAD_LIKE).dropna()
    if len(taught):
        own = footprints[footprints["source"] == OWN]
        measured = dict(
            zip(zip(map(quote, own["title"]), map(format_kg, own["kg_co2e"]), strict=True), own.index, strict=True)
        )
        origins[taught.index] = [measured.get((title, kg), item) for item, title, kg in taught.itertuples()]
    return origins


def records(footprints: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as a summary holds them, with None for an unknown number."""
    return footprints.astype(object).where(footprints.notna(), None).to_dict("records")
